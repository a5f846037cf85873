"""Socio-economic profiles: principal components of World Bank indicators."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_whole, listed
from amrstats.errors import InputError, warn
from amrstats.estimation.profiles.indicators import SCALES, IndicatorScaling, indexed_panel
from amrstats.numerics.association import distances_with_gaps, mantel_test
from amrstats.numerics.nipals import Rotation, nipals
from amrstats.parallel import progress
from amrstats.storage import PathLike, Saved

PACKAGED = Path(__file__).parents[1] / "data" / "components.amr"


@dataclass(frozen=True, repr=False, eq=False)
class Components:
    """Principal components of a World Bank panel.

    Attributes
    ----------
    scores : pandas.DataFrame
        `iso3`, `year`, `pc1`, `pc2`, ...
    explained : pandas.Series
        Each component's share of the variance.
    dropped : pandas.Series
        Why each indicator that is not used was left out.
    notes : list of str
        What was left out.
    """

    scores: pd.DataFrame
    explained: pd.Series
    dropped: pd.Series
    notes: list[str]
    _scaling: IndicatorScaling
    _rotation: Rotation
    _scaled: pd.DataFrame | None = field(default=None)

    def __repr__(self) -> str:
        years = self.scores["year"]
        return (
            f"{len(self.explained)} components of {len(self._scaling.indicators):,} indicators "
            f"({self.scale} scale) for {self.scores['iso3'].nunique()} economies, "
            f"{years.min()} to {years.max()}, with {self.explained.sum():.0%} of the variance"
        )

    @property
    def scale(self) -> str:
        return self._scaling.scale

    @property
    def loadings(self) -> pd.DataFrame:
        """A row for each indicator, and a unit-length column for each component."""
        indicators = self._scaling.indicators.rename("indicator")
        return pd.DataFrame(self._rotation.loadings, indicators, self.explained.index, copy=True)

    def transform(self, panel: pd.DataFrame) -> pd.DataFrame:
        """Score another panel, such as a newer download, on these components."""
        notes: list[str] = []
        scores = _scores(self._rotation, self._scaling.apply(indexed_panel(panel, notes), notes))
        if absent := [name for name in self._scaling.indicators if name not in panel]:
            notes.append(f"The panel lacks {len(absent):,} of the indicators: {listed(absent, 4)}.")
        if notes:
            warn(" ".join(notes))
        return scores

    def mantel(
        self,
        panel: pd.DataFrame | None = None,
        *,
        profiles: int = 500,
        permutations: int = 999,
        seed: int = 0,
    ) -> pd.Series:
        """Test whether the components keep the distances between the full profiles.

        Returns the correlation `r` and its `p_value`, over a sample of at most `profiles`
        country-years. Loaded components need their `panel` again.
        """
        check_whole("profiles", profiles, 3)
        check_whole("permutations", permutations)
        scaled = (
            self._scaled if panel is None else self._scaling.apply(indexed_panel(panel, []), [])
        )
        if scaled is None:
            raise InputError("Saved components do not hold their indicators. Give panel= again.")
        rng = np.random.default_rng(seed)
        sample = scaled.to_numpy()[rng.permutation(len(scaled))[:profiles]]
        full, reduced = map(distances_with_gaps, (sample, self._rotation.scores(sample)))
        r, p_value = mantel_test(full, reduced, permutations, rng)
        return pd.Series({"r": r, "p_value": p_value, "profiles": len(sample)}, name="Mantel test")

    def save(self, path: PathLike) -> None:
        """Write a file that `amrstats.load` opens."""
        settings = {
            "scale": self.scale,
            "indicators": list(self._scaling.indicators),
            "dropped": self.dropped.to_dict(),
            "notes": self.notes,
        }
        arrays = {
            "scaling": self._scaling.table,
            "loadings": self._rotation.loadings,
            "overlap": self._rotation.overlap,
            "explained": self.explained.to_numpy(),
        }
        Saved("components", settings, arrays, {"scores": self.scores}).write(path)


def restore(saved: Saved) -> Components:
    settings, arrays, scores = saved.settings, saved.arrays, saved.tables["scores"]
    p, k = len(settings["indicators"]), len(arrays["explained"])
    shapes = arrays["loadings"].shape, arrays["overlap"].shape, arrays["scaling"].shape[:2]
    if shapes != ((p, k), (k, k), (2, p)) or list(scores) != ["iso3", "year", *component_names(k)]:
        raise ValueError("the arrays and scores do not fit the indicators")
    return Components(
        scores,
        _explained(arrays["explained"]),
        pd.Series(settings["dropped"], name="reason", dtype=str).rename_axis("indicator"),
        settings["notes"],
        IndicatorScaling(settings["scale"], pd.Index(settings["indicators"]), arrays["scaling"]),
        Rotation(arrays["loadings"], arrays["overlap"]),
    )


def component_names(count: int) -> list[str]:
    return [f"pc{k + 1}" for k in range(count)]


def _explained(shares: np.ndarray) -> pd.Series:
    return pd.Series(shares, component_names(len(shares)), name="explained")


def _scores(rotation: Rotation, scaled: pd.DataFrame) -> pd.DataFrame:
    scores = rotation.scores(scaled.to_numpy())
    return pd.DataFrame(scores, scaled.index, component_names(scores.shape[1])).reset_index()


def worldbank_components(
    panel: pd.DataFrame | None = None, n_components: int = 30, scale: str = "rank"
) -> Components:
    """Reduce World Bank indicators to principal components, by NIPALS with missing cells.

    Parameters
    ----------
    panel : pandas.DataFrame, optional
        `iso3`, `year` and a column for each indicator, as from `read_worldbank`. Without it,
        the packaged components are returned.
    n_components : int, default 30
        Fewer are returned, with a warning, if the panel does not have so many.
    scale : {"rank", "standard"}, default "rank"
        "rank" fills each country's gaps in time and takes normal scores of the ranks, so that a
        few large economies do not rule. "standard" only centres and scales, as Oldenkamp et al.
        (2021) did.

    Examples
    --------
    >>> amr.worldbank_components().scores.columns[:4].tolist()
    ['iso3', 'year', 'pc1', 'pc2']
    """
    check_whole("n_components", n_components)
    check_choice("scale", scale, SCALES)
    if panel is None:
        if (n_components, scale) != (30, "rank"):
            raise InputError("The packaged components are fixed. Give a panel to make others.")
        return restore(Saved.read(PACKAGED))
    notes: list[str] = []
    scaling, scaled, dropped = IndicatorScaling.fit(indexed_panel(panel, notes), scale, notes)
    possible = min(n_components, len(scaled) - 1, scaled.shape[1])
    with progress("Finding components", possible) as advance:
        rotation, explained = nipals(scaled.to_numpy(), possible, advance)
    if len(explained) < n_components:
        notes.append(f"The panel has only {len(explained)} components, not {n_components}.")
    if notes:
        warn(" ".join(notes))
    scores = _scores(rotation, scaled)
    return Components(scores, _explained(explained), dropped, notes, scaling, rotation, scaled)
