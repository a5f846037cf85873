"""The random terms of any kind of fit, laid out as tables."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from amrstats.models.formula.groups import RandomDesign
from amrstats.models.specification import Specification


def spreads(spec: Specification, theta: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Name each SD and correlation of the user's columns, and give them for each row of theta.

    A correlation is NaN where one of its SDs is 0.
    """
    names, values, start = [], [np.zeros((*theta.shape[:-1], 0))], 0
    for term in spec.random:
        entries = term.entries
        own = theta[..., start : (start := start + entries.max() + 1)]
        root = term.back @ np.where(entries < 0, 0, own[..., entries])
        sd = np.linalg.norm(root, axis=-1)[..., : len(term.names)]
        names += [(term.group, f"sd({name})") for name in term.names]
        values.append(sd)
        for a, b in combinations(range(len(entries)), 2) if term.covariance == "full" else ():
            names.append((term.group, f"cor({term.names[a]}, {term.names[b]})"))
            product, scale = (
                (root[..., a, :] * root[..., b, :]).sum(axis=-1),
                sd[..., a] * sd[..., b],
            )
            values.append((product / np.where(scale > 0, scale, np.nan)).clip(-1, 1)[..., None])
    return pd.DataFrame(names, columns=["group", "term"]), np.concatenate(values, axis=-1)


def effect_index(
    spec: Specification, centred: bool = False
) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Name each group's effects, and give the matrix that takes a fit's own effects to them.

    With `centred`, an intercept stands at the mean of its term's slopes, and not at 0.
    """
    names, parts = [], [sparse.csr_array((0, 0))]
    for term in spec.random:
        if term.smooth or term.forgotten:
            parts.append(sparse.csr_array((0, term.size)))
            continue
        back = term.back.copy()
        if centred and term.covariance == "full" and () in term.bar.terms:
            back[0, 1:] = 0
        names += [(term.group, level, name) for level in term.labels for name in term.names]
        parts.append(sparse.kron(sparse.eye_array(len(term.levels)), back))
    index = pd.DataFrame(names, columns=["group", "level", "term"])
    return index, sparse.block_diag(parts, "csr")


def by_group(
    spec: Specification, effects: np.ndarray
) -> pd.Series | dict[str, pd.DataFrame] | None:
    """Return a Series for one random intercept; else a table of levels by terms for each group."""
    index, matrix = effect_index(spec)
    if index.empty:
        return None
    tables = {}
    for group, rows in index.assign(effect=matrix @ effects).groupby("group", sort=False):
        levels = pd.Index(rows["level"].unique().tolist(), name=group)
        columns = {term: own.to_numpy() for term, own in rows.groupby("term", sort=False)["effect"]}
        tables[group] = pd.DataFrame(columns, levels)
    if has_one_intercept(spec.random):
        return tables[spec.random[0].group]["Intercept"].rename("effect")
    return tables


def has_one_intercept(terms: Sequence[RandomDesign]) -> bool:
    """Tell whether that is all there is, smooths aside."""
    return [term.names for term in terms if not term.smooth] == [["Intercept"]]
