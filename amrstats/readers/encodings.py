"""The encoding of a text file: as the user names it, or else Unicode or Western European."""

import codecs
import re

from charset_normalizer import from_bytes

from amrstats.errors import InputError

# In order of preference. A few accented letters are too little to choose among all code pages.
_UNICODE, _WESTERN = ["utf_8", "utf_16", "utf_32"], ["cp1252", "mac_roman"]
_PLAIN = "\x00-\x7f\xa0\xad‘’´“”«»–—…·°±×µ€©®²ºª"
_GARBLED = re.compile(
    f"[^{_PLAIN}]{{3}}"  # another script, as a string of accents
    f"|[A-Za-z][^{_PLAIN}À-ÿœŒšž][a-z]|[£¥][^\\W\\d]"  # a symbol for a letter
    "|[ÂÃ√¬][^\x00-\x7f]"  # UTF-8 pasted in
)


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
    """Return the encoding, and notes on it."""
    choices = _UNICODE + _WESTERN
    matches = from_bytes(sample, cp_isolation=choices, threshold=10, preemptive_behaviour=False)
    for match in sorted(matches, key=lambda match: choices.index(match.encoding)):
        if match.encoding in _UNICODE:
            return match.encoding, []
        letters = re.findall("[^\0-\x7f]", text := str(match))
        if 10 * len(_GARBLED.findall(text)) <= len(letters):
            # Letters and not words, since notes reach reports and a word may be a patient's name.
            shown = "".join(sorted(set(letters))[:20])
            return match.encoding, [
                f"{file} is not UTF-8. It was read as {match.encoding}, with the letters {shown}. "
                "If they are wrong, save it as CSV in UTF-8."
            ]
    raise InputError(
        f"{file} is not UTF-8, and does not say how its letters are encoded. Save it as CSV in "
        f"UTF-8. Or name its encoding after the path, as in {file}::cp1251 (Cyrillic), cp1250 "
        "(Central Europe), cp1252 (Western Europe), cp932 (Japan) or gbk (China)."
    )
