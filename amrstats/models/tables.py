"""`regression_table`: fits side by side, ready for a paper."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import pandas as pd

from amrstats.errors import InputError
from amrstats.models.fits import Fit, check_coverage, check_fit
from amrstats.models.formula import Design
from amrstats.models.results import Regression
from amrstats.reports.names import suffix_of
from amrstats.reports.paper import PaperTable
from amrstats.storage import PathLike, atomic_path

# What a coefficient is by each link, and what it is once exponentiated.
_MEASURES = {
    "logit": ("Log odds ratio", "Odds ratio"),
    "cloglog": ("Log hazard ratio", "Hazard ratio"),
    "probit": ("Probit coefficient", ""),
    "identity": ("Doubling dilutions", "Fold change"),
}
_FAR_INTERCEPT = (
    "An intercept is not shown if it stands far from any row, as at the year 0. To see it, "
    "measure each number from a usual value, as in I(year - 2020)."
)


@dataclass(frozen=True, repr=False)
class RegressionTable:
    """Several fits' coefficients, side by side.

    Attributes
    ----------
    table : pandas.DataFrame
        The text, as it is printed.
    estimates : pandas.DataFrame
        The numbers: `model`, `term`, `measure`, `estimate`, `lower`, `upper` and `p_value`.
    notes : list of str

    Examples
    --------
    >>> fit = amr.logistic("resistant ~ 1", pd.DataFrame({"resistant": [0, 0, 0, 1]}))
    >>> isinstance(amr.regression_table({"Crude": fit}), amr.RegressionTable)
    True
    """

    estimates: pd.DataFrame
    paper: PaperTable

    @property
    def notes(self) -> list[str]:
        return list(self.paper.notes)

    @property
    def table(self) -> pd.DataFrame:
        paper = self.paper
        models = [name for name in paper.groups for _ in range(paper.span)]
        rows = [*paper.body, *paper.foot]
        return pd.DataFrame(
            [row[1:] for row in rows],
            pd.Index([row[0] for row in rows], name="Term"),
            pd.MultiIndex.from_arrays([models, paper.head[1:]]),
        )

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(index_names=False), "", *self.notes])

    def _repr_html_(self) -> str:
        return self.paper.html()

    def write(self, path: PathLike) -> None:
        """Write a .docx, .tex, .html or .xlsx file. A workbook's second sheet has the numbers."""
        kind = suffix_of(path, (".docx", ".tex", ".html", ".xlsx"))
        if kind == ".xlsx":
            from amrstats.reports.excel import Sheet, write_excel

            formats = dict.fromkeys(("estimate", "lower", "upper", "p_value"), "g")
            notes = [line for note in self.notes for line in wrap(note, 130)]
            numbers = Sheet(self.estimates, formats=formats, notes=notes)
            write_excel({"Table": Sheet(self.table, notes=notes), "Numbers": numbers}, path)
            return
        with atomic_path(path) as draft:
            if kind == ".docx":
                self.paper.write_word(draft)
            elif kind == ".tex":
                draft.write_text(self.paper.latex(), encoding="utf-8")
            else:
                opening = '<!doctype html><meta charset="utf-8"><title>Regression table</title>\n'
                draft.write_text(opening + self.paper.html(), encoding="utf-8")


