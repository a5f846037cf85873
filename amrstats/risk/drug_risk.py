"""One drug's risk: from its model, its counts, or what the organism resists by nature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amrstats.errors import quietly
from amrstats.reference.breakpoints import NOT_ALONE, newest_caveat
from amrstats.reference.sites import is_no_treatment, specimen_site, unsuitable
from amrstats.risk.data.cohort import MIN_OF_EACH
from amrstats.risk.data.results import Reading, are_expected, organism_column
from amrstats.risk.model import RiskModel

MIN_TESTED = 30
# With no organism given, a drug has an estimate if this share of the likely ones has a result.
_LEAST_KNOWN = 0.5
EXPECTED, TOO_FEW = "expected resistance", "too few tested"

Found = tuple[np.ndarray, np.ndarray]  # each row's risk, and its basis


@dataclass(frozen=True)
class DrugRisk:
    """`counts` has the organism as its index. `event` is the column whose chance is wanted."""

    name: str
    model: RiskModel | None
    counts: pd.DataFrame
    event: str = "resistant"

    def of_organisms(self, new: pd.DataFrame, organisms: np.ndarray) -> Found:
        """Return the risks of rows whose organism is known, or is the only one."""
        tested, resistant = self._counted(organisms)
        pooled = (organisms == "") | (self.counts.index == "").all()
        tested[pooled], resistant[pooled] = self.counts[["tested", self.event]].sum()
        risk, basis = (resistant + 0.5) / (tested + 1), "prevalence"
        expected, thin = are_expected(organisms, self.name), tested < MIN_TESTED
        if self.model:
            basis, thin = "model", tested < MIN_OF_EACH
            if (asked := ~(expected | thin)).any():
                risk[asked] = self._modelled(new if asked.all() else new[asked])
        special = [expected, thin]
        return np.select(special, [self._if_expected, np.nan], risk), np.select(
            special, [EXPECTED, TOO_FEW], basis
        )

    def over_organisms(
        self, new: pd.DataFrame, organisms: np.ndarray, chances: np.ndarray
    ) -> Found:
        """Return the mean risk, given each row's chance of each organism."""
        expected = are_expected(organisms, self.name)
        if expected.all():
            return np.full(len(new), self._if_expected), np.full(len(new), EXPECTED)
        tested, resistant = self._counted(organisms)
        seen = (tested > 0) & ~expected
        risks = np.tile(self._if_expected * expected, (len(new), 1))
        if self.model is None or not seen.any():
            # Each organism gets one more isolate, with the prevalence of all.
            overall = (resistant[seen].sum() + 0.5) / (tested[seen].sum() + 1)
            risks[:, seen] = (resistant[seen] + overall) / (tested[seen] + 1)
        elif column := organism_column(self.model.columns):
            # A rare organism is no level of the model, so only the commonest may warn.
            commonest, *others = np.flatnonzero(seen)
            risks[:, commonest] = self._modelled(new.assign(**{column: organisms[commonest]}))
            with quietly():
                for k in others:
                    risks[:, k] = self._modelled(new.assign(**{column: organisms[k]}))
        else:
            risks[:, seen] = self._modelled(new)[:, None]
        known = chances @ (seen | expected)
        thin = (known < _LEAST_KNOWN) | (self.model is None and tested[seen].sum() < MIN_TESTED)
        risk = (chances * risks).sum(axis=1) / np.where(thin, np.nan, known)
        return risk, np.where(thin, TOO_FEW, "model" if self.model else "prevalence")

    def caveat(self, organism: str, specimen: str, reading: Reading) -> str:
        """Say why the drug is no choice here, however active it is; or return ""."""
        organism = organism or str(self.counts["tested"].idxmax())
        site = specimen_site(specimen or reading.specimen)
        if reading.eucast and newest_caveat(organism, self.name, site) == NOT_ALONE:
            return NOT_ALONE
        return is_no_treatment(organism, self.name) or unsuitable(organism, self.name, specimen)

    @property
    def _if_expected(self) -> float:
        return float(self.event != "I")

    def _counted(self, organisms: np.ndarray) -> np.ndarray:
        own = self.counts[["tested", self.event]].reindex(organisms, fill_value=0)
        return own.to_numpy(float).T.copy()

    def _modelled(self, new: pd.DataFrame) -> np.ndarray:
        assert self.model is not None
        found = self.model.predict(new)
        if isinstance(found, pd.DataFrame):
            return found[self.event].to_numpy()
        if self.event != "I":
            return found.to_numpy()
        # Too few were I for a model, so I takes a fixed share of those that are not R.
        tested, middle, resistant = self.counts[["tested", "I", "R"]].sum()
        return (1 - found.to_numpy()) * middle / max(tested - resistant, 1)
