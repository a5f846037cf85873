"""How alike countries are, and which lie beyond the experience of a survey."""

import numpy as np
from scipy.spatial.distance import cdist

from amrstats.estimation.survey import Survey
from amrstats.numerics.association import great_circle_km
from amrstats.reference.countries import country_table
from amrstats.reference.geography import centroids

_REACH_KM = 3000
_NUGGET = 0.05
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
    return cdist(profiles, profiles)


def kernels(survey: Survey) -> dict[str, np.ndarray]:
    """The covariances between places, by the names that the hierarchical model's terms use."""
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
    return {
        "profile, linear": linear,
        "profile, near": near,
        "distance": distance,
        "region": (region[:, None] == region).astype(float),
        "own": np.diag(own),
    }


def novelty(survey: Survey, measured: np.ndarray) -> np.ndarray:
    """The covariance between places that is left of a smooth function of the profile, once it is
    known at the positions `measured`. Its diagonal runs from 0, among them, to 1, far from them.
    """
    smooth = np.exp(-(_distances(np.nan_to_num(mean_profiles(survey))) ** 2) / 2)
    known = smooth[np.ix_(measured, measured)] + _NUGGET * np.eye(len(measured))
    left = smooth - smooth[:, measured] @ np.linalg.solve(known, smooth[measured])
    left[measured], left[:, measured] = 0, 0
    return left


class Experience:
    """Tells which profiles lie outside those of a set of measured countries."""

    def __init__(self, survey: Survey) -> None:
        profiles = mean_profiles(survey)
        self._first, self._profiled = profiles[:, 0], survey.profiled
        self._apart = _distances(profiles) + np.diag(np.full(len(profiles), np.inf))

    def distance(self, measured: np.ndarray) -> np.ndarray:
        """How far each place's profile is from the nearest measured one.

        The unit is the distance within which 95% of the measured places have another. It is 0 for
        a measured place, and infinite for one without a profile.
        """
        known = measured & self._profiled
        if known.sum() < 2:
            return np.where(measured, 0, np.inf)
        nearest = np.nan_to_num(self._apart[:, known].min(axis=1), nan=np.inf, posinf=np.inf)
        return np.where(measured, 0, nearest / (np.quantile(nearest[known], 0.95) or 1))

    def outside(self, measured: np.ndarray) -> np.ndarray:
        """Mark places beyond the measured ones on the first component (development), or at a
        `distance` of over 1.
        """
        seen = self._first[measured & self._profiled]
        inside = (self._first >= seen.min(initial=np.inf)) & (
            self._first <= seen.max(initial=-np.inf)
        )
        return ~measured & ~(inside & (self.distance(measured) <= 1))
