"""Users' labels as names of files, sheets and anchors."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from amrstats.checks import check_choice
from amrstats.storage import PathLike

# Windows refuses these, whatever the extension.
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def file_names(labels: Iterable[object]) -> list[str]:
    """Return a safe name for each label, without an extension, and no two alike.

    Examples
    --------
    >>> file_names(["E. coli / Pip-tazo", "../../x", "e coli, pip tazo"])
    ['e-coli-pip-tazo', 'x', 'e-coli-pip-tazo-2']
    """
    return distinct([_slug(str(label)) for label in labels], length=60)


def suffix_of(path: PathLike, choices: Collection[str]) -> str:
    """Return the suffix, in lower case, that says which kind of file to write."""
    suffix = Path(path).suffix.lower()
    check_choice("The file's suffix", suffix, choices)
    return suffix


def distinct(names: Iterable[str], *, length: int) -> list[str]:
    """Cut names to a length and number the repeats, ignoring case as Windows and Excel do."""
    taken: dict[str, str] = {}
    repeats: dict[str, int] = {}
    for name in names:
        candidate = stem = name[:length].rstrip("-' ")
        while candidate.casefold() in taken:
            repeats[stem] = repeats.get(stem, 1) + 1
            suffix = f"-{repeats[stem]}"
            candidate = stem[: length - len(suffix)] + suffix
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def alphabetical(label: str) -> str:
    """Return a label without case or accents, by which it sorts as in an index."""
    letters = unicodedata.normalize("NFKD", label.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in letters if not unicodedata.combining(c)))


def _slug(label: str) -> str:
    slug = "-".join(re.findall(r"[^\W_]+", alphabetical(label)))
    return f"{slug}-file" if _DEVICES.fullmatch(slug) else slug or "unnamed"
