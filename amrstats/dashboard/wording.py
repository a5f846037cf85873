"""The library's messages, with their advice for Python turned into what a visitor can do."""

import re

_AGAIN = "and upload it again."
# A sentence that holds one of these gives way to the advice beside it.
_ADVICE = {
    r"^Rename the right one": f"Add or rename columns in the file, {_AGAIN}",
    r"^Or name its encoding": "",
    r"^Give one of these as the file's name": "Upload a file with just one of them.",
    r"columns=\{'percent'": "For percentages, write them with a % sign.",
    r"columns=\{'sir'": f"Head the results 'sir', 'mic' or 'zone' in the file, {_AGAIN}",
    r"columns=\{'(\w+)'": rf"Give the file a column headed '\1', {_AGAIN}",
    r"\bdayfirst=\w+ or": "Choose the order under “Dates in an upload”, and upload the file again.",
    r"\bcodes=\{": f"Write their full names in the file, {_AGAIN}",
    r"\br_inclusive=": f"Head it 'R >=' (as in CLSI) or 'R >' (as in EUCAST), {_AGAIN}",
    r"\bread_counts\(": "If it is not, rename that column.",
    r"\bread_breakpoints\(path": "Choose one under “Guideline for MICs and zones”.",
    r"\bread_breakpoints\(\)": "Give your own limits under “Upload breakpoints”.",
    r"\bintermediate='": "Under EUCAST since 2019 it is: choose that above.",
    r"\binterpret_(isolates|mic)\b": "The Interpret page says why MICs or zones have no call.",
    r"\bGive country=": "Write each country's name or ISO code in the file.",
    r"\bkeep_default_na=": "Write Namibia in full.",
    r"\bgroups=": f"Take that column out of the file, {_AGAIN}",
    r"\bits encoding after the path": "",
    r"\b(allow|trials)=": "",
}
_SENTENCE = re.compile(r"\S.*?(?:[.?](?= [A-Z])|$)", re.MULTILINE)
_ORDERS = {"dayfirst=True": "“Day first”", "dayfirst=False": "“Month first”"}


def for_visitors(message: str) -> str:
    """Reword a message or a note.

    >>> for_visitors("It has no years. Name them with columns={'year': ...}. Or leave it.")
    "It has no years. Give the file a column headed 'year', and upload it again. Or leave it."
    """
    return _SENTENCE.sub(lambda found: _reworded(found[0]), message).strip()


def _reworded(sentence: str) -> str:
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, sentence):
            return found.expand(advice)
    for argument, choice in _ORDERS.items():
        sentence = sentence.replace(argument, choice)
    return sentence
