"""The rows of EUCAST's own workbook of breakpoints, as text and without footnote marks."""

import warnings

import openpyxl
import pandas as pd
from openpyxl.cell.rich_text import CellRichText

CELLS = ["label", "s", "r", "uncertain", "disk", "zone_s", "zone_r", "zone_uncertain"]
NO_ORGANISM = ("Guidance", "Topical agents", "PK PD breakpoints", "Technical uncertainty")


def text(value):
    if isinstance(value, CellRichText):
        value = "".join(
            part if isinstance(part, str) else part.text
            for part in value
            if isinstance(part, str) or not (part.font.vertAlign or part.font.strike)
        )
    return "" if value is None else " ".join(str(value).split())


def workbook_rows(path):
    """Return each drug's row, with the heading of its sheet or, for anaerobes, of its block."""
    with warnings.catch_warnings(action="ignore"):  # of drawings that it cannot read
        book = openpyxl.load_workbook(path, rich_text=True)
    found = []
    for sheet in book:
        if sheet.title in NO_ORGANISM:
            continue
        rows = [list(map(text, row)) for row in sheet.iter_rows(max_col=8, values_only=True)]
        heading, width = rows[0][0].rstrip("*"), 0
        for row in rows:
            if row[1] == "S ≤":
                width = 8 if row[5] == "S ≥" else 4
            elif not row[1]:
                if sheet.title.startswith("Anaerobic") and len(row[0].split()) == 2:
                    heading = row[0]
            elif width and row[0] and not row[1].startswith("MIC"):
                found.append([heading, *row[:width], *[""] * (8 - width)])
    return pd.DataFrame(found, columns=["heading", *CELLS])
