"""Results as text, for the prompt."""

import pandas as pd

_PERCENTAGES = {"estimate", "sensitivity", "specificity", "gap", "prevalence"}


def as_text(tables: dict[str, pd.DataFrame | None], *remarks: str) -> str:
    """Show each table under its title, then the remarks."""
    parts = [f"{title}\n{_shown(table)}" for title, table in tables.items() if table is not None]
    return "\n\n".join([*parts, "\n".join(remarks)]).rstrip()


def _shown(table: pd.DataFrame) -> str:
    table = table.dropna(axis=1, how="all")
    shares = set()
    if _PERCENTAGES & set(table) and table.index.name != "metric":
        shares = _PERCENTAGES | {"lower", "upper"}
    return table.to_string(
        index=table.index.name is not None,
        max_rows=40,
        float_format=lambda value: f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}",
        formatters=dict.fromkeys(shares & set(table), "{:.1%}".format),
    )
