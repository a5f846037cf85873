"""Sites of infection: what a breakpoint's wording allows, and what a specimen implies."""

import re

SITES = ("uti", "meningitis", "endocarditis", "pneumonia", "skin", "systemic", "oral")

_WORDS = {
    "uti": r"\buti\b|urin",
    "meningitis": r"mening",
    "endocarditis": r"endocard",
    "pneumonia": r"pneumonia",
    "skin": r"skin",
}
_EXCEPT = re.compile(r"(?:other than|non-?) ?((?:\w+ and )?\w+)")
_SPECIAL_USE = re.compile(r"screen|prophyla|combination|inhal|(?<!extra)intestinal")
NOT_VALID = 9


def fit(wording: str, site: str | None) -> int:
    """Rank a row's wording for a site. 0 is made for it; 1 and 2 hold there too.

    3 is for oral use, the last resort. 4 to 6 are for another use, and serve only when no site is given. `NOT_VALID` never does.

    >>> fit("meningitis", "meningitis"), fit("non-meningitis", "uti"), fit("UTI only", "systemic")
    (0, 1, 9)
    """
    text = wording.casefold()
    if "all indications" in text:
        text = ""
    barred = " ".join(_EXCEPT.findall(text))
    text = _EXCEPT.sub("", text)
    named = {name for name, word in _WORDS.items() if re.search(word, text)}
    oral = "oral" in text and not re.search(r"\biv\b|intravenous|parenteral", text)
    if site in _WORDS and re.search(_WORDS[site], barred):
        return NOT_VALID
    if _SPECIAL_USE.search(text):
        return 3 if "combination" in text and site in named else 6 if site is None else NOT_VALID
    # "Originating from the urinary tract" covers sepsis from it, which blood cultures may be.
    complicated = "originating" in text
    if site in named:
        return 1 if complicated and oral else 0
    if named:
        if site is None:
            return 4 if complicated or named == {"skin"} else 5
        return 4 if complicated and site == "systemic" else NOT_VALID
    if site == "oral":
        return 0 if oral else 2
    if oral:
        return NOT_VALID if site in ("meningitis", "endocarditis") else 3
    return 1


def specimen_site(specimen: str) -> str | None:
    """Return the site that a specimen's name or WHONET code implies, or None if none is clear."""
    text = specimen.strip().casefold()
    if re.search(r"urin|\b(msu|csu)\b|^(ur|uc|cv|ub)$", text):
        return "uti"
    if re.search(r"\bcsf\b|spinal|liquor|^sf$", text):
        return "meningitis"
    return "systemic" if re.search(r"blood|^bl$", text) else None
