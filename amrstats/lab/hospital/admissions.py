"""Cultures joined to the stays in which they were taken."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from amrstats.checks import check_columns
from amrstats.errors import InputError
from amrstats.lab.coded import Coded
from amrstats.lab.selection.origins import ORIGINS, by_stay, origins
from amrstats.readers.stays import read_stays
from amrstats.storage import PathLike
from amrstats.tables.labels import distinct, relabelled, spelling
from amrstats.tables.notes import inherit

# So many stays are a hospital's register for a period, and not a few patients' histories.
_REGISTER = 100
_DAYS = 2**20  # more than lie between any two dates


def link_admissions(
    isolates: pd.DataFrame,
    stays: PathLike | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    hospice: bool = True,
) -> pd.DataFrame:
    """Find the stay in which each specimen was taken, and so where its infection began.

    The day of admission is day 1, and from day 3 the origin is the hospital. A specimen outside
    any stay has no origin, unless the laboratory's file marks it as an outpatient's. Of stays
    that overlap, the earliest counts.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`, with patient and date.
    stays : str, Path or DataFrame
        A row for each stay: patient, admitted, discharged, and perhaps died or outcome. The usual
        headers are known.
    columns : dict, optional
        Those names and the headers of `stays`, where they do not tell.
    dayfirst : bool, optional
    hospice : bool, default True
        Count discharge to a hospice, or to die at home, as death, as AMASS does.

    Returns
    -------
    pandas.DataFrame
        The same rows with `admitted`, `origin` ("community", "hospital" or missing) and `died`
        (in that stay). Where sex or age is missing, the stay's is filled in.

    Examples
    --------
    >>> rows = pd.DataFrame({"patient": "A", "organism": "sau",
    ...                      "date": ["2024-03-02", "2024-03-03"]})
    >>> stay = pd.DataFrame({"patient": ["A"], "admitted": "2024-03-01",
    ...                      "discharged": "2024-03-09"})
    >>> amr.link_admissions(rows, stay)["origin"].tolist()
    ['community', 'hospital']
    """
    check_columns(isolates, "patient", "date", what="isolates")
    stays = read_stays(stays, columns=columns, dayfirst=dayfirst, hospice=hospice)
    coded = Coded(isolates)
    ours, theirs = _patients(coded, stays)
    if not np.isin(ours[ours >= 0], theirs).any():
        raise InputError(
            "No patient of the laboratory's file is among the admissions. Check that both use the "
            "same number for a patient, and not that of the visit or the specimen."
        )
    stay = _containing(ours, coded.day, theirs, stays)
    # In a year whose admissions are not listed, only long stays would be found, and none from the
    # community.
    years = stays["admitted"].dt.year
    if len(stays) >= _REGISTER and (late := (stay >= 0) & (coded.year > years.max())).any():
        coded.notes.add(f"{late.sum():,} cultures are from after the last year of admissions.")
        stay[late] = -1
    if unlinked := np.count_nonzero(stay < 0):
        coded.notes.add(f"{unlinked:,} of {coded.size:,} cultures were taken in no known stay.")
    own = stays.reindex(stay).reset_index(drop=True)
    days = (coded.day - own["admitted"].to_numpy()) / np.timedelta64(1, "D")
    added = {
        "admitted": own["admitted"].fillna(pd.Series(coded.days("admitted"), dtype="M8[ns]")),
        "origin": relabelled(
            np.where(stay >= 0, by_stay(days), origins(coded)), [None, *ORIGINS[1:]]
        ),
        "died": own["died"],
    }
    for name in {"sex", "age"}.intersection(stays):
        # A patient's other stays tell the sex, and nearly the age.
        known = own[name].astype(object).combine_first(_of_patients(stays[name], theirs, ours))
        if name in isolates:
            known = coded.each(name).astype(object).reset_index(drop=True).combine_first(known)
        known = known.infer_objects()
        added[name] = known if known.dtype.kind in "if" else known.astype("category")
    linked = isolates.assign(
        **{name: pd.Series(added[name]).array.take(coded.isolate) for name in sorted(added)}
    )
    return inherit(linked, isolates, stays, notes=coded.notes)


def _of_patients(values: pd.Series, theirs: np.ndarray, ours: np.ndarray) -> pd.Series:
    first = values[theirs >= 0].groupby(theirs[theirs >= 0]).first()
    return first.reindex(ours).astype(object).reset_index(drop=True)


def _patients(coded: Coded, stays: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Number the patients of both tables alike; -1 is none."""
    sides = [distinct(coded.each("patient")), distinct(stays["patient"])]
    names = [[spelling(name) for name in found] for _, found in sides]
    # A spreadsheet may have dropped the zeros before one file's numbers.
    bare = [[name.lstrip("0") or name for name in own] for own in names]
    if all(len(set(a)) == len(set(b)) for a, b in zip(names, bare, strict=True)):
        names = bare
    keys = [pd.Series(relabelled(codes, own)) for (codes, _), own in zip(sides, names, strict=True)]
    keys[0] = keys[0].where(coded.patient >= 0)
    table = pd.DataFrame({"patient": pd.concat([key.astype(object) for key in keys])})
    places = [coded.each(name) for name in filter(None, [coded.column("laboratory")])]
    if places and places[0].nunique() > 1:
        if "laboratory" not in stays:
            raise InputError(
                "The isolates are from several laboratories, whose patients may share numbers, but "
                "the admissions name none. Add a column 'laboratory', or link one at a time."
            )
        both = pd.concat([places[0].astype(object), stays["laboratory"].astype(object)])
        table["laboratory"] = both.map(spelling).to_numpy()
    numbers = table.groupby(list(table), sort=False).ngroup().fillna(-1).to_numpy(np.int64)
    return numbers[: coded.size], numbers[coded.size :]


def _containing(
    ours: np.ndarray, day: np.ndarray, theirs: np.ndarray, stays: pd.DataFrame
) -> np.ndarray:
    """Return the position of the earliest stay that holds each specimen's day, or -1."""
    first, last = (stays[name].to_numpy("M8[D]") for name in ("admitted", "discharged"))
    order = np.lexsort((first, theirs))
    patient, first, last = theirs[order], first[order], last[order]

    def moment(patients: np.ndarray, days: np.ndarray) -> np.ndarray:
        return patients * _DAYS + days.view(np.int64) + _DAYS // 4

    begins = moment(patient, first)
    # A stay with no end lasts until the patient's next, if there is one.
    following = np.minimum(np.append(begins[1:], np.iinfo(np.int64).max), (patient + 1) * _DAYS) - 1
    ends = np.maximum.accumulate(np.where(np.isnat(last), following, moment(patient, last)))
    asked = moment(ours, day)
    found = np.minimum(np.searchsorted(ends, asked), len(ends) - 1)
    holds = (ours >= 0) & ~np.isnat(day) & (begins[found] <= asked) & (asked <= ends[found])
    return np.where(holds, order[found], -1)
