"""Sites of infection: what a breakpoint's wording allows, and what a specimen implies."""

import re
from functools import lru_cache

SITES = ("uti", "meningitis", "endocarditis", "pneumonia", "skin", "systemic", "oral")

_WORDS = {
    "uti": r"\buti\b|urin",
    "meningitis": r"mening",
    "endocarditis": r"endocard",
    "pneumonia": r"pneumonia",
    "skin": r"skin",
}
_EXCEPT = re.compile(r"(?:other than|non-?) ?((?:\w+ and )?\w+)")
_SPECIMENS = {
    "uti": r"(?<!d)urin|\borina|\b(msu|csu)\b|^(u|ur|uc|cv|ub)$",
    "meningitis": r"\b(csf|lcr|lcs)\b|spinal|liquor|c[eé]phalo|cefalorra|^sf$",
    "systemic": r"blood",
    "pneumonia": r"sputum|respirat|bronch|trache|\bbal\b|^(sp|br|lu)$",
    "skin": r"wound|skin|\bpus\b|abscess|^wd$",
}
_UNSTATED = ("", "unknown", "other", "others", "unspecified", "none given", "un", "ot")
NOT_VALID = 9


@lru_cache(maxsize=1024)
def fit(wording: str, site: str | None) -> int:
    """Rank a row's wording for a site. 0 is made for it; 1 and 2 hold there too.

    3 is for oral use, the last resort. 4 to 6 are for another use, and serve only
    when there is nothing else. `NOT_VALID` never does.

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
    if re.search(r"screen|prophyla", text):
        return 6
    if re.search(r"combination|inhal|(?<!extra)intestinal", text):
        return 6 if site is None or site in named else NOT_VALID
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
    """Return the site that a specimen's name or WHONET code implies; None if it names none.

    Whatever is not known to be urine is kept from the limits for urinary infection.

    >>> [specimen_site(name) for name in ("Mittelstrahlurin", "LCR", "bile", "unknown")]
    ['uti', 'meningitis', 'systemic', None]
    """
    text = specimen.strip().casefold()
    if text in _UNSTATED:
        return None
    return next((site for site, words in _SPECIMENS.items() if re.search(words, text)), "systemic")
