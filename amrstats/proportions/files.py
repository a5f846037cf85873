"""A user's own table, with its columns found by name and its labels tidied."""

import pandas as pd

from amrstats.checks import check_columns, listed
from amrstats.errors import InputError
from amrstats.readers.numbers import holds_no_numbers, typed
from amrstats.readers.table import find_column, parse_numbers, read_data
from amrstats.tables.labels import one_spelling
from amrstats.tables.notes import SIMULATED, Notes

# A share pooled over drugs or species means nothing, so these columns always form groups.
NEVER_POOLED = (("organism", "pathogen", "species"), ("antibiotic", "drug", "antimicrobial"))


class UserTable:
    """A file's rows. Each method readies columns of `data`, and returns their names there.

    Only the columns in `text` and `others` are kept. Those in `text` are read as written, until a
    method says what they hold.
    """

    def __init__(self, file: str, text: list[str | None], others: list[str | None]) -> None:
        only = [*filter(None, text + others), SIMULATED]
        self.data = read_data(file, only=only, text=[*filter(None, text)], categorical=True)
        # The other attrs stay: they settle decimal marks, and tell of columns that share a name.
        attrs = self.data.attrs
        self.notes, self.header = Notes(attrs.pop("notes")), attrs.pop("header")
        self.source = attrs["source"]

    def column(self, name: str, option: str) -> str:
        name = find_column(self.data, name) or name
        check_columns(
            pd.DataFrame(columns=self.header), name, what=f"For --{option}, {self.source}"
        )
        return name

    def labels(self, name: str, option: str) -> str:
        name = self.column(name, option)
        cells = self.data[name]
        if cells.dtype.kind == "O":
            values = typed(cells)
            # Lineages 1.1 and 1.10 are one number but two labels, and True beside a blank is no 1.
            flags = values.dtype.kind == "f" and holds_no_numbers(cells)
            if flags or values.nunique() < cells[values.notna()].nunique():
                values = cells.where(values.notna())
            self.data[name] = one_spelling(values, self.notes)
        return name

    def results(self, outcome: str | None, trials: str | None) -> tuple[str, str | None]:
        outcome = outcome or find_column(self.data, "resistant", "sir")
        if outcome is None:
            raise InputError(f"Name the results with --outcome: one of {listed(self.header, 20)}.")
        outcome = self.column(outcome, "outcome")
        trials = self.column(trials, "trials") if trials else find_column(self.data, "tested")
        if trials:
            for name in (outcome, trials):
                self.data[name] = parse_numbers(self.data[name], whole=True)
        elif self.data[outcome].dtype.kind == "O":
            self.data[outcome] = typed(self.data[outcome])
        return outcome, trials

    def groups(self, by: list[str], *, pool: bool) -> list[str]:
        groups = [self.labels(name, "by") for name in by]
        found = [] if pool else [find_column(self.data, *names) for names in NEVER_POOLED]
        others = [self.labels(name, "by") for name in found if name and name not in groups]
        if apart := [name for name in others if self.data[name].nunique() > 1]:
            self.notes.add(f"Results are given for each {' and '.join(apart)}; --pool pools them.")
        return apart + groups
