"""Tables laid out for the eye, brought to one header row with every row filled in."""

import re

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.readers.column_names import header_key, numbered
from amrstats.readers.isolates.account import Account, share
from amrstats.readers.isolates.drug_headers import drug_column
from amrstats.readers.isolates.results import cell_texts, evidence, split_cell
from amrstats.readers.table import as_cells
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.mic import MISSING
from amrstats.reference.names import Match
from amrstats.reference.organisms import organism_name
from amrstats.tables.labels import distinct, recoded, relabelled

_UNTITLED = re.compile(r"column \d+|Unnamed: \d+")
_NUMBERED = re.compile(r"(.*?)[ _.(#]*\d*\)?")


def _is_result(text: str) -> bool:
    found = evidence([text], np.ones(1, int))
    return found.total() > found["?"]


def _is_marker(text: str) -> bool:
    """Tell whether a title only says what a column holds, as "MIC" or "10 µg" does."""
    column = drug_column(text, antibiotic_name)
    return not column.drug and len(text) > 1 and bool(column.kind or text.isalpha())


def one_header(table: pd.DataFrame, match: Match) -> pd.DataFrame:
    """Join a header of two rows: classes above drugs, or drugs above "MIC" and "SIR"."""
    names = table.columns.tolist()
    if sum(bool(re.match(r"[<>=≤≥]+ *\d|(SUSC|RESIST|[SR])( \(\d+\))?$", n)) for n in names) > 3:
        raise InputError(
            f"{table.attrs['source']} has no header: its first row holds results. Add a row that "
            "names each column, as in 'Organism', 'Antibiotic 1', 'MIC 1', 'SIR 1', 'Antibiotic 2'."
        )
    titles = ["" if _UNTITLED.fullmatch(name) else name for name in names]
    repeated = table.attrs.get("repeated_columns", ())
    titles = [first if (first := t.rsplit(" (", 1)[0]) in repeated else t for t in titles]
    below = [cell_texts(cells.array[:1])[0] for _, cells in table.items() if len(table)]
    above = [table.attrs.get("above", {}).get(name, "") for name in names]
    if len(table) > 1 and _is_second_header(table, below, match):
        upper, lower = titles, below
        table = table[1:].apply(lambda cells: cells.cat.remove_unused_categories())
    elif any(
        _is_marker(t) and drug_column(a, match).known for a, t in zip(above, titles, strict=True)
    ):
        upper, lower, table = above, titles, table.copy(deep=False)
    else:
        return table
    joined, spanning = list[str](), ""
    for top, bottom in zip(upper, lower, strict=True):
        marker = _is_marker(bottom)
        spanning = top or (spanning if marker else "")
        untitled = f"column {len(joined) + 1}"
        joined.append(f"{spanning} {bottom}".strip() if marker else bottom or top or untitled)
    table.columns, table.attrs["repeated_columns"] = numbered(joined)
    table.attrs["notes"] = [n for n in table.attrs["notes"] if "share a name" not in n]
    table.attrs.pop("above", None)
    return table


def _is_second_header(table: pd.DataFrame, row: list[str], match: Match) -> bool:
    """Tell whether the first row has titles above columns of results, and is no isolate."""
    titles = [
        name
        for name, text in zip(table.columns, row, strict=True)
        if text and (drug_column(text, match).known or _is_marker(text))
    ]
    titles = [name for name in titles if share(table[name][1:], _is_result, 20) >= 0.5]
    species = any(
        len(text) > 2
        and text[0].isalpha()
        and organism_name(text)
        and not (match(text) or _is_marker(text))
        for text in row
    )
    return len(titles) > sum(map(_is_result, row)) and not species


