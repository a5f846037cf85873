"""What a visitor can do about an error or a note, by its code."""

from amrstats.errors import Message

_AGAIN = "and upload it again."
REMEDIES = {
    "allow": "",
    "breakpoints": "Give your own limits under “Upload breakpoints”.",
    "calls": f"Write them as S, I or R in the file, {_AGAIN}",
    "codes": f"Write their full names in the file, {_AGAIN}",
    "column": f"Give the file a column headed {{role!r}}, {_AGAIN}",
    "country": "Write each country's name or ISO code in the file.",
    "counts": "If it is not, rename that column.",
    "date_order": "Choose the order under “Dates in an upload”, and upload the file again.",
    "denominator": f"Give the file a column headed 'tested', {_AGAIN}",
    "encoding": "Save it as CSV in UTF-8.",
    "guideline": "Choose one under “Guideline for MICs and zones”.",
    "intermediate": "Under EUCAST since 2019, choose above that I is susceptible.",
    "laboratories": "If they are from different laboratories, give each a column 'laboratory'.",
    "member": "Upload a file with just one of them.",
    "percent": "For percentages, write them with a % sign.",
    "r_inclusive": f"Head it 'R >=' (as in CLSI) or 'R >' (as in EUCAST), {_AGAIN}",
    "stratum": f"If they are different isolates, head that column 'site', {_AGAIN}",
}


def for_visitors(message: str) -> str:
    return Message.of(message).worded(REMEDIES)
