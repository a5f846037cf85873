"""A hospital's admissions, as a row for each stay."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError
from amrstats.readers.ages import read_ages
from amrstats.readers.dates import parse_dates
from amrstats.readers.files import each
from amrstats.readers.identifiers import without_placeholders
from amrstats.readers.isolates.columns import DESCRIPTIVE
from amrstats.readers.table import match_columns, read_cells
from amrstats.reference.mic import MISSING
from amrstats.storage import PathLike
from amrstats.tables.labels import distinct
from amrstats.tables.notes import Notes, inherit

_SPELLINGS = {role: DESCRIPTIVE[role] for role in ("patient", "sex", "age", "ward", "laboratory")}
_SPELLINGS |= {
    role: names.split()
    for role, names in {
        "admitted": " ".join(DESCRIPTIVE["admitted"]) + " admission admit datein start startdate",
        "discharged": "discharged dischargedate dateofdischarge disdate dischtime dischdate "
        "datedisch discharge dateout end enddate fechadealta fechaalta datedesortie "
        "entlassdatum entlassungsdatum",
        "died": "died death dead deceased hospitalexpireflag inhospitaldeath mortality",
        "outcome": "outcome dischargestatus dischargeoutcome dischargetype dischargedisposition "
        "disposition status",
    }.items()
}
_HOSPICE = re.compile(r"hospice|moribund|to die")
_DEAD = re.compile(
    r"\b(dead|died|death|deceased|expired|exitus|[oó]bito|mort[eo]?|fallec\w+|defunci\w+"
    r"|d[eé]c[eèé][sd]\w*|verstorben|tod)\b"
)
_ALIVE = re.compile(
    r"discharg|alive|surviv|home|recover|improv|cured|transfer|refer|advice|abscond|\b[ld]ama\b"
    r"|\balta\b|vivo|sortie|entlassen"
)
_FLAGS = dict.fromkeys(("1", "true", "yes", "y"), 1) | dict.fromkeys(("0", "false", "no", "n"), 0)


def read_stays(
    source: PathLike | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    hospice: bool = True,
) -> pd.DataFrame:
    """Return patient, admitted, discharged and died; and any of sex, age, ward and laboratory.

    The arguments are those of `link_admissions`. A stay that has not ended has no `discharged`.
    """
    (given,) = each([source])
    table = read_cells(given, _SPELLINGS["admitted"], columns)
    found, notes = match_columns(table, _SPELLINGS, columns), Notes(table.attrs["notes"])
    for role in ("patient", "admitted", "discharged"):
        if role not in found:
            raise InputError(
                f"The admissions have no column {role!r}, only {listed(table.columns, 20)}.",
                f"Name it with link_admissions(..., columns={{{role!r}: ...}}).",
                code="stay_column",
                role=role,
            )
    stays = pd.DataFrame({"patient": without_placeholders(table[found["patient"]], notes)})
    # The two columns of dates settle each other's order.
    both = pd.concat([table[found[role]].astype(object) for role in ("admitted", "discharged")])
    dates = parse_dates(both.rename(found["admitted"]), dayfirst)
    stays["admitted"], stays["discharged"] = np.split(dates.day, 2)
    stays["died"] = _deaths(table, found, hospice, notes)
    for role in ("sex", "ward", "laboratory"):
        if role in found:
            stays[role] = table[found[role]]
    if "age" in found and (ages := read_ages(table[found["age"]], notes)) is not None:
        stays["age"] = ages
    unfit = {
        "with no date of admission": stays["admitted"].isna(),
        "whose date of discharge is not understood": np.split(dates.unread, 2)[1],
        "that end before they begin": stays["discharged"] < stays["admitted"],
        "that repeat another": stays.duplicated(
            ["patient", "admitted", "discharged", *found.keys() & {"laboratory"}]
        )
        & stays["patient"].notna(),
    }
    kept = np.ones(len(stays), bool)
    for kind, marked in unfit.items():
        kept &= notes.leave_out(kept & marked, f"stays {kind}")
    if not kept.any():
        raise InputError(" ".join(["The admissions hold no stay that can be used.", *notes]))
    stays = stays[kept].reset_index(drop=True)
    stays.attrs = {}
    return inherit(stays, given, notes=notes)


def _deaths(
    table: pd.DataFrame, found: dict[str, str], hospice: bool, notes: Notes
) -> pd.arrays.BooleanArray:
    role = next((role for role in ("died", "outcome") if role in found), None)
    if role is None:
        return pd.array([None] * len(table), "boolean")
    codes, written = distinct(table[found[role]])
    texts = [text.casefold() for text in written]

    def meaning(text: str) -> int:
        if role == "died" and text in _FLAGS:
            return _FLAGS[text]
        if _HOSPICE.search(text):
            return int(hospice)
        return 1 if _DEAD.search(text) else 0 if _ALIVE.search(text) else -1

    meanings = np.array([*map(meaning, texts), -1])
    if hospice and any(map(_HOSPICE.search, texts)):
        notes.append("Discharge to a hospice, or to die at home, counts as death.")
    odd = [
        w for w, t, m in zip(written, texts, meanings, strict=False) if m < 0 and t not in MISSING
    ]
    if odd:
        notes.add(
            f"Outcomes in {found[role]!r} that are not understood were left unknown, and should "
            f"be written as alive or dead: {listed(odd)}."
        )
    return pd.arrays.BooleanArray(meanings[codes] > 0, meanings[codes] < 0)
