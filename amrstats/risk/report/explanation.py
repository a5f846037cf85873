"""`explain`: each column's share of a risk, in log-odds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.parallel import one_thread, progress
from amrstats.risk.data.genes import as_written
from amrstats.risk.learners import Learner
from amrstats.risk.model import RiskModel, as_rows
from amrstats.risk.report.annotations import names_for
from amrstats.tables.printing import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, repr=False)
class Explanation:
    """SHAP values: `base` plus a row of `values` is the log-odds of that row's `risk`.

    Attributes
    ----------
    values : a row per patient and a column per original column, in log-odds
    base : the log-odds before anything is known of the patient
    risk : as from `predict`
    """

    values: pd.DataFrame
    base: float
    risk: pd.Series
    data: pd.DataFrame
    scale: str = "log-odds"
    simulated: bool = False

    @property
    def importance(self) -> pd.Series:
        """Each column's mean absolute contribution, the largest first."""
        return self.values.abs().mean().sort_values(ascending=False).rename("importance")

    def patient(self, label: Any = None) -> pd.DataFrame:
        """Return one row's values and contributions, the largest first. `label` is its index."""
        row = self._position(label)
        given = self.data.iloc[row].rename(str)
        table = pd.DataFrame({"contribution": self.values.iloc[row]})
        table.insert(0, "value", [given.get(str(name), "") for name in table.index])
        return table.sort_values("contribution", key=abs, ascending=False).rename_axis("column")

    def plot(self, label: Any = None, *, top: int = 15) -> "Figure":
        """Draw the most important columns; given a row's label, the steps to that row's risk."""
        from amrstats.plots.risk import contributions_plot, waterfall_plot
        from amrstats.plots.theme import marked

        if label is None and len(self.values) > 1:
            names = self.importance.index[:top]
            figure = contributions_plot(self.values[names], self.data.reindex(columns=names))
        else:
            figure = waterfall_plot(self.patient(label), self.base, top)
        return marked(figure, self.simulated)

    def _position(self, label: Any) -> int:
        if label is None and len(self.values) == 1:
            return 0
        if len(found := np.flatnonzero(self.values.index == label)) != 1:
            raise InputError(f"{len(found)} rows have the label {label!r}. Give that of one row.")
        return int(found[0])

    def __repr__(self) -> str:
        base = f"in {self.scale}, from a base of {self.base:.3f} ({special.expit(self.base):.1%})"
        if len(self.values) == 1:
            return as_text({f"A risk of {self.risk.iloc[0]:.1%}, {base}": self.patient().head(20)})
        table = self.importance.head(20).rename_axis("column").to_frame()
        return as_text({f"Mean absolute contributions {base}": table})


