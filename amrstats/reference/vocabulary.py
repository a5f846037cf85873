"""What the tables of organisms and drugs share: loading, and matching a column to them."""

import csv
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import NamedTuple

import pandas as pd

from amrstats.tables.labels import distinct, relabelled, tally

Codes = Mapping[str, str]
_MOST_SHOWN = 8


def packaged_rows(name: str) -> list[dict[str, str]]:
    """Return the rows of a CSV file in `reference/data`."""
    text = (files("amrstats.reference") / "data" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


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


class Matched(NamedTuple):
    """A column in our names. What matched nothing keeps its own text, and is counted."""

    names: pd.Categorical
    unknown: dict[str, int]


def match_column(values: pd.Series, match: Callable[[str], str | None]) -> Matched:
    """Apply `match` once to each distinct text. It gives a name, "" for none, or None."""
    codes, found = distinct(values)
    texts = [" ".join(str(value).split()) for value in found]
    names = [match(text) if text else "" for text in texts]
    unknown: dict[str, int] = {}
    if None in names:
        for text, name, count in zip(texts, names, tally(codes, len(texts)), strict=True):
            if name is None:
                unknown[text] = unknown.get(text, 0) + int(count)
    labels = [
        text if name is None else name or None for text, name in zip(texts, names, strict=True)
    ]
    return Matched(relabelled(codes, labels), unknown)
