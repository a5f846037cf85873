"""Imputing, winsorising, scaling, coding and screening, all learnt from training rows alone."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amrstats.risk.data.columns import levels_of
from amrstats.risk.data.genes import features
from amrstats.risk.data.predictors import Raw

MIN_LEVEL_ROWS = 3
MAX_LEVELS, MAX_GENES = 300, 2000
_SCREENING_ROUNDS = 5


@dataclass
class Encoder:
    """The design's columns are the numbers, then flags for their gaps, then levels."""

    numbers: np.ndarray  # positions in Raw.numbers
    limits: np.ndarray  # rows: lowest, median, highest
    gaps: np.ndarray  # positions in Raw.numbers
    levels: list[tuple[int, str]]  # (term, label)
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, raw: Raw, y: np.ndarray, winsorise: float, max_features: int) -> "Encoder":
        x = raw.numbers
        low, high = np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)
        gappy = np.isnan(x.sum(axis=0))
        numbers, gaps = np.flatnonzero(high > low), np.flatnonzero(gappy & ~np.isnan(low))
        limits = np.array([low, low, high])
        two_valued = ~((x > low) & (x < high)).any(axis=0)
        limits[1] = np.where(x.mean(axis=0) > low / 2 + high / 2, high, low)
        graded = numbers[(gappy | ~two_valued)[numbers]]
        ordered = np.sort(x[:, graded], axis=0)  # gaps come last
        ranks = np.outer([winsorise, 0.5, 1 - winsorise], (~np.isnan(ordered)).sum(axis=0) - 1)
        found = np.take_along_axis(ordered, ranks.round().astype(int), axis=0)
        # Where nearly all rows share one value, the rest are the signal and not outliers.
        found[::2] = np.where(found[::2] == found[1], limits[::2, graded], found[::2])
        limits[:, graded] = found
        encoder = cls(numbers, limits[:, numbers], gaps, _common_levels(raw), *np.ones((2, 1)))
        design = encoder._unscaled(raw)
        centre = design.mean(axis=0, dtype=float).astype(np.float32)
        design -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", design, design, dtype=float) / len(design))
        # Flags stay 0 or 1 apart, so that a penalty holds rare ones back; numbers match them.
        scale = np.ones(len(centre), np.float32)
        flag = (two_valued & (low == 0) & (high == 1))[numbers]
        scale[: len(numbers)] = np.where(flag, 1, 2 * spread[: len(numbers)])
        encoder.centre, encoder.scale = centre, scale
        if len(centre) <= max_features:
            return encoder
        return encoder._keep(_screen(design, spread, y, max_features))

    def __call__(self, raw: Raw) -> np.ndarray:
        design = self._unscaled(raw)
        design -= self.centre
        design /= self.scale
        return design

    def terms(self, term_of: np.ndarray) -> np.ndarray:
        """Return the term behind each column of the design."""
        of_levels = [term for term, _ in self.levels]
        return np.r_[term_of[self.numbers], term_of[self.gaps], of_levels].astype(np.intp)

    @cached_property
    def places(self) -> dict[int, dict[str, int]]:
        """By term, the design's column for each label."""
        places: dict[int, dict[str, int]] = {}
        for place, (term, label) in enumerate(self.levels, len(self.numbers) + len(self.gaps)):
            places.setdefault(term, {})[label] = place
        return places

    def _unscaled(self, raw: Raw) -> np.ndarray:
        n, k = len(self.numbers), len(self.gaps)
        design = np.zeros((len(raw.numbers), n + k + len(self.levels)), np.float32)
        values = design[:, :n]
        np.clip(raw.numbers.take(self.numbers, axis=1), self.limits[0], self.limits[2], out=values)
        np.copyto(values, self.limits[1], where=np.isnan(values))
        design[:, n : n + k] = np.isnan(raw.numbers[:, self.gaps])
        for term, place_of in self.places.items():
            if term in raw.sets:
                codes, lists = raw.labels[term]
                design[:, list(place_of.values())] = _held(lists, place_of)[codes]
                continue
            level = levels_of(raw.labels[term], place_of)
            rows = np.flatnonzero(level >= 0)
            design[rows, np.array([*place_of.values()])[level[rows]]] = 1
        return design

    def _keep(self, kept: np.ndarray) -> "Encoder":
        numbers, gaps, levels = np.split(kept, np.cumsum([len(self.numbers), len(self.gaps)]))
        return Encoder(
            self.numbers[numbers],
            self.limits[:, numbers],
            self.gaps[gaps],
            [level for level, keep in zip(self.levels, levels, strict=True) if keep],
            self.centre[kept],
            self.scale[kept],
        )


def varies(raw: Raw) -> bool:
    """Would the design have any column?"""
    x, gaps = raw.numbers, np.isnan(raw.numbers)
    differs = np.fmax.reduce(x, axis=0) > np.fmin.reduce(x, axis=0)
    return bool((differs | (gaps.any(0) & ~gaps.all(0))).any() or _common_levels(raw))


def _held(lists: list[str], levels: Collection[str]) -> np.ndarray:
    """Mark each list's features among the levels. The last row is for a missing cell."""
    places = {level: place for place, level in enumerate(levels)}
    held = np.zeros((len(lists) + 1, len(places)), bool)
    for row, own in zip(held, [*map(features, lists), {""}], strict=True):
        row[[places[feature] for feature in own if feature in places]] = True
    return held


def _common_levels(raw: Raw) -> list[tuple[int, str]]:
    levels = []
    for term, (codes, names) in raw.labels.items():
        is_set = term in raw.sets
        counts: Counter[str] = Counter()
        for name, rows in zip(["", *names], np.bincount(codes + 1).tolist(), strict=False):
            counts.update(dict.fromkeys(features(name) if is_set and name else [name], rows))
        common = [(-n, level) for level, n in counts.items() if MIN_LEVEL_ROWS <= n < len(codes)]
        most = MAX_GENES if is_set else MAX_LEVELS
        levels += sorted((term, level) for _, level in sorted(common)[:most])
    return levels


def _screen(design: np.ndarray, spread: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """Choose columns in rounds, each by what the earlier ones leave unexplained.

    One round alone would fill the list with copies of the strongest signal, since markers of
    one lineage travel together (Fan and Lv, 2008).
    """
    kept = np.zeros(design.shape[1], bool)
    target = residual = (y - y.mean()).astype(np.float32)
    for size in np.diff(np.linspace(0, most, _SCREENING_ROUNDS + 1).astype(int)):
        if kept.any():
            chosen = design[:, kept] / spread[kept].astype(np.float32)
            gram = chosen.T @ chosen + 0.1 * len(y) * np.eye(kept.sum())
            residual = target - chosen @ np.linalg.solve(gram, target @ chosen).astype(np.float32)
        strength = np.where(kept, -1, np.abs(residual @ design) / spread)
        kept[np.argsort(-strength, kind="stable")[:size]] = True
    return kept
