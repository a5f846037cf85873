"""A report as one HTML file that needs no network."""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from io import BytesIO
from textwrap import fill
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from amrstats.reports.names import file_names
from amrstats.reports.tables import table_context
from amrstats.storage import PathLike, atomic_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_HERE = "amrstats.reports"
_LARGEST_SVG = 300_000


@cache
def _templates(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_HERE)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _as_address(figure: "Figure") -> str:
    kind, image = "svg+xml", BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    if image.tell() > _LARGEST_SVG:
        kind, image = "png", BytesIO()
        figure.savefig(image, format="png")
    return f"data:image/{kind};base64,{b64encode(image.getvalue()).decode()}"


@dataclass
class Section:
    """A titled part of a report. Each method adds a block, escapes its text and returns self."""

    title: str
    blocks: list[Markup] = field(default_factory=list)

    def heading(self, text: str) -> Self:
        return self._add("<h3>{}</h3>", text)

    def paragraph(self, text: str) -> Self:
        return self._add("<p>{}</p>", text)

    def warning(self, text: str) -> Self:
        return self._add('<p class="warning" role="note">{}</p>', text)

    def bullets(self, items: Iterable[str]) -> Self:
        """Add a list, unless it is empty."""
        inner = Markup().join(Markup("<li>{}</li>").format(item) for item in items)
        return self._add("<ul>{}</ul>", inner) if inner else self

    def headlines(self, figures: Mapping[str, str | int]) -> Self:
        """Add large figures, as in `{"Isolates": 12345, "Of the world's people": "99%"}`."""
        inner = Markup().join(
            Markup("<div><dt>{}</dt><dd>{}</dd></div>").format(
                label, value if isinstance(value, str) else f"{value:,}"
            )
            for label, value in figures.items()
        )
        return self._add('<dl class="headlines">{}</dl>', inner)

    def figure(self, figure: "Figure", caption: str, save_as: PathLike | None = None) -> Self:
        """Add a matplotlib figure. The caption also stands for it with screen readers."""
        if save_as is not None:
            with atomic_path(save_as) as draft:
                figure.savefig(draft)
            figure.set_layout_engine("none")  # the page shows the layout that the file has
        return self._add(
            '<figure><img src="{0}" alt="{1}" width="{2}">'
            '<figcaption aria-hidden="true">{1}</figcaption></figure>',
            _as_address(figure),
            caption,
            round(figure.get_figwidth() * 110),
        )

    def panels(self, drawings: Mapping[str, Callable[["Axes"], None]], caption: str) -> Self:
        """Add small titled figures, which stand side by side or, on a phone, one under another."""
        from amrstats.plots.theme import themed

        images = Markup()
        for title, draw in drawings.items():
            with themed(3, 2.1) as figure:
                draw(axes := figure.subplots())
                axes.set_title("\n".join(fill(line, 40) for line in title.splitlines()), fontsize=9)
            images += Markup('<img src="{}" alt="{}">').format(_as_address(figure), title)
        return self._add(
            '<figure><div class="panels">{}</div><figcaption>{}</figcaption></figure>',
            images,
            caption,
        )

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        *,
        percent: Collection[object] = (),
        formats: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Self:
        """Add a table that sorts by any column; a long one has pages and a search box.

        Parameters
        ----------
        frame : pandas.DataFrame
            Its index is shown only if it has a name.
        caption : str, optional
        percent : collection of str, optional
            Columns of proportions, shown as percentages.
        formats : dict, optional
            A format for other columns of numbers, such as ".2f", ",.0f" or ".2g".
        labels : dict, optional
            Headings to show in place of the columns' names.
        """
        context = table_context(frame, percent, formats or {}, labels or {})
        return self.template(_HERE, "table.html", caption=caption, **context)

    def plain_table(self, frame: pd.DataFrame) -> Self:
        """Add a short table of text. A cell's second line is small, and `Trust` holds grades."""
        return self.template(_HERE, "plain_table.html", frame=frame)

    def template(self, package: str, name: str, /, **context: Any) -> Self:
        """Add the Jinja template `templates/<name>` of a package, rendered with autoescaping.

        Hand data to a script with `{{ data | tojson }}`, which is safe inside `<script>`.
        """
        self.blocks.append(Markup(_templates(package).get_template(name).render(context)))
        return self

    def _add(self, markup: str, *texts: object) -> Self:
        self.blocks.append(Markup(markup).format(*texts))
        return self


@dataclass
class Report:
    """A page of sections, under a title and a list of contents.

    Examples
    --------
    >>> report = Report("Resistance by ward", subtitle="2024", simulated=True)
    >>> wards = pd.DataFrame({"ward": ["<ICU>"], "estimate": [0.25]})
    >>> _ = report.section("Results").table(wards, percent=["estimate"])
    >>> "&lt;ICU&gt;" in report.html() and "25.0%" in report.html()
    True
    """

    title: str
    subtitle: str = ""
    simulated: bool = False
    kind: str = ""
    """A class for the style sheet: a "brief" prints each section on one page."""
    sections: list[Section] = field(default_factory=list)

    def section(self, title: str) -> Section:
        """Start a section, and return it to be filled."""
        self.sections.append(Section(title))
        return self.sections[-1]

    def notes(self, notes: Iterable[str]) -> Self:
        """Add a section that lists each note once, if there are any."""
        if distinct := list(dict.fromkeys(notes)):
            self.section("Notes").bullets(distinct)
        return self

    def html(self) -> str:
        anchors = file_names(section.title for section in self.sections)
        page = _templates(_HERE).get_template("page.html")
        return page.render(
            report=self,
            sections=list(zip(anchors, self.sections, strict=True)),
            version=version("amrstats"),
        )

    def write(self, path: PathLike) -> None:
        """Write the page. An earlier file stays whole until the new one is complete."""
        with atomic_path(path) as draft:
            draft.write_text(self.html(), encoding="utf-8")
