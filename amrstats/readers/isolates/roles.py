"""Which column is which. A header suggests a role, and the cells must bear it out."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from amrstats.errors import InputError, Message
from amrstats.readers.ages import read_ages
from amrstats.readers.dates import parse_dates
from amrstats.readers.isolates.account import Account, sample, share
from amrstats.readers.isolates.columns import DESCRIPTIVE, HINTS, IDENTIFIERS, LONG, PARTS, ROLES
from amrstats.readers.isolates.drug_headers import drug_column
from amrstats.readers.isolates.layouts import INTERPRETED
from amrstats.readers.isolates.results import holds_signs, split_cell
from amrstats.readers.table import find_column, header_key, match_columns
from amrstats.reference.mic import MISSING
from amrstats.reference.names import Match
from amrstats.reference.whonet import whonet_organism
from amrstats.tables.labels import tally

_SPECIMEN = re.compile(
    r"(?i)urin|orina|blood|sang|blut|bloed|ha?emoc|sput|esputo|escarro|wound|herida|wund|\bpus\b"
    r"|swab|abstrich|exud|frotis|stool|fa?ec|heces|fezes|selles|csf|lcr|liqu|fluid|respir|aspir"
    r"|bron|tra[cq]|tissue|tejido|skin|absc|cath?et|rect|genit|vagin|throat|nasal|secre|bile"
    r"|ecbu|hémoc"
)
_KIND_OF_PATIENT = re.compile(
    r"(?i)(in|out)[ -]?(patient|door)s?|in|out|[io]pd?|icu|e[rd]|emergency|ambula\w+|hospitali\w+"
    r"|station[aä]r|(in|ex)tern[oea]|ingresado|urgenc\w+"
)
_NO_NAME = re.compile(r"(?i)yes|no|y|n|true|false|(fe)?male|adult|child|new|old|community|hospital")
_GUIDELINE = re.compile(r"(?i)clsi|eucast|nccls|sfm|bsac|brcast|fda|narms|m100")
_MOST_NAMES = 2_000
# Isolates for each value, beyond which a column of so few values names groups and not people.
_CROWDS = ((3, 10), (10, 30), (np.inf, 100))
_FEWEST_TO_JUDGE = 30


def assign_roles(account: Account, columns: Mapping[str, str] | None) -> None:
    """Give out the user's `columns`, then the layout's, then what headers and cells agree on."""
    table = account.table
    given = match_columns(table, {role: [] for role in ROLES}, columns)
    for role, name in given.items():
        account.take(role, name)
    for role, key in account.layout.roles.items():
        if role not in given and (own := find_column(table, key)) and own in account.unread():
            account.take(role, own)
    judge = _Judge(account)
    judge.choose_results()
    for role in (*PARTS, *DESCRIPTIVE, *IDENTIFIERS):
        judge.choose(role)
    location = find_column(table, "location")
    if location in account.unread():
        # NCBI's location is a country, and WHONET's a ward.
        role = "country" if find_column(table, "biosample") else "ward"
        if role not in account.roles:
            account.take(role, str(location))


class _Judge:
    def __init__(self, account: Account) -> None:
        self.account, self.table, self.roles = account, account.table, account.roles
        self.keys = {name: header_key(name) for name in self.table.columns}

    def choose(self, role: str) -> None:
        """Take the first column whose cells fit; failing that, the likeliest that is empty."""
        if role in self.roles:
            return
        fits: Callable[[pd.Series], bool] = getattr(self, f"_is_{role}", lambda _: True)
        named = list(self._named(role))
        hinted = (
            name
            for pattern in HINTS.get(role, ())
            for name in self.account.unread()
            if pattern.fullmatch(self.keys[name])
        )
        doubt = getattr(self, f"_surely_{role}", fits)
        filled = [name for name in named if not self._is_empty(name)]
        found = next((name for name in filled if fits(self.table[name])), None)
        found = found or next(
            (name for name in hinted if not self._is_empty(name) and doubt(self.table[name])), None
        )
        if role in ("organism", "antibiotic", "sir"):
            # Headers in another language say nothing to us, but their cells do. And a
            # laboratory's own codes are all unknown to us, but still belong under their header.
            found = found or self._by_cells(role) or next(iter(named), None)
        elif role in ("date", "admitted", "age") and filled and not found:
            found = filled[0]  # so that its cells are reported
        elif role == "patient" and filled and not found:
            self._not_patients(filled[0])
        if found := found or next((name for name in named if name not in filled), None):
            self.account.take(role, found)

    def choose_results(self) -> None:
        """Take the columns of a table with a row for each result, if this is one."""
        account, given = self.account, set(self.roles)
        self.choose("antibiotic")
        if "antibiotic" not in self.roles:
            return
        for role in LONG:
            self.choose(role)
        for name in account.unread():
            column = drug_column(name, account.drug)
            role = {"call": "sir"}.get(column.kind, column.kind)
            if not column.drug and role in ("sir", "mic", "zone") and role not in self.roles:
                account.take(role, name)
        # Beside columns named for drugs, a column of drugs is the patient's treatment.
        own = [self.roles[r] for r in ("sir", "mic", "zone", "measurement") if r in self.roles]
        in_headers = (drug_column(name, account.drug) for name in self.table.columns)
        drugs = [column.header for column in in_headers if column.known]
        wide = drugs and (set(own) <= set(drugs) or (len(drugs) > 2 and self._have_calls(drugs)))
        if wide and "antibiotic" not in given:
            for role in self.roles.keys() & LONG.keys() - given:
                del account.read_as[self.roles.pop(role)]

    def _have_calls(self, names: list[str]) -> bool:
        return sum(self._is_sir(self.table[name]) for name in names) > 1

    def _named(self, role: str) -> Iterator[str]:
        free = {self.keys[name] for name in self.account.unread()}
        for spelling in ROLES[role]:
            name = find_column(self.table, spelling) if spelling in free else None
            ours = spelling == "reason" and self.account.layout is INTERPRETED
            if name and name not in self.account.read_as and not ours:
                yield name

    def _is_empty(self, name: str) -> bool:
        found = self.table[name].cat.categories
        return len(found) < 5 and all(text.lower() in MISSING for text in found)

    def _by_cells(self, role: str) -> str | None:
        """Return the free column whose cells are most nearly all organisms, drugs or calls."""
        account = self.account
        match: Match = {"organism": account.organism, "antibiotic": account.drug}.get(role, _call)
        shares = {}
        for name in account.unread():
            cells = self.table[name]
            if not 0 < len(cells.cat.categories) <= _MOST_NAMES or share(cells, match, 10) < 0.3:
                continue
            # E, P and 103 are codes of ours too, but no proof that a column lists drugs or species.
            known = [text for text in sample(cells)[0][:200] if match(text)]
            proof = role == "sir" or any(len(text) > 2 and text[0].isalpha() for text in known)
            named = role != "organism" or any(len(text) > 4 for text in known)
            if proof and len(known) > (role != "organism" or not named):
                shares[name] = share(cells, lambda text: match(text) is not None)
        likely = [name for name, value in shares.items() if value > 0.8]
        if role == "organism" and len(likely) > 1:
            # A species is better than its family or its Gram stain.
            return max(likely, key=lambda name: len(self.table[name].cat.categories))
        if role == "sir" and len(likely) > 1:
            return max(likely, key=lambda name: drug_column(name, account.drug).rank)
        return max(likely, key=shares.__getitem__, default=None)

    @cached_property
    def isolates(self) -> int:
        """The rows, or in a table with a row for each result, those of the commonest drug."""
        if "antibiotic" not in self.roles:
            return len(self.table)
        drugs = self.account.cells("antibiotic").array
        return int(tally(drugs.codes, len(drugs.categories)).max(initial=1))

    def _not_patients(self, name: str) -> None:
        values = len(self.table[name].cat.categories)
        self.account.notes.add(
            Message(
                f"Column {name!r} has only {values:,} different values, which do not look like "
                "patients' numbers. It was not used to find repeat isolates.",
                "Name the column of patients with columns={'patient': ...}.",
                code="column",
                role="patient",
            )
        )

    def _is_organism(self, cells: pd.Series) -> bool:
        epithets = "genus" in self.roles and self.keys[str(cells.name)].startswith("species")
        return (
            epithets or share(cells, lambda t: self.account.organism(t) or whonet_organism(t)) > 0
        )

    def _is_antibiotic(self, cells: pd.Series) -> bool:
        return share(cells, self.account.drug) > 0

    def _is_sir(self, cells: pd.Series) -> bool:
        return share(cells, _call) > 0

    def _is_sign(self, cells: pd.Series) -> bool:
        return share(cells, lambda text: not text[0].isalnum()) > 0 or holds_signs(cells)

    def _is_unit(self, cells: pd.Series) -> bool:
        return share(cells, re.compile(r"(?i)g/m?l|^mm").search) > 0

    def _is_patient(self, cells: pd.Series) -> bool:
        values = len(cells.cat.categories)
        if share(cells, lambda t: _KIND_OF_PATIENT.fullmatch(t) or _NO_NAME.fullmatch(t)) > 0.5:
            return False
        if self.isolates < _FEWEST_TO_JUDGE:
            return True
        each = self.isolates * cells.count() / len(cells) / values
        if values <= 20 and each >= 10 and share(cells, re.compile(r"\d").search) == 0:
            return False
        return not any(values <= few and each >= many for few, many in _CROWDS)

    def _is_laboratory(self, cells: pd.Series) -> bool:
        few = len(cells.cat.categories) <= max(self.isolates / 3, 5)
        named = self.keys[str(cells.name)] not in ("lab", "labcode", "labor", "hospitalid")
        return (few or (named and not self._are_numbers(cells))) and (
            share(cells, _NO_NAME.fullmatch) < 0.9
        )

    def _surely_laboratory(self, cells: pd.Series) -> bool:
        if self.keys[str(cells.name)] == "site":
            return share(cells, re.compile(r"(?i)hosp|lab|cent|clinic|site").search) > 0.5
        return self.isolates >= 10 * len(cells.cat.categories)

    def _are_numbers(self, cells: pd.Series) -> bool:
        """Tell the numbers of specimens from the names or codes of their kinds."""
        many = len(cells.cat.categories) > max(self.isolates / 2, 12)
        digits = r"\d" if many else r"^\W*[A-Za-z]{0,3}\W?\d{4}"
        return share(cells, re.compile(digits).search) > 0.8

    def _is_specimen(self, cells: pd.Series) -> bool:
        return not self._are_numbers(cells)

    def _surely_specimen(self, cells: pd.Series) -> bool:
        return share(cells, _SPECIMEN.search) > 0.3

    def _surely_specimen_id(self, cells: pd.Series) -> bool:
        return share(cells, re.compile(r"\d").search) > 0.8

    def _surely_ward_type(self, cells: pd.Series) -> bool:
        return share(cells, _KIND_OF_PATIENT.fullmatch) > 0.5

    def _is_isolate(self, cells: pd.Series) -> bool:
        return share(cells, lambda text: len(text) > 4 and self.account.organism(text), 10) < 0.5

    def _is_date(self, cells: pd.Series) -> bool:
        texts = pd.Series(sample(cells)[0][:50], dtype=object)
        try:
            return not np.isnan(parse_dates(texts).year).mean() > 0.5
        except InputError:  # they are dates, in an order that is not clear
            return True

    _is_year = _is_admitted = _is_born = _is_date

    def _is_age(self, cells: pd.Series) -> bool:
        return read_ages(pd.Series(sample(cells)[0][:50], dtype=object)) is not None

    def _is_guideline(self, cells: pd.Series) -> bool:
        return share(cells, _GUIDELINE.search) > 0


def _call(text: str) -> str | None:
    return split_cell(text)[0]
