"""A model as its user wrote it, and the way from a table to its arrays."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrstats.checks import as_numbers, check_choice, check_columns, first_rows
from amrstats.errors import InputError
from amrstats.models.formula import Design, Evaluator, Formula, columns_of, complete_rows, parse
from amrstats.models.formula.design import levels_of, positions
from amrstats.models.formula.groups import RandomDesign, find_groups
from amrstats.models.formula.random_checks import check_distinct, check_size, saturated
from amrstats.models.formula.syntax import quoted
from amrstats.models.response import read_dilutions, read_response, trials_expression
from amrstats.numerics.glm.family import Family
from amrstats.numerics.glm.likelihood import Problem
from amrstats.numerics.glm.links import LINKS, SHARE_LINKS
from amrstats.numerics.glm.random_effects import RandomEffects
from amrstats.reference.sir import INTERMEDIATE
from amrstats.tables.notes import Notes, is_simulated


class _Unspoken(Notes):
    """Notes for the fit to warn of, once it is made."""

    def add(self, *notes: str) -> None:
        self.extend(note for note in notes if note not in self)


class Sample(NamedTuple):
    """The rows that a model uses, as arrays."""

    data: pd.DataFrame  # all rows, used or not
    used: np.ndarray
    problem: Problem
    cluster: np.ndarray | None
    notes: tuple[str, ...]  # rows left out, spellings merged, and the like

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.used]

    def labels(self, column: str) -> tuple[np.ndarray, list[Any]]:
        """Return a column's codes in the used rows, and the labels that they stand for."""
        check_columns(self.data, column)
        values = self.data[column][self.used]
        levels = levels_of(values, Notes())
        codes = positions(values, levels)
        if (codes < 0).any():
            raise InputError(
                f"Column {column!r} is missing in {first_rows(values[codes < 0])}. "
                "Fill in or leave out these rows."
            )
        return codes, levels


class Rows(NamedTuple):
    """The complete rows of a table, ready for prediction."""

    complete: np.ndarray
    design: np.ndarray
    offset: np.ndarray
    random: RandomEffects

    @classmethod
    def of(cls, problem: Problem) -> "Rows":
        complete = np.ones(len(problem.design), bool)
        return cls(complete, problem.design, problem.offset, problem.random)

    def take(self, keep: np.ndarray | slice) -> "Rows":
        """Keep these of the complete rows."""
        offset = self.offset[keep]
        return Rows(np.ones(len(offset), bool), self.design[keep], offset, self.random.rows(keep))

    def as_new(self) -> "Rows":
        return self._replace(random=self.random.as_new())