def regression_table(
    fits: Mapping[str, Fit],
    *,
    exponentiate: bool | None = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
) -> RegressionTable:
    """Set fits side by side, for Word, LaTeX, HTML or Excel.

    Parameters
    ----------
    fits : mapping
        Each column's name and its fit: likelihood or Bayesian, of counts or of MICs.
    exponentiate : bool, optional
        By default, odds and hazard ratios are shown as ratios, and MICs in doubling dilutions.
    level : float, default 0.95
    labels : mapping, optional
        Words to show for a column or a coefficient, as in {"ward": "Type of ward"}.

    Returns
    -------
    RegressionTable
        Its `write("table.docx")` also takes .tex, .html and .xlsx.

    Examples
    --------
    >>> counts = pd.DataFrame({"ward": ["general", "icu"], "resistant": [40, 30]})
    >>> fit = amr.logistic("resistant ~ ward", counts.assign(tested=[400, 100]), trials="tested")
    >>> amr.regression_table({"Crude": fit}).table.loc["ward: icu vs general"].tolist()
    ['3.86 (2.25 to 6.61)', '<0.001']
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError('Give each fit a name, as in {"Crude": fit, "Adjusted": other}.')
    check_coverage(level)
    head, parts, cells, facts, notes = ["Term"], [], [], [], _notes(fits)
    for name, fit in fits.items():
        check_fit(fit)
        link = fit.spec.link
        as_ratio = link in ("logit", "cloglog") if exponentiate is None else bool(exponentiate)
        tidy, measure = fit.tidy(level=level, exponentiate=as_ratio), _MEASURES[link][as_ratio]
        tidy = tidy[["term", "estimate", "lower", "upper", "p_value"]]
        parts.append(tidy.assign(model=str(name), measure=measure))
        likelihood = isinstance(fit, Regression)
        head += [f"{measure} ({100 * level:g}% {'CI' if likelihood else 'CrI'})", "p"]
        cells.append(
            {
                _label(term, fit.spec.mean, labels or {}): [_interval(*numbers), _p(p_value)]
                for term, *numbers, p_value in tidy.itertuples(index=False)
            }
        )
        if as_ratio and _has_far_intercept(fit, tidy):
            cells[-1][_label("Intercept", fit.spec.mean, labels or {})] = ["not shown", ""]
            notes += [_FAR_INTERCEPT] * (_FAR_INTERCEPT not in notes)
        facts.append({label: [text, ""] for label, text in _facts(fit).items()})
    order = ["model", "term", "measure", "estimate", "lower", "upper", "p_value"]
    foot = sorted(_aligned(facts), key=lambda row: row[0] == "AIC")
    paper = PaperTable(list(map(str, fits)), head, _aligned(cells), foot, notes)
    return RegressionTable(pd.concat(parts, ignore_index=True)[order], paper)


def _has_far_intercept(fit: Fit, ratios: pd.DataFrame) -> bool:
    """Odds such as 5e14 are a line followed back to where a numeric predictor is 0."""
    design = fit.spec.mean
    numeric = len(design.factors) > len(design.categorical)
    if not numeric or () not in design.terms or not math.isfinite(fit.params["Intercept"]):
        return False
    return ratios["lower"][0] < 1e-6 or ratios["upper"][0] > 1e6


def _aligned(columns: list[dict[str, list[str]]]) -> list[list[str]]:
    labels = dict.fromkeys(label for column in columns for label in column)
    return [[x, *(text for column in columns for text in column.get(x, ["", ""]))] for x in labels]


def _label(term: str, design: Design, labels: Mapping[str, str]) -> str:
    """Name a level's reference, so that fits with different ones never share a row."""
    if term in labels:
        return str(labels[term])
    words = []
    for part in re.findall(r"(?:\[.*?\](?=:|$)|\([^()]*\)|[^:])+", term):
        code = next((c for c in design.categorical if part.startswith(f"{c}[")), None)
        if code is None:
            words.append(str(labels.get(part, part)))
            continue
        column = re.sub(r"^(?:C|factor|as\.factor|relevel)\((\w+)[,)].*", r"\1", code)
        level = part[len(code) + 1 : -1]
        if level.startswith("T."):
            others = (
                x for x in design.categorical[code] if f"{code}[T.{x}]" not in "".join(design.names)
            )
            level = " vs ".join([level[2:], *map(str, others)])
        words.append(f"{labels.get(column, column)}: {level}")
    return " × ".join(words)


def _interval(estimate: float, lower: float, upper: float) -> str:
    """Show enough decimals to tell the limits apart, as for a small change in each year."""
    if math.isnan(estimate):
        return "not estimable"
    width = upper - lower
    decimals = min(max(2, 1 - math.floor(math.log10(width))), 6) if 0 < width < math.inf else 2
    return "{} ({} to {})".format(*(_number(x, decimals) for x in (estimate, lower, upper)))


def _number(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "?"
    plain = value == 0 or 10**-decimals / 2 <= abs(value) < 1e5
    text = f"{value:.{decimals}f}" if plain else f"{value:.1e}"
    return text.replace("inf", "∞").replace("-", "−")


def _p(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def _facts(fit: Any) -> dict[str, str]:
    glance, facts = fit.glance().iloc[0], {"Isolates": f"{fit.totals.trials:,.0f}"}
    if fit.spec.family == "counts":
        facts["Resistant"] = f"{fit.totals.events:,.0f}"
    if fit.spec.trials is not None:
        facts["Rows"] = f"{fit.nobs:,.0f}"
    for name, label in (("rho", "Intra-class correlation"), ("sigma", "SD in dilutions")):
        if fit.spec.dispersion.terms and pd.notna(glance.get(name)):
            facts[label] = f"{glance[name]:.3g}"
    for term in fit.spec.random:
        if not term.smooth:
            facts[f"Groups: {term.group}"] = f"{len(term.levels):,}"
    if fit.spec.random:
        for row in fit.tidy(component="random").itertuples():
            shown = "not estimable" if math.isnan(row.estimate) else f"{row.estimate:.3g}"
            facts[f"{row.group}: {row.term}"] = shown.replace("-", "−")
    if isinstance(fit, Regression):
        facts["AIC"] = f"{fit.aic:.1f}".replace("-", "−")
    return facts


def _notes(fits: Mapping[str, Any]) -> list[str]:
    notes = ["Simulated data."] if any(fit.spec.simulated for fit in fits.values()) else []
    for name, fit in fits.items():
        spec = fit.spec
        family = "beta-binomial" if spec.dispersion.terms else "binomial"
        words = ["interval-censored normal" if spec.family == "mic" else family, spec.formula]
        if not isinstance(fit, Regression):
            words.append("Bayesian, with credible intervals (CrI)")
        elif fit.correction is not None:
            words.append("intervals allow for few rows or groups")
        words += [f"clustered by {spec.cluster}"] * (spec.cluster is not None)
        words += ["Firth's correction"] * spec.firth + ["ridge penalty"] * bool(spec.penalty)
        words += ["terms chosen by AIC"] * (getattr(fit, "path", None) is not None)
        stop = "" if fit.converged else " NOT CONVERGED: do not report these numbers."
        notes.append(" ".join([f"{name}: {'; '.join(words)}.{stop}", *fit.notes]))
    return notes
