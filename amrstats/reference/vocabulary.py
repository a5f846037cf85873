"""What the tables of organisms and drugs share: loading them, and listing what they lack."""

import csv
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

Codes = Mapping[str, str]
DATA = Path(__file__).parent / "data"
_MOST_SHOWN = 8


@cache
def packaged_rows(name: str) -> list[dict[str, str]]:
    """Return the rows of a CSV file in `reference/data`. They are shared: do not change them."""
    return list(csv.DictReader((DATA / name).read_text(encoding="utf-8").splitlines()))


def items(cell: str) -> list[str]:
    """Split a cell that lists several things with `|`."""
    return cell.split("|") if cell else []


def with_counts(found: Mapping[str, int], hint: Callable[[str], str] = lambda _: "") -> str:
    """List the commonest values for a message: `'x' (12), 'y' (3; did you mean 'z'?)`."""
    ranked = sorted(found, key=lambda value: (-found[value], value))
    shown = []
    for value in ranked[:_MOST_SHOWN]:
        close = hint(value)
        advice = f"; did you mean {close!r}?" if close else ""
        shown.append(f"{value[:60]!r} ({found[value]:,}{advice})")
    more = len(ranked) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")