@dataclass(frozen=True)
class Specification:
    """Everything about a model but its rows and its estimates."""

    response: tuple[str, ...]
    trials: str | None  # an expression; None if each row is one isolate
    mean: Design
    dispersion: Design  # without terms for a binomial model
    required: list[Any]  # the columns in which a gap leaves a row out
    offsets: tuple[str, ...] = ()
    weights: str | None = None
    cluster: str | None = None
    random: tuple[RandomDesign, ...] = ()
    link: str = "logit"
    penalty: float | None = None
    firth: bool = False
    intermediate: str = "susceptible"
    state: dict[str, Any] = field(default_factory=dict)
    quadrature: bool = False
    scatter: bool = False  # whether a binomial model's errors allow for rows that vary more
    simulated: bool = False
    family: str = "counts"  # or "mic"

    @property
    def formula(self) -> str:
        bars = tuple(term.bar for term in self.random if not term.apart)
        return str(Formula(self.response, tuple(self.mean.terms), bars, self.offsets))

    @property
    def group(self) -> str | None:
        """The first column of any random term's groups."""
        return next((term.by[0] for term in self.random if not term.smooth), None)

    def for_saving(self, groups: bool) -> tuple["Specification", np.ndarray]:
        """Take out the groups' labels unless they are wanted, and mark the effects to be kept."""
        random = tuple(term if groups else term.anonymous() for term in self.random)
        kept = np.repeat([not term.forgotten for term in random], [term.size for term in random])
        return replace(self, random=random), kept.astype(bool)

    @property
    def settings(self) -> dict[str, Any]:
        """The specification as JSON can hold it."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        values["random"] = [term.settings for term in self.random]
        return values | {"mean": self.mean.settings, "dispersion": self.dispersion.settings}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> "Specification":
        values = dict(settings) if "random" in settings else _from_format_1(settings)
        values["random"] = tuple(map(RandomDesign.restore, values["random"]))
        values.update({name: Design.restore(settings[name]) for name in ("mean", "dispersion")})
        values.update({name: tuple(settings[name]) for name in ("response", "offsets")})
        spec = cls(**values)
        columns_of(*spec.response, *spec.offsets, spec.trials or "1")
        check_choice("link", spec.link, LINKS)
        return spec

    @property
    def predictors(self) -> list[Any]:
        """The columns without which a row cannot be predicted."""
        slopes = [name for term in self.random for name in term.design.columns]
        return list(dict.fromkeys([*self.mean.columns, *slopes, *columns_of(*self.offsets)]))

    def evaluator(self, data: pd.DataFrame, columns: list[Any]) -> tuple[np.ndarray, Evaluator]:
        complete = complete_rows(data, columns)[0]
        return complete, Evaluator(data, complete, self.state)

    def rows(self, data: pd.DataFrame) -> Rows:
        """Encode any rows; neither the response nor the group's column need be there."""
        complete, rows = self.evaluator(data, self.predictors)
        random = RandomEffects(tuple(term.term(rows) for term in self.random))
        return Rows(complete, self.mean.matrix(rows), self._offset(rows), random)

    def sample(self, data: pd.DataFrame) -> Sample:
        """Encode rows with their responses, by the levels and transforms already learnt."""
        sample = self._observe(data)
        rows = Evaluator(data, sample.used, self.state)
        random = RandomEffects(tuple(term.term(rows, refit=True) for term in self.random))
        x, z = self.mean.matrix(rows), self.dispersion.matrix(rows)
        return sample._replace(problem=self._posed(sample.problem, x, z, random))

    def _offset(self, rows: Evaluator) -> np.ndarray:
        total = np.zeros(len(rows.index))
        for code in self.offsets if len(total) else ():
            total += rows.finite(code, rows.series(code))[:, 0]
        return total

    def _observe(self, data: pd.DataFrame) -> Sample:
        """Return the usable rows, whose problem has as yet no columns."""
        used, gaps = complete_rows(data, self.required)
        reasons = [f"{column!r} is missing in {count:,}" for column, count in gaps.items()]
        rows = Evaluator(data, used, self.state, learn=True)
        family: Family = (
            read_dilutions(rows, self.response[0])
            if self.family == "mic"
            else read_response(rows, self.response[0], self.trials, self.intermediate, self.link)
        )
        weights = np.ones(len(family.size))
        if self.weights is not None:
            weights = _weights(rows.column(self.weights), whole=self.cluster is None)
        empty = "no usable result" if self.trials is None else "no isolates"
        for reason, values in ((empty, family.size), ("a weight of 0", weights)):
            if count := int((values == 0).sum()):
                reasons.append(f"{count:,} had {reason}")
        keep = (family.size > 0) & (weights > 0)
        used[used] = keep
        why = "; ".join(reasons[:10])
        if not used.any():
            raise InputError(f"No row can be used: {why or 'the table is empty'}.")
        notes = _Unspoken([f"Left out {(~used).sum():,} of {len(used):,} rows: {why}."] * bool(why))
        rows, none = Evaluator(data, used, self.state, learn=True), np.zeros((used.sum(), 0))
        problem = Problem(none, family.rows(keep), weights[keep], self._offset(rows), none)
        problem = replace(problem, firth=self.firth, quadrature=self.quadrature)
        cluster = None if self.cluster is None else find_groups(rows, (self.cluster,), notes)[0]
        return Sample(data.copy(deep=False), used, problem, cluster, tuple(notes))

    def _posed(
        self, problem: Problem, x: np.ndarray, z: np.ndarray, random: RandomEffects
    ) -> Problem:
        ridge = _ridge(self.penalty, x, problem.weights) if self.penalty else None
        return replace(problem, design=x, dispersion=z, ridge=ridge, random=random)


def _from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """That format knew one random intercept, as `group` and `group_levels`."""
    values = dict(settings)
    group, levels = values.pop("group"), values.pop("group_levels")
    term = {"by": [group], "design": Design([()], {}).settings, "back": [[1]], "levels": levels}
    term |= {"covariance": "full", "line": [], "shift": 0, "apart": False}
    return values | {"random": [term | {"personal": False, "salt": None}] * (group is not None)}