def one_drug_a_row(table: pd.DataFrame, match: Match) -> pd.DataFrame:
    """Stack repeated groups, such as "Antibiotic 1, Result 1, Antibiotic 2, Result 2"."""
    stems = [(_NUMBERED.fullmatch(name) or [name] * 2)[1] for name in table.columns]
    groups: dict[str, list[str]] = {}
    for stem, name in zip(stems, table.columns, strict=True):
        groups.setdefault(stem, []).append(name)
    drugs = [
        names
        for stem, names in groups.items()
        if stem and len(names) > 1 and share(table[names[0]], match, 20) > 0.5
    ]
    groups = {
        stem: names for stem, names in groups.items() if drugs and len(names) == len(drugs[0])
    }
    if not any(share(table[names[0]], _is_result, 20) > 0.5 for names in groups.values()):
        return table
    size, stacked = len(drugs[0]), {name for names in groups.values() for name in names}
    rows = np.repeat(np.arange(len(table)), size)
    long = table.drop(columns=list(stacked)).iloc[rows].copy()
    for stem, names in groups.items():
        cells = np.stack([table[name].to_numpy(object) for name in names], axis=1).ravel()
        long[stem] = recoded(pd.Series(cells, dtype=object), str)
    if "isolate" not in long:
        long["isolate"] = relabelled(rows, [str(number + 1) for number in range(len(table))])
    long.attrs["repeated_columns"] = []
    long.attrs["notes"] = [n for n in table.attrs["notes"] if "share a name" not in n]
    return long


def one_call_a_column(table: pd.DataFrame, match: Match) -> pd.DataFrame:
    """Turn lists of drugs under "Sensitive to" and "Resistant to" into a row for each result."""
    calls = {
        name: split_cell(re.sub(r"(?i)[ _](to|a|à|drugs|antibiotics)$", "", name)) for name in table
    }
    lists = {
        name: call
        for name, (call, rest) in calls.items()
        if call and not rest and share(table[name], lambda t: any(map(match, _listed(t))), 20) > 0.5
    }
    if not lists:
        return table
    about = table.drop(columns=list(lists)).reset_index(drop=True)
    given = table[list(lists)].astype(object).reset_index(drop=True).stack().dropna()
    drugs = given.map(_listed).explode().dropna()
    results = pd.DataFrame(
        {"antibiotic": drugs.to_numpy(), "sir": drugs.index.get_level_values(1).map(lists)},
        drugs.index.get_level_values(0),
    )
    about = about if "isolate" in about else about.assign(isolate=about.index + 1)
    joined = about.join(results)
    long = as_cells(joined.set_axis(table.index[joined.index]))
    long.attrs = table.attrs
    return long


def _listed(cell: str) -> list[str]:
    drugs = re.split(r" *(?:[,;\n]|&| and ) *", cell.strip(" ."))
    return [drug for drug in drugs if drug.lower() not in (*MISSING, "nil")]


def age_and_sex(table: pd.DataFrame) -> pd.DataFrame:
    """Part a column such as "Age/Sex", whose cells are like "45/M"."""
    keys = {header_key(name): name for name in table}
    name = next(filter(None, map(keys.get, ("agesex", "agegender", "sexage"))), None)
    if name is None or keys.keys() & {"age", "sex"}:
        return table
    codes, texts = distinct(table[name])
    parts = [[part.strip() or None for part in [*text.split("/"), ""][:2]] for text in texts]
    order = ("sex", "age") if keys.get("sexage") == name else ("age", "sex")
    halves = {role: relabelled(codes, [own[i] for own in parts]) for i, role in enumerate(order)}
    return table.drop(columns=name).assign(**halves)


def fill_down(account: Account) -> None:
    """Give an isolate's later results its description, where only the first row has it."""
    roles = ("organism", "patient", "date", "isolate", "specimen_id")
    if "organism" not in account.roles or account.cells("organism").count() * 2 > len(
        account.table
    ):
        return
    about = [account.cells(role).array.codes < 0 for role in roles if role in account.roles]
    later = np.all(about, axis=0) & (account.cells("antibiotic").array.codes >= 0)
    if later.sum() < account.cells("organism").count() or not later.any():
        return
    opening = np.maximum.accumulate(np.where(later, 0, np.arange(len(later))))
    blank = [name for name, cells in account.table.items() if not cells[later].count()]
    table = account.table
    account.table = table.assign(**{name: table[name].array.take(opening) for name in blank})
    account.notes.add(
        f"{later.sum():,} results name no isolate, and were given the one above them."
    )
