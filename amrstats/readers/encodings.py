"""The encoding of a text file: as the user names it, or else as chardet finds it."""

import codecs
import re

from amrstats.errors import InputError

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets and laboratory systems write.
_CODE_PAGES = ["mac-roman", "cp850", "cp874", "cp932", "cp949", "gb18030", "big5"]
_CODE_PAGES += [f"cp{number}" for number in range(1250, 1258)]
# chardet names Mac Roman with next to no confidence where nothing fits.
_LEAST_CONFIDENCE = 0.005
_MOST_LINES = 500


def named_encoding(file: str, name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise InputError(
            f"{file} is text, with no sheets, and {name!r} is no encoding such as cp1251. Leave "
            f"out '::{name}'."
        ) from None


def find_encoding(file: str, sample: bytes) -> tuple[str, list[str]]:
    """Return the encoding and notes on it. Beyond Western Europe, the guess is only suggested."""
    if sample.isascii():
        return "utf-8", []
    import chardet

    # Among a table's codes and numbers its few words would be lost.
    lines = [line for line in sample.splitlines() if not line.isascii()][:_MOST_LINES]
    cells = dict.fromkeys(re.split(rb'[,;|"\t]', b",".join(lines)))
    words = b" ".join(cell for cell in cells if not cell.isascii())
    found = chardet.detect(words, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)
    guess = codecs.lookup(found["encoding"] or "cp1252").name
    if guess in _UNICODE:
        return guess.removesuffix("-sig"), []
    text = words.decode(guess, "replace")
    if text == words.decode("cp1252", "replace"):
        guess = "cp1252"
    elif guess != "mac-roman" or found["confidence"] < _LEAST_CONFIDENCE:
        raise InputError(
            f"{file} is not UTF-8, and does not say how its letters are encoded. Save it as CSV in "
            f"UTF-8. Or name its encoding after the path: {file}::{guess} gives {text[:40]!r}, and "
            "others are cp1252 (Western Europe), cp1250 (Central Europe), cp1251 (Cyrillic), cp932 "
            "(Japan) and gbk (China)."
        )
    # Letters and not words, since notes reach reports and a word may be a patient's name.
    letters = "".join(sorted(letter for letter in set(text) if not letter.isascii()))
    return guess, [f"{file} is not UTF-8. It was read as {guess}, with the letters {letters[:20]}."]
