"""The likely organisms of a patient whose culture has not yet grown.

A drug's model learns only from the organisms that are tested against it. Before the organism is
known, the risk is therefore the mean over organisms o, with 1 where resistance is expected:

    risk(x) = sum of P(o | x) risk(x, o)

P(o | x) comes from a logistic model of each organism against the rest, scaled to sum to 1.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from amrstats.risk.data.cohort import Cohort
from amrstats.risk.data.predictors import Predictors, Raw
from amrstats.risk.fit.encoding import Encoder
from amrstats.risk.fit.saving import pack_pipeline, restore_pipeline, restore_predictors
from amrstats.risk.fit.training import Pipeline, plain_logistic
from amrstats.storage import Saved

# The commonest organisms have a model each. The rest share one, in fixed proportions.
_MOST_MODELS = 12
_PRIOR_SD = 2.5  # of each coefficient: weakly informative, since many organisms keep to one site
_MOST_ROWS, _MOST_COLUMNS, _WINSORISE = 20_000, 100, 0.005


@dataclass(frozen=True)
class OrganismMix:
    """`shares` has a row for each model and a column for each organism, and its rows sum to 1."""

    predictors: Predictors
    pipelines: list[Pipeline]
    organisms: list[str]
    shares: np.ndarray

    @classmethod
    def learn(cls, predictors: Predictors, raw: Raw, organisms: np.ndarray) -> "OrganismMix":
        counts = pd.Series(organisms).value_counts()
        model_of = np.minimum(np.arange(len(counts)), _MOST_MODELS - 1)
        shares = (model_of == np.unique(model_of)[:, None]) * counts.to_numpy()
        rows = np.random.default_rng(0).permutation(len(organisms))[:_MOST_ROWS]
        raw, model = raw.rows(rows), model_of[counts.index.get_indexer(organisms[rows])]
        encoder = Encoder.learn(raw, 1.0 * (model == 0), _WINSORISE, _MOST_COLUMNS)
        pipelines = [
            plain_logistic(Cohort(raw, 1.0 * (model == k), None, None), encoder, _PRIOR_SD)
            for k in range(len(shares))
        ]
        used = replace(predictors, needed=np.unique(encoder.terms(predictors.term_of)).tolist())
        return cls(used, pipelines, counts.index.tolist(), shares / shares.sum(1, keepdims=True))

    def chances(self, raw: Raw) -> np.ndarray:
        """Return each row's chance of each organism."""
        x = self.pipelines[0].encoder(raw)
        chances = special.expit(np.column_stack([p.learner.score(x) for p in self.pipelines]))
        return chances / chances.sum(axis=1, keepdims=True) @ self.shares

    def pack(self, saved: Saved) -> None:
        saved.settings["mix"] = asdict(self.predictors) | {"organisms": self.organisms}
        saved.arrays["mix/shares"] = self.shares
        for number, pipeline in enumerate(self.pipelines):
            pack_pipeline(saved, f"mix/{number}", pipeline)

    @classmethod
    def restore(cls, saved: Saved) -> "OrganismMix":
        settings = saved.settings["mix"]
        predictors, organisms = restore_predictors(settings), settings["organisms"]
        shares = saved.arrays["mix/shares"].reshape(-1, len(organisms))
        pipelines = [restore_pipeline(saved, f"mix/{k}", predictors) for k in range(len(shares))]
        return cls(predictors, pipelines, list(organisms), shares)
