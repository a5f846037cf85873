"""An antibiogram's numbers, from which its text, figure, page and workbook are made."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, repr=False)
class AntibiogramData:
    """The table, and how it was counted. `counted` of the `read` isolates are in it."""

    table: pd.DataFrame
    by: list[str] = field(default_factory=list)
    intermediate: str = "resistant"
    minimum: int = 30
    level: float = 0.95
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    suppress: int = 5
    counted: int = 0
    read: int = 0
    laboratory: str = ""
    period: str = ""
    uncalled: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def title(self) -> str:
        """The heading, such as "Antibiogram: City Hospital, 2024"."""
        scope = ", ".join(filter(None, [self.laboratory, self.period]))
        return f"Antibiogram: {scope}" if scope else "Antibiogram"

    def shared(self) -> pd.DataFrame:
        """Return the table without the rows from which a patient could be told."""
        return self.table[~self.table["hidden"]].drop(columns="hidden").reset_index(drop=True)
