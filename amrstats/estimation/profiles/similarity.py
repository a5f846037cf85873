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


def kernels(survey: Survey) -> dict[str, np.ndarray]:
    """The covariances between places, by the names that the hierarchical model's terms use."""
    profiles, places = survey.mean_profiles, survey.places
    # A place with no profile is as unlike the others as a profile drawn at random.
    unknown = np.diag(~survey.profiled)
    linear = np.nan_to_num(profiles @ profiles.T) + unknown
    near = np.nan_to_num(np.exp(-cdist(profiles, profiles))) + unknown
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
    profiles = np.nan_to_num(survey.mean_profiles)
    smooth = np.exp(-(cdist(profiles, profiles) ** 2) / 2)
    known = smooth[np.ix_(measured, measured)] + _NUGGET * np.eye(len(measured))
    left = smooth - smooth[:, measured] @ np.linalg.solve(known, smooth[measured])
    left[measured], left[:, measured] = 0, 0
    return left


def outside_experience(survey: Survey, measured: np.ndarray) -> np.ndarray:
    """Mark the places that are unlike those `measured`.

    Such a place lies beyond them on the first component (development), or further from the nearest
    than 95% of them are from another, or has no profile.
    """
    profiles, known = survey.mean_profiles, measured & survey.profiled
    if known.sum() < 2:
        return ~measured
    apart = cdist(profiles, profiles[known])
    apart[known, range(known.sum())] = np.inf
    nearest, first = apart.min(axis=1), profiles[:, 0]
    near = nearest <= (np.quantile(nearest[known], 0.95) or 1)
    return ~measured & ~(near & (first >= first[known].min()) & (first <= first[known].max()))
