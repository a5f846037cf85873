"""A fit's summary, as text that reads like R's and as a table in a notebook."""

import math
from html import escape
from textwrap import fill

import numpy as np
import pandas as pd
from scipy import special

from amrstats.models.fits import Totals
from amrstats.models.formula import Formula
from amrstats.models.specification import Specification

_STARS = (0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")
_HEADS = ["", "Estimate", "Std. Error", "z value", "Pr(>|z|)", "", "2.5 %", "97.5 %"]
_WIDTH = 96

# A line of text, or a table's rows with the header first.
Part = str | list[list[str]]


class Summary(str):
    """Text that shows without quotes, and as HTML in a notebook."""

    parts: list[Part]

    @classmethod
    def of(cls, parts: list[Part]) -> "Summary":
        summary = cls("\n".join(_text(part) for part in parts))
        summary.parts = parts
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<div>{''.join(_html(part) for part in self.parts if part)}</div>"


def summarise(
    spec: Specification,
    totals: Totals,
    mean: pd.DataFrame,
    dispersion: pd.DataFrame,
    random: pd.DataFrame,
    glance: pd.Series,
    notes: list[str],
    corrected: bool,
    stepped: bool,
) -> Summary:
    """Lay out a fit's tidy tables, the first two with a last column `df`, and its glance."""
    parts: list[Part] = []
    if not glance["converged"]:
        parts += ["NOT CONVERGED: do not report these numbers.", ""]
    parts += [*heading(spec, totals), *_options(spec, corrected, stepped), ""]
    parts += ["Coefficients:", _table(mean)]
    parts += ["Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1", ""]
    if spec.dispersion.factors:
        scale = "log(sigma)" if spec.family == "mic" else "logit(rho)"
        terms = Formula((), tuple(spec.dispersion.terms))
        parts += [f"Dispersion, {scale} {terms}:", _table(dispersion), ""]
    elif spec.family == "mic":
        limits = np.exp(dispersion[["lower", "upper"]].to_numpy()[0])
        line = "SD among like isolates, sigma: {sigma:.4g} dilutions (95% CI {0:.3g} to {1:.3g})"
        parts.append(line.format(*limits, **glance))
    elif spec.dispersion.terms:
        limits = special.expit(dispersion[["lower", "upper"]].to_numpy()[0])
        interval = "" if np.isnan(limits).any() else " (95% CI {:.3g} to {:.3g})".format(*limits)
        line = "Intra-class correlation rho: {rho:.4g}{0}; precision phi: {phi:.4g}"
        parts.append(line.format(interval, **glance))
    parts += [""] * bool(spec.random and parts[-1]) + random_parts(spec, random)
    line = "Log-likelihood: {llf:.2f} on {n_params:.4g} df; AIC: {aic:.2f}; BIC: {bic:.2f}"
    parts.append(line.format(**glance))
    if notes:
        parts += ["", *(f"Note: {note}" for note in notes)]
    return Summary.of(parts)


def random_parts(spec: Specification, tidy: pd.DataFrame) -> list[Part]:
    """Lay out the random terms' SDs and correlations, and count the groups."""
    if not spec.random:
        return []
    rows = [["", "", "Estimate", *_HEADS[-2:]]]
    for group, term, *values in tidy[["group", "term", "estimate", "lower", "upper"]].to_numpy():
        rows.append([group, term, *map(number, values)])
    counts = {term.group: len(term.levels) for term in spec.random if not term.smooth}
    levels = "; ".join(f"{count:,} levels of {group}" for group, count in counts.items())
    return [f"Random effects ({levels}):" if levels else "Smooths:", rows, ""]


def heading(spec: Specification, totals: Totals, kind: str = "regression") -> list[str]:
    """State the model and its data."""
    data = "Simulated data" if spec.simulated else "Data"
    if spec.family == "mic":
        title = "Regression on log2 MICs as intervals; coefficients are in doubling dilutions"
        return [title, f"Formula: {spec.formula}", f"{data}: {totals.rows:,.0f} MICs"]
    family = "Beta-binomial" if spec.dispersion.terms else "Binomial"
    lines = [f"{family} {kind}, {spec.link} link", f"Formula: {spec.formula}"]
    counted = f"{totals.events:,.0f} resistant of {totals.trials:,.0f}"
    rows = "rows" if spec.weights is None else f"rows, weighted by {spec.weights}"
    lines.append(f"{data}: {totals.rows:,.0f} {rows}; {counted}")
    if spec.trials is None:
        treated = "dropped" if spec.intermediate == "drop" else f"counted as {spec.intermediate}"
        lines.append(f"Event: 1, True or R; any I or SDD is {treated}")
    elif len(spec.response) == 1:
        lines.append(f"Trials: {spec.trials}")
    return lines


def _options(spec: Specification, corrected: bool, stepped: bool) -> list[str]:
    lines = []
    if spec.firth:
        profiled = "; intervals and p-values from the penalised likelihood's profile"
        lines.append(f"Firth's correction{profiled if spec.cluster is None else ''}")
    if spec.penalty:
        lines.append(f"Ridge penalty: {spec.penalty:g}; intervals ignore the bias that it brings")
    if spec.cluster is not None:
        lines.append(f"Standard errors are robust to clustering by {spec.cluster}")
    if corrected:
        few = "rows or groups" if spec.cluster is None else "clusters"
        lines.append(f"Standard errors, tests and intervals allow for few {few}")
    if stepped:
        lines.append("Terms were chosen by step(); intervals and p-values ignore that choice")
    return lines


def _table(tidy: pd.DataFrame) -> list[list[str]]:
    rows, df = [list(_HEADS)], tidy["df"]
    for term, estimate, se, z, p, lower, upper, _ in tidy.to_numpy().tolist():
        stars = next((mark for cutoff, mark in _STARS if p < cutoff), "")
        shown = "NA" if math.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.3g}"
        numbers = [number(estimate), number(se), number(z, 2), shown]
        rows.append([term, *numbers, stars, number(lower), number(upper)])
    if np.isfinite(df).any():
        rows[0][3:5] = "t value", "Pr(>|t|)"
        for row, shown in zip(rows, ["df", *map(_degrees, df)], strict=True):
            row.insert(3, shown)
    return rows


def _degrees(df: float) -> str:
    return ">999" if df > 999 else number(df, 1)


def number(value: float, decimals: int = 4) -> str:
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else f"{value}".replace("inf", "Inf")
    if decimals < 4 or 0.01 <= abs(value) < 1e6:
        return f"{value:.{decimals}f}"
    return f"{value:#.3g}"


def _text(part: Part) -> str:
    if isinstance(part, str):
        return fill(
            part, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
    widths = [max(map(len, column)) for column in zip(*part, strict=True)]
    return "\n".join(
        " ".join(
            cell.rjust(width + 1) if head else cell.ljust(width)
            for cell, width, head in zip(row, widths, part[0], strict=True)
        )
        for row in part
    )


def _html(part: Part) -> str:
    if isinstance(part, str):
        return f'<p style="margin:0.2em 0">{escape(part)}</p>'

    def line(row: list[str], tag: str) -> str:
        cells = (
            f'<{tag} style="text-align:{"right" if head else "left"};padding:0.1em 0.5em">'
            f"{escape(cell)}</{tag}>"
            for cell, head in zip(row, part[0], strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line(row, "td") for row in part[1:])
    return f"<table><thead>{line(part[0], 'th')}</thead><tbody>{body}</tbody></table>"