def explain(
    model: RiskModel, data: Any, *, annotations: Any = None, genes: bool = False, seed: int = 0
) -> Explanation:
    """Share out each row's risk among the columns that it was predicted from.

    Parameters
    ----------
    model : RiskModel
        Of three classes, the risk of R is explained.
    data : pandas.DataFrame, or a dict for one patient
    annotations : DataFrame, path or dict, optional
        Unitigs, or other columns, and the names to show for them. Those of one name are summed.
    genes : bool, default False
        Give each member of a list of genes its own contribution, and not only the whole list.
    seed : int
        For learners whose library has no SHAP values, so that they are sampled.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> patients = amr.datasets.example_patients().head(600)
    >>> model = amr.risk_model("resistant ~ .", patients, learner="logistic", folds=2)
    >>> why = amr.explain(model, patients)
    >>> np.allclose(why.base + why.values.sum(axis=1), np.log(why.risk / (1 - why.risk)))
    True
    """
    if not isinstance(model, RiskModel):
        raise InputError('explain takes one model from risk_model, or models["Ciprofloxacin"].')
    data = as_rows(data)
    if not len(data):
        raise InputError("There is no row to explain.")
    pipeline, predictors = model.trained.main, model.predictors
    raw = model.read(data)
    x = pipeline.encoder(raw)
    owners = [predictors.terms[term] for term in pipeline.encoder.terms(predictors.term_of)]
    labels = [term.name if term.columns[1:] else term.columns[0] for term in owners]
    shown = data[predictors.columns].copy()
    plain = [term.columns[0] for term in predictors.terms if not term.columns[1:]]
    for term in raw.sets.intersection(pipeline.encoder.places) if genes else ():
        plain.remove(column := predictors.terms[term].columns[0])
        places = pipeline.encoder.places[term]
        written = as_written(data[column]) | {"": "missing"}
        flags = {f"{column}: {written.get(gene, gene)}": place for gene, place in places.items()}
        held = (x[:, list(flags.values())] > 0).astype(int)
        shown = pd.concat([shown, pd.DataFrame(held, shown.index, list(flags))], axis=1)
        for label, place in flags.items():
            labels[place] = label
    if annotations is not None:
        if not (named := names_for(plain, annotations)):
            raise InputError(
                f"The annotations name none of the model's columns, such as {listed(plain, 3)}."
            )
        labels, plain = ([named.get(name, name) for name in each] for each in (labels, plain))
        shown = _renamed(shown, named)
    owner, names = pd.factorize(np.array(labels, object))
    with one_thread():
        score, shares = pipeline.learner.score(x), pipeline.learner.contributions(x)
        if shares is None:
            values, base = _sampled(pipeline.learner, x, model.reference, owner, seed)
        else:
            values, base = shares[0] @ sparse.eye_array(len(names), format="csr")[owner], shares[1]
    gap = score - base - values.sum(axis=1)
    if not np.abs(gap).max() <= 1e-2 * max(np.abs(score).max(), 1):
        raise InputError(f"The contributions of {model.learner} do not add up to its scores.")
    # Some libraries round to single precision; the largest contribution takes up the difference.
    rounded = np.flatnonzero(np.abs(gap) > 1e-12)
    values[rounded, np.abs(values[rounded]).argmax(axis=1)] += gap[rounded]
    values *= pipeline.slope
    table = pd.DataFrame(values, data.index, list(names), copy=False)
    table = table.reindex(columns=list(dict.fromkeys([*plain, *names])), fill_value=0.0)
    risk = special.expit(pipeline.intercept + pipeline.slope * score)
    return Explanation(
        table,
        float(pipeline.intercept + pipeline.slope * base),
        pd.Series(risk, data.index, name="risk"),
        shown,
        simulated=model.roles.on(data).simulated,
    )


def _renamed(data: pd.DataFrame, names: dict[Any, str]) -> pd.DataFrame:
    """Rename columns. Where several share a name, it has the greatest of their values."""
    data = data.rename(columns=names)
    several = data.columns.duplicated(keep=False)
    merged = data.loc[:, several].astype(float).T.groupby(level=0).max().T
    return pd.concat([data.loc[:, ~several], merged], axis=1) if several.any() else data


def _sampled(
    learner: Learner, x: np.ndarray, reference: np.ndarray, owner: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """Walk from each reference row to the patient, a column at a time (Štrumbelj and Kononenko).

    Each walk is taken in a random order and in its reverse, which is exact for pairwise
    interactions. The steps of a walk add up to its whole, however few walks there are.
    """
    rng, n = np.random.default_rng(seed), owner.max() + 1
    values = np.zeros((len(x), n))
    origins, ends = learner.score(reference), learner.score(x)
    block = max(_CELLS_AT_ONCE // (n * x.shape[1]), 1)
    members = owner[:, None] == np.arange(n)
    with progress("Explaining", len(reference)) as advance:
        for start, origin in zip(reference, origins, strict=True):
            forward = rng.permutation(n)
            for first in range(0, len(x), block):
                rows = x[first : first + block]
                differs = (rows != start).astype(np.float32) @ members > 0
                for order in (forward, forward[::-1]):
                    # A step that changes nothing scores nothing, and with flags most are such.
                    row, step = np.nonzero(differs[:, order])
                    if not len(row):
                        continue
                    taken = np.argsort(order)[owner] <= step[:, None]
                    after = learner.score(np.where(taken, rows[row], start))
                    new = np.r_[True, row[1:] != row[:-1]]
                    after = np.where(np.roll(new, -1), ends[first + row], after)
                    before = np.where(new, origin, np.roll(after, 1))
                    values[first + row, order[step]] += after - before
            advance()
    return values / (2 * len(reference)), float(origins.mean())
