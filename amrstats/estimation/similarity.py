"""How alike countries are, and which lie beyond the experience of a survey."""

import numpy as np

from amrstats.estimation.survey import Survey
from amrstats.numerics.association import great_circle_km
from amrstats.reference.countries import country_table
from amrstats.reference.geography import centroids

_REACH_KM = 3000
# Poorer countries report from fewer hospitals, and stray further from what is expected of them.
_OWN_VARIANCE = {"High income": 0.5, "Upper middle income": 1.5, "Low income": 4.5}
_OTHER_VARIANCE = 3.0  # lower-middle income, and the unclassified, such as Ethiopia


def mean_profiles(survey: Survey) -> np.ndarray:
    """Each place's mean scores over the survey's years; NaN if it has no profile.

    They are centred over all economies and have a mean squared length of 1, so the prior means
    the same for any components, whichever countries are measured.
    """
    countries = survey.profiles.countries
    scores = survey.profiles.grid(countries, survey.years).mean(axis=1)
    scores -= scores.mean(axis=0)
    scores /= np.sqrt((scores**2).sum(axis=1).mean()) or 1
    return np.where(survey.profiled[:, None], scores[countries.get_indexer(survey.places)], np.nan)


def _distances(profiles: np.ndarray) -> np.ndarray:
    return np.sqrt(((profiles[:, None] - profiles) ** 2).sum(axis=2))


def similarities(survey: Survey) -> np.ndarray:
    """The five covariances between places that `numerics.variances.SIMILARITIES` names."""
    profiles, places = mean_profiles(survey), survey.places
    # A place with no profile is as unlike the others as a profile drawn at random.
    unknown = np.diag(~survey.profiled)
    linear = np.nan_to_num(profiles @ profiles.T) + unknown
    near = np.nan_to_num(np.exp(-_distances(profiles))) + unknown
    where = centroids().reindex(places)
    km = great_circle_km(where["latitude"].to_numpy(), where["longitude"].to_numpy())
    distance = np.nan_to_num(np.exp(-km / _REACH_KM))
    np.fill_diagonal(distance, 1)
    facts = country_table().loc[places]
    region = facts["region"].to_numpy(dtype=object)
    own = [_OWN_VARIANCE.get(income, _OTHER_VARIANCE) for income in facts["income"]]
    return np.stack([linear, near, distance, region[:, None] == region, np.diag(own)])


class Experience:
    """Tells which profiles lie outside those of a set of measured countries."""

    def __init__(self, survey: Survey) -> None:
        profiles = mean_profiles(survey)
        self._first, self._profiled = profiles[:, 0], survey.profiled
        self._apart = _distances(profiles) + np.diag(np.full(len(profiles), np.inf))

    def outside(self, measured: np.ndarray) -> np.ndarray:
        """Mark places beyond the measured ones on the first component (development), or further
        from the nearest of them than 95% of them are from theirs.
        """
        known = measured & self._profiled
        if known.sum() < 2:
            return ~measured
        nearest, first = self._apart[:, known].min(axis=1), self._first
        inside = (first >= first[known].min()) & (first <= first[known].max())
        return ~measured & ~(inside & (nearest <= np.quantile(nearest[known], 0.95)))
