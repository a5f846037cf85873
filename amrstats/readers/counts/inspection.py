"""What `read_counts` takes each column of a file for, even if it then refuses the file."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

import pandas as pd

from amrstats.errors import InputError
from amrstats.readers.counts.layouts import SPELLINGS, is_header, recognise
from amrstats.readers.counts.resistance import OUTCOMES, SHARES
from amrstats.readers.counts.strata import kind_of
from amrstats.readers.table import find_column, header_key, match_columns, read_tables
from amrstats.storage import PathLike

ROLES = (*SPELLINGS, "stratum")


def inspect_counts(
    path: PathLike, columns: Mapping[str, str] | None = None, strata: Collection[str] = ()
) -> pd.DataFrame:
    """Return each `column`, what it is `read_as` and its filled `cells`, like `inspect_file`.

    `attrs["holds_counts"]` tells whether the headers are those of counts, and not of isolates.
    """
    columns = dict(columns or {})
    table = read_tables(path, header=partial(is_header, columns=columns))[0]
    cells, publisher = table.count(), None
    found = match_columns(table, SPELLINGS, columns)
    with suppress(InputError):
        layout = recognise(table, columns)
        found, publisher = layout.columns, layout.publisher
    # In a laboratory's file, N, S and R may be drugs.
    numbers = [found[part] for part in ("tested", *OUTCOMES, *SHARES) if part in found]
    numbers += filter(None, [find_column(table, "count", "frequency", "cases")])
    spelled_out = any(len(header_key(name)) > 1 for name in numbers)
    read_as = {name: "stratum" for name in cells.index if name in strata or kind_of(name)}
    read_as |= {name: part for part, name in found.items()}
    account = pd.DataFrame(
        {"column": cells.index, "read_as": cells.index.map(read_as.get), "cells": cells.to_numpy()}
    )
    surveyed = "antibiotic" in found and (spelled_out or (numbers and "year" in found))
    account.attrs = {"holds_counts": bool(publisher or surveyed), "layout": publisher}
    return account
