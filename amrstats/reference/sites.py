"""Sites of infection: what a breakpoint's wording allows, and what a specimen implies."""

import re
from functools import cache, lru_cache

from amrstats.reference.antibiotics import drug_and_use
from amrstats.reference.rules import Scope, drugs_of
from amrstats.reference.vocabulary import items, packaged_rows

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
    "meningitis": r"\b(csf|lcr|lcs)\b|spinal(?! (abs|tis|bone))|liquor|c[eé]phalo|cefalorra",
    # "Bloody stool" and "fluid in a blood culture bottle" are not blood.
    "systemic": r"^(?!.*\bin (a )?blood).*"
    r"(blood(?!y|.?(stain|ting))|\bsang(re|ue)?\b|blut(?!ig)|bloed|ha?emocul)",
    "uti": r"(?<!d)urin|\borina|\bharn\b|\b(msu|csu|ecbu|urocultivo|urocultura)\b|^u$",
    "pneumonia": r"sputum|respirat|bronch|trache|\bbal\b|^lung$",
    "skin": r"wound|skin|\bpus\b|abscess",
}
# "Non-urine" and "all but blood or CSF" say only what a specimen is not.
_DENIED = re.compile(
    r"\b(?:non|not|no|nicht|kein|niet|sin|sans|hors|except|excl\w*|other than|without|but)"
    r"(?:[ ._-]+|(?=urin|blood|csf))[^,;()]*"
)
_UNSTATED = ("", "unknown", "other", "others", "unspecified", "none given")
_CONTROL = re.compile(r"quality (control|assurance)|\b(qc|eqa|atcc|proficiency)\b")
_SCREENING = re.compile(r"\bscreen|surveillance|d[eé]pistage|coloni[sz]ation|carriage")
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


@cache
def _words() -> dict[str, str]:
    rows = packaged_rows("specimens.csv")
    return {code: row["name"] for row in rows for code in items(row["codes"])}


def specimen_name(specimen: str) -> str:
    """Return a WHONET code in words, and any other text as it is.

    >>> specimen_name("bl"), specimen_name("Sang")
    ('Blood', 'Sang')
    """
    return _words().get(specimen.strip().casefold(), specimen)


def specimen_names(specimens: list) -> list:
    """Put a file's specimens in words, if most are WHONET's codes and so not local ones.

    >>> specimen_names(["bl", "ur", "zz"]), specimen_names(["IN", "Blood", "Urine"])
    (['Blood', 'Urine', 'zz'], ['IN', 'Blood', 'Urine'])
    """
    words = [specimen_name(x) if isinstance(x, str) else x for x in specimens]
    coded = sum(word != text for word, text in zip(words, specimens, strict=True))
    return words if 2 * coded > len(words) else specimens


def _affirmed(specimen: str) -> str:
    return _DENIED.sub("?", specimen_name(specimen).strip().casefold())


def specimen_site(specimen: str) -> str | None:
    """Return the site that a specimen's name or WHONET code implies; None if it names none.

    Whatever is not known to be urine is kept from the limits for urinary infection.

    >>> [specimen_site(name) for name in ("Mittelstrahlurin", "LCR", "Non-urine", "unknown")]
    ['uti', 'meningitis', 'systemic', None]
    """
    text = _affirmed(specimen)
    if text in _UNSTATED:
        return None
    return _named_site(text) or "systemic"


def is_blood(specimen: str) -> bool:
    """Tell whether a specimen's name or WHONET code says that it is blood."""
    return _named_site(_affirmed(specimen)) == "systemic"


def _named_site(text: str) -> str | None:
    return next((site for site, words in _SPECIMENS.items() if re.search(words, text)), None)


def _reason(organism: str, drug: str, site: str | None) -> str:
    drug, use = drug_and_use(drug)
    if use == "uti" and site not in (None, "uti", "all"):
        return "for urinary infection only"
    for row in packaged_rows("unsuitable.csv"):
        concerned = site in items(row["sites"]) and drug in drugs_of(row["antibiotics"])
        if concerned and (not row["organism"] or Scope.of(row["organism"]).holds(organism)):
            return row["reason"]
    return ""


@lru_cache(maxsize=4096)
def unsuitable(organism: str, drug: str, specimen: str) -> str:
    """Say why an active drug cannot treat the infection that a specimen shows, or return "".

    A specimen that is not understood bars nothing.

    >>> [unsuitable("E. coli", "Nitrofurantoin", name) for name in ("blood", "urine", "U01")]
    ['for urinary infection only', '', '']
    >>> [unsuitable("E. coli", "Cefuroxime (UTI)", name) for name in ("blood", "urine")]
    ['for urinary infection only', '']
    """
    return _reason(organism, drug, _named_site(_affirmed(specimen)))


def is_no_treatment(organism: str, drug: str) -> str:
    """Say why a drug is tested though it is never given, as cefoxitin is; or return ""."""
    return _reason(organism, drug, "all")


def is_control(specimen: str) -> bool:
    """Tell whether a specimen, or the reason for it, is the laboratory's quality control."""
    return bool(_CONTROL.search(_affirmed(specimen)))


def is_screening(specimen: str) -> bool:
    """Tell whether a specimen was taken to look for carriage, and not for a diagnosis."""
    return bool(_SCREENING.search(_affirmed(specimen)))
