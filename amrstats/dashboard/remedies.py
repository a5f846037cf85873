"""What a visitor can do about an error or a note, by its code."""

from amrstats.errors import Message

_FORM = "in the file's form at the top of the page"
REMEDIES = {
    "allow": "",
    "breakpoints": "Give your own limits under “Upload breakpoints”.",
    "calls": f"Say which of S, I and R each stands for, {_FORM}.",
    "codes": f"Give their full names {_FORM}.",
    "column": f"Mark the column of {{role}} {_FORM}.",
    "country": "Write each country's name or ISO code in the file.",
    "counts": f"Say that it holds surveillance counts, {_FORM}.",
    "covariates": "",
    "datasets": f"Name each file's dataset {_FORM}.",
    "date_order": f"Choose the order {_FORM}.",
    "denominator": f"Mark the column of isolates tested {_FORM}, or add one to the file.",
    "encoding": "Save it as CSV in UTF-8.",
    "guideline": "Choose one under “Guideline for MICs and zones”.",
    "inferred": "",
    "intermediate": "Under EUCAST since 2019, choose above that I is susceptible.",
    "laboratories": f"If they are from different laboratories, name each {_FORM}.",
    "member": "Upload a file with just one of them.",
    "method": "",
    "negatives": "Export the negative cultures too.",
    "organism_given": f"Empty the organism {_FORM}.",
    "percent": f"For percentages, write them with a % sign, or mark the column {_FORM}.",
    "r_inclusive": "Head it 'R >=' (as in CLSI) or 'R >' (as in EUCAST), and upload it again.",
    "shared_numbers": "",
    "stay_column": "Head the right column {role!r}, and upload the file again.",
    "stays": "Give them under “Upload admissions”.",
    "stratum": f"If they are different isolates, mark it as groups to be summed, {_FORM}.",
}


def for_visitors(message: str) -> str:
    return Message.of(message).worded(REMEDIES)