def specify(
    formula: str,
    data: pd.DataFrame,
    *,
    trials: str | None = None,
    dispersion: str | None = None,
    weights: str | None = None,
    offset: str | None = None,
    cluster: str | None = None,
    link: str = "logit",
    penalty: float | None = None,
    firth: bool = False,
    intermediate: str = "susceptible",
    lone_group: bool = False,
    family: str = "counts",
) -> tuple[Specification, Sample]:
    """Check a model against its data, and learn its levels and transforms from the usable rows.

    `lone_group` admits a random intercept with one level, whose SD only a prior can give.
    """
    named = [column for column in (trials, weights, offset, cluster) if column is not None]
    check_columns(data, *named)
    check_choice("link", link, SHARE_LINKS)
    check_choice("intermediate", intermediate, INTERMEDIATE)
    parsed = parse(formula, data.columns, named)
    tested = trials_expression(parsed.response, trials)
    roles = [*named, *columns_of(*parsed.response), *(c for bar in parsed.random for c in bar.by)]
    spread = parse("~ 0" if dispersion is None else dispersion, data.columns, roles)
    if tested and family == "mic":
        raise InputError('Give one column of MICs before the ~, as in "mic ~ year".')
    if spread.response or spread.random or spread.offsets:
        raise InputError('dispersion= takes only terms, as in dispersion="~ antibiotic".')
    if spread.terms and tested is None and family == "counts":
        raise InputError(
            'bbglm needs the number tested in each row: give trials="tested", or write '
            "cbind(resistant, tested - resistant) ~ ... For one row per isolate, use logistic."
        )
    offsets = (*parsed.offsets, *([quoted(offset)] if offset is not None else []))
    slopes = [term for bar in parsed.random for term in bar.terms]
    factors = [code for term in (*parsed.terms, *spread.terms, *slopes) for code in term]
    blank = Design([], {})
    spec = Specification(
        parsed.response,
        tested,
        blank,
        blank,
        list(dict.fromkeys([*roles, *columns_of(*factors, *offsets)])),
        offsets,
        weights,
        cluster,
        link=link if family == "counts" else "identity",
        family=family,
        penalty=penalty,
        firth=firth,
        intermediate=intermediate,
        simulated=is_simulated(data),
    )
    sample = spec._observe(data)
    rows, notes = Evaluator(data, sample.used, spec.state, learn=True), _Unspoken(sample.notes)
    (mean, x), (scatter, z) = (Design.learn(part.terms, rows, notes) for part in (parsed, spread))
    isolates = sample.problem.weights * sample.problem.trials
    for bar in parsed.random:
        if bar.line[:-1] and bar.line[0] not in mean.categorical:
            raise InputError(f"In {bar}, by= takes a factor. Write by=factor({bar.line[0]}).")
    designs, terms = RandomDesign.learn(parsed.random, rows, isolates, notes)
    spec = replace(spec, mean=mean, dispersion=scatter, random=designs)
    problem = spec._posed(sample.problem, x, z, RandomEffects(terms))
    lone = [term.group for term in designs if len(term.levels) == 1 and not term.smooth]
    lone += [cluster] if cluster is not None and not np.any(sample.cluster) else []
    if lone and not lone_group:
        raise InputError(f"Column {lone[0]!r} has only one group. At least two are needed.")
    if designs:
        check_size(problem)
        check_distinct(designs, terms)
    if tested and scatter.terms and (full := saturated(designs, problem)):
        notes.add(
            f"With hardly more rows than effects for each {full.group}, rho cannot be told from "
            f"the differences between them. {full.label} takes all the variation, and rho is "
            "fixed at 0."
        )
        spec, problem = replace(spec, dispersion=blank), replace(problem, dispersion=z[:, :0])
    return spec, sample._replace(problem=problem, notes=tuple(notes))


def _weights(column: pd.Series, *, whole: bool) -> np.ndarray:
    weights = as_numbers(column)
    if (bad := (weights < 0) | (whole & (np.abs(weights - np.rint(weights)) > 1e-7))).any():
        raise InputError(
            f"Column {column.name!r} must hold frequency weights: how many times each row "
            f"occurs, 0 or more. Found {first_rows(column[bad])}. Sampling weights need cluster= "
            "too, in bbglm or logistic, or the standard errors would be wrong."
        )
    return weights


def _ridge(penalty: float, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Penalise each coefficient per standard deviation of its column; never a constant's."""
    centred = design - design[0]
    centred -= weights @ centred / weights.sum()
    return penalty * (weights @ centred**2) / weights.sum()
