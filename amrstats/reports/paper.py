"""A table of text as journals set it, for Word, LaTeX and HTML: three rules, and notes below."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, LaTeX would read these as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "β": r"$\beta$",
}
_STYLE = (
    "border-collapse:collapse;border-top:2px solid;border-bottom:2px solid;"
    "font-variant-numeric:tabular-nums"
)


@dataclass(frozen=True)
class PaperTable:
    """The first column holds labels. Each of `groups` spans an equal part of the others."""

    groups: list[str]
    head: list[str]
    body: list[list[str]]
    foot: list[list[str]]
    notes: list[str]

    @property
    def span(self) -> int:
        return (len(self.head) - 1) // len(self.groups)

    def html(self) -> str:
        def cell(tag: str, text: str, first: bool, span: int = 1) -> str:
            style = f"padding:0.2em 0.7em;text-align:{'left' if first else 'center'}"
            return f'<{tag} colspan="{span}" style="{style}">{escape(text)}</{tag}>'

        def rows(tag: str, texts: list[list[str]]) -> str:
            cells = ("".join(cell(tag, x, not i) for i, x in enumerate(row)) for row in texts)
            return "".join(f"<tr>{row}</tr>\n" for row in cells)

        names = "".join(cell("th", name, False, self.span) for name in self.groups)
        head = f"<thead><tr><td></td>{names}</tr>\n{rows('th', [self.head])}</thead>"
        parts = (
            f'<tbody style="border-top:1px solid">{rows("td", part)}</tbody>'
            for part in (self.body, self.foot)
        )
        notes = (f'<p style="font-size:85%;margin:0.3em 0">{escape(x)}</p>\n' for x in self.notes)
        return f'<table style="{_STYLE}">{head}{"".join(parts)}</table>\n{"".join(notes)}'

    def latex(self) -> str:
        def text(plain: str) -> str:
            return _printable(plain).translate(str.maketrans(_LATEX))

        def rows(texts: list[list[str]]) -> list[str]:
            return [" & ".join(map(text, row)) + r" \\" for row in texts]

        names = [rf"\multicolumn{{{self.span}}}{{c}}{{{text(name)}}}" for name in self.groups]
        lines = [
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{l{'c' * (len(self.head) - 1)}}}",
            r"\toprule",
            " & ".join(["", *names]) + r" \\",
            *rows([self.head]),
            r"\midrule",
            *rows(self.body),
            r"\midrule",
            *rows(self.foot),
            r"\bottomrule",
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {text(note)}}}" for note in self.notes),
        ]
        return "\n".join(lines) + "\n"

    def write_word(self, path: Path) -> None:
        from docx import Document
        from docx.enum.section import WD_ORIENT
        from docx.enum.text import WD_ALIGN_PARAGRAPH
        from docx.oxml import parse_xml
        from docx.oxml.ns import nsdecls
        from docx.shared import Cm, Pt

        document = Document()
        document.core_properties.author = document.core_properties.comments = ""
        page, normal = document.sections[0], document.styles["Normal"]
        short, long = Cm(21), Cm(29.7)
        if len(self.groups) > 2:
            page.orientation, short, long = WD_ORIENT.LANDSCAPE, long, short
        page.page_width, page.page_height = short, long
        page.left_margin = page.right_margin = Cm(2)
        normal.font.name, normal.font.size = "Arial", Pt(9)
        normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(2)
        names = [text for name in self.groups for text in [name, *[""] * (self.span - 1)]]
        texts = [["", *names], self.head, *self.body, *self.foot]
        table = document.add_table(len(texts), len(self.head))
        table.autofit = False
        # Numbers get the centimetres that they need, and labels the rest, since they may wrap.
        needs = [0.9 + 0.16 * max(map(len, column)) for column in zip(*texts[1:], strict=True)]
        room = short.cm - 4
        needs[0] = min(needs[0], max(room - sum(needs[1:]), 4))
        widths = [Cm(need * min(room / sum(needs), 1)) for need in needs]
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        rules = {0: "top", 1: "bottom", len(self.body) + 1: "bottom", len(texts) - 1: "bottom"}
        for i, (row, line) in enumerate(zip(table.rows, texts, strict=True)):
            for j, (cell, text) in enumerate(zip(row.cells, line, strict=True)):
                cell.width, paragraph = widths[j], cell.paragraphs[0]
                paragraph.add_run(_printable(text)).bold = i < 2
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER if j else None
                if i in rules:  # python-docx has no call for a border
                    rule = f'<w:{rules[i]} w:val="single" w:sz="6"/>'
                    borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{rule}</w:tcBorders>")
                    paragraph.paragraph_format.element.getparent().get_or_add_tcPr().append(borders)
        for j in range(1, len(self.head), self.span):
            merged = table.cell(0, j).merge(table.cell(0, j + self.span - 1))
            merged.text = _printable(names[j - 1])
            merged.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
            merged.paragraphs[0].runs[0].bold = True
        for note in self.notes:
            document.add_paragraph().add_run(_printable(note)).font.size = Pt(8)
        document.save(str(path))


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]+", " ", text)
