"""Whether an infection began in the community or in hospital, after WHO's GLASS."""

import re

import numpy as np

from amrstats.lab.coded import Coded

UNKNOWN, COMMUNITY, HOSPITAL = range(3)
ORIGINS = ["unknown", "community", "hospital"]
# The day of admission is day 1. A specimen from a later day than this is of hospital origin.
LAST_COMMUNITY_DAY = 2
_COMMUNITY = re.compile(r"(?i)community|co$|out$|out-? ?patient|opd$")
_HOSPITAL = re.compile(r"(?i)hospital|ho$")


def by_stay(days_since_admission: np.ndarray) -> np.ndarray:
    """Return the origin of specimens taken so many calendar days after admission.

    >>> by_stay(np.array([0, 1, 2, np.nan]))
    array([1, 1, 2, 0])
    """
    day = days_since_admission + 1
    return np.select([day > LAST_COMMUNITY_DAY, day <= LAST_COMMUNITY_DAY], [HOSPITAL, COMMUNITY])


def origins(coded: Coded) -> np.ndarray:
    """Return each isolate's origin: as stated, or else by its kind of ward or day of the stay."""
    kinds = [n for n in coded.table if re.search(r"(?i)(ward|location|patient).?type", str(n))]
    outpatient = np.any([coded.where(name, _COMMUNITY.match) for name in ["ward", *kinds]], axis=0)
    stated = coded.column("origin") or "origin"
    return np.select(
        [coded.where(stated, _HOSPITAL.match), coded.where(stated, _COMMUNITY.match) | outpatient],
        [HOSPITAL, COMMUNITY],
        by_stay((coded.day - coded.days("admitted")) / np.timedelta64(1, "D")),
    )
