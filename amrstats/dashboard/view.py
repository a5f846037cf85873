"""One panel of a page: the controls that it asks with, what it shows and what it offers."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup

from amrstats.dashboard.remedies import for_visitors
from amrstats.reports.csv import write_csv
from amrstats.reports.excel import Sheet, write_excel
from amrstats.reports.page import Section
from amrstats.tables.notes import titled, with_mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHARES = ["estimate", "lower", "upper"]
# Matplotlib's style is global, and panels are made in threads.
DRAWING = Lock()
_MOST_EXCEL_ROWS = 200_000

Writer = Callable[[Path], None]


def rendered(name: str, /, **context: Any) -> Markup:
    return Section("").template("amrstats.dashboard", name, **context).blocks[0]


class View(Section):
    """A report's section that also has controls and downloads.

    `asked` is what the browser sent. A choice that is not on offer gives way to the default.
    """

    def __init__(self, panel: str, asked: Mapping[str, str], simulated: bool) -> None:
        super().__init__(panel)
        self.asked, self.simulated = asked, simulated
        self.controls: list[dict[str, Any]] = []
        self.values: dict[str, str] = {}
        self.files: dict[str, Writer] = {}
        #: The choices behind what follows, which each download repeats.
        self.about: dict[str, object] = {}

    def select(
        self,
        name: str,
        label: str,
        options: Mapping[str, str] | Iterable[object],
        *,
        default: object = None,
        blank: str = "",
    ) -> str:
        """Add a list to choose from, and return the choice. `blank` names a first option, ""."""
        named = options if isinstance(options, Mapping) else {str(o): str(o) for o in options}
        offered = ({"": blank} if blank else {}) | dict(named)
        self.controls.append({"name": name, "label": label, "options": offered})
        wanted = [self.asked.get(name), str(default), *offered]
        self.values[name] = next(value for value in wanted if value in offered)
        return self.values[name]

    def text(self, name: str, label: str, default: str, suggestions: Iterable[str] = ()) -> str:
        self.controls.append({"name": name, "label": label, "suggestions": list(suggestions)})
        self.values[name] = self.asked.get(name, default)
        return self.values[name].strip()

    def titled(self, text: str) -> str:
        return titled(text, self.simulated)

    def notes(self, summary: str, notes: Iterable[str]) -> None:
        """Add a list that opens on a click."""
        if inner := Section("").bullets(dict.fromkeys(map(for_visitors, notes))).blocks:
            self._add("<details><summary>{}</summary>{}</details>", summary, inner[0])

    def offer(self, label: str, stem: str, suffixes: Iterable[str], write: Writer) -> None:
        """Add a line of downloads. Nothing is written until one is asked for."""
        names = [f"{stem}{'-simulated' * self.simulated}.{suffix}" for suffix in suffixes]
        self.files |= dict.fromkeys(names, write)
        self.blocks.append(rendered("downloads.html", label=label, names=names))

    def described(self, table: pd.DataFrame, about: Mapping[str, object]) -> pd.DataFrame:
        """Add a column for each choice that the table does not show, so that it stands alone."""
        unsaid = {name: value for name, value in about.items() if name not in table}
        return with_mark(table.assign(**unsaid), self.simulated)

    def offer_table(
        self, label: str, stem: str, table: pd.DataFrame, percent: Iterable[str] = ()
    ) -> None:
        about = dict(self.about)

        def write(path: Path) -> None:
            if path.suffix == ".csv":
                write_csv(self.described(table, about), path)
            else:
                write_excel({stem: Sheet(self.described(table, about), list(percent))}, path)

        self.offer(label, stem, ["csv", "xlsx"][: 1 + (len(table) <= _MOST_EXCEL_ROWS)], write)

    def offer_figure(self, label: str, stem: str, draw: Callable[[], "Figure"]) -> None:
        self.offer(label, stem, ["png", "svg", "pdf"], lambda path: draw().savefig(path))

    def show_table(self, stem: str, table: pd.DataFrame, caption: str, **look: Any) -> None:
        self.table(table, caption, **look)
        self.offer_table("This table", stem, table, look.get("percent", ()))

    def show_figure(self, stem: str, draw: Callable[[], "Figure"], caption: str) -> None:
        with DRAWING:
            self.figure(draw(), caption)
        self.offer_figure("This figure", stem, draw)

    def message(self) -> dict[str, Any]:
        return {
            "panel": self.title,
            "controls": str(rendered("controls.html", panel=self.title, controls=self.controls)),
            "values": self.values,
            "html": "\n".join(self.blocks),
            "simulated": self.simulated,
        }
