"""The panel that shows how each column and code was read, and takes the visitor's corrections."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from amrstats.dashboard.data import Data
from amrstats.dashboard.files import ISOLATES, KINDS, ROLES, File
from amrstats.dashboard.view import View, rendered
from amrstats.errors import InputError

DATE_ORDERS = {"day": True, "month": False}
_MOST_CODES = 300
_MOST_COLUMNS = 500
_ROLE_NAMES = {
    "iso3": "country code",
    "percent": "% resistant",
    "proportion": "proportion resistant",
    "percent_susceptible": "% susceptible",
    "percent_nonsusceptible": "% not susceptible",
    "percent_intermediate": "% intermediate",
    "dose_dependent": "susceptible, dose-dependent (SDD)",
    "nonsusceptible": "not susceptible",
    "stratum": "groups to be summed",
    "sir": "call (S, I or R)",
    "mic": "MIC",
    "ward_type": "type of ward",
}


def reading(view: View, data: Data) -> None:
    """A refused upload is shown in place of the open files, since it is what needs mending."""
    for number, file in enumerate(data.refused or data.files):
        try:
            account = file.account()
        except InputError:
            continue  # not a table at all, which the upload's own message has said
        codes = account.attrs.get("codes", {})
        unknown = sum(name is None for name in codes.values())
        view.blocks.append(
            rendered(
                "reading.html",
                number=number,
                file=file,
                refused=bool(data.refused),
                columns=account.astype(object).fillna("")[:_MOST_COLUMNS].to_dict("records"),
                unread=0 if file.kind != ISOLATES else int(account["read_as"].isna().sum()),
                codes=sorted(codes.items(), key=lambda code: code[1] is not None)[:_MOST_CODES],
                unknown=unknown,
                kinds=KINDS,
                roles={role: _ROLE_NAMES.get(role, role) for role in ROLES[file.kind]},
                chosen={name: role for role, name in file.columns.items()}
                | dict.fromkeys(file.strata, "stratum"),
                dates=next(
                    (name for name, first in DATE_ORDERS.items() if first is file.dayfirst), ""
                ),
            )
        )


def corrected(files: Sequence[File], form: Mapping[str, str]) -> list[File]:
    """Return the files, with one of them changed as its form says."""
    numbers = [str(number) for number in range(len(files))]
    if form.get("file") not in numbers or form.get("kind") not in KINDS:
        raise InputError("That file is no longer open. Upload it again.")
    number, kind = int(form["file"]), form["kind"]

    def fields(prefix: str) -> dict[str, str]:
        own = (key for key in form if key.startswith(prefix) and form[key].strip())
        return {key.removeprefix(prefix): form[key].strip() for key in own}

    roles = fields("column:") if kind == files[number].kind else {}
    strata = [name for name, role in roles.items() if role == "stratum"]
    roles = {name: role for name, role in roles.items() if name not in strata}
    columns = {role: name for name, role in roles.items()}
    if len(columns) < len(roles):
        twice = next(role for name, role in roles.items() if columns[role] != name)
        raise InputError(f"Two columns are marked as {_ROLE_NAMES.get(twice, twice)}. Choose one.")
    file = replace(
        files[number],
        kind=kind,
        columns=columns,
        strata=strata,
        codes=fields("code:"),
        dayfirst=DATE_ORDERS.get(form.get("dates", "")),
        organism=form.get("organism", "").strip() or None,
        label=form.get("label", "").strip(),
    )
    return [*files[:number], file, *files[number + 1 :]]
