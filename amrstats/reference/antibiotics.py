"""Drugs: one name for each, its WHONET code and its class."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache, lru_cache

from amrstats.reference.vocabulary import items, packaged_rows
from amrstats.tables.labels import unaccented

# Accepted spellings of one substance, which hold in any combination.
_SPELLINGS = {"ceph": "cef", "sulph": "sulf", "amoxycillin": "amoxicillin", "k clav": "clav"}
_SHORT_FORMS = {
    form: whole
    for whole, forms in {
        "clavulanic": "clavulanate clavulanato clav clavulanique clavulansaure clavulaanzuur",
        "sulfamethoxazole": "sulfa sulfam sulfamet sulfameth smx smz",
        "trimethoprim": "trimeth trimet trim tmp",
        "tazobactam": "tazo taz",
        "avibactam": "avi",
        "piperacillin": "pip",
        "ticarcillin": "ticar",
        "amoxicillin": "amox amoxi",
        "gentamicin": "gent genta",
        "synergy": "syn sinergia synergie",
        "nalidixic": "nalidixique nalidixinsaure",
        "fusidic": "fusidique fusidinsaure fusidinezuur",
        "": "acid acide acido asit ac and with de kislota",
    }.items()
    for form in forms.split()
}
# How other languages respell an international name: ampicilline, Cefuroxim, siprofloksasin.
_RESPELLINGS = {"ll": "l", "th": "t", "y": "i", "ph": "f", "mf": "nf", "ks": "x", "w": "v"}
_RESPELLINGS |= {"estrep": "strep", "ch": "c", "k": "c", "s": "c", "z": "c"}
_CYRILLIC = str.maketrans("абвгдезиіклмнопрстуфхцэ", "abvgdeziiklmnoprstufhce")
_LONGEST_CODE = 6
# These leave the drug and its limits as they are. "Oral" and "meningitis" do not.
_PLAIN_USE = re.compile(
    r"(?i)[ -]*(\((f|iv|i\.v\.|other|parenteral|systemic|non-? ?meningitis)\)"
    r"|(w/|\+|with) ?g6p|(?<=\w{6} )(iv|i\.v\.))$"
)
# A drug's call for one use, by limits of its own, and the site that those limits are for.
_USES = {"urine": "uti", "urinary": "uti"} | {
    site: site for site in ("meningitis", "endocarditis", "pneumonia", "uti", "oral")
}
_FOR_ONE_USE = re.compile(rf"(?i)(.+?)[ _(-]+(?:uncomplicated )?({'|'.join(_USES)})\)?")
_WITH_CODE = (
    re.compile(r"(?P<name>[^()]+?) ?\((?P<code>[^()]+)\)"),
    re.compile(r"(?P<code>[^()]+?) ?\((?P<name>[^()]+)\)"),
    re.compile(r"(?P<code>[\w/]+)[ :-]+(?P<name>.+)"),
    re.compile(r"(?P<name>.+?)[ :-]+(?P<code>[\w/]+)"),
)
# A laboratory's own code beside a full name, unless it marks another test, route or partner.
_LOCAL_CODE = re.compile(
    r"(?!H[LCN]|(PO|ORAL|UTI|CSF|NON?|PRE|EDTA|CA|CV|CLAV?|[PD][BP]A|TAZO?|REL|VAB)$)"
    r"[A-Z][A-Z/]{0,3}[0-9]{0,3}"
)
_PARTNERS = ("Sulbactam", "Sulfamethoxazole")


def _key(text: str) -> str:
    text = unaccented(text).translate(_CYRILLIC)
    for variant, usual in _SPELLINGS.items():
        text = text.replace(variant, usual)
    text = re.sub(r"\ba\.? (?=clav|nalid|fusid)", "", text)
    return "".join(_stem(_SHORT_FORMS.get(word, word)) for word in re.findall(r"[^\W_]+", text))


def _stem(word: str) -> str:
    if len(word) <= _LONGEST_CODE:
        return word
    for variant, usual in _RESPELLINGS.items():
        word = word.replace(variant, usual)
    return re.sub(r"[aeo]$", "", word)


@cache
def _rows() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in packaged_rows("antibiotics.csv")}


@cache
def _index() -> dict[str, str]:
    return {
        _key(written): name
        for name, row in _rows().items()
        for spelling in filter(None, [name, row["code"], *items(row["aliases"])])
        for written in (spelling, re.sub(r"\W", "", spelling))
    }


@lru_cache(maxsize=4096)
def antibiotic_name(text: str) -> str | None:
    """Return our name for a drug's name, code or abbreviation, or None if it is unknown.

    >>> antibiotic_name("cephalexin"), antibiotic_name("PIPERACILLIN/TAZO")
    ('Cefalexin', 'Piperacillin/tazobactam')
    >>> antibiotic_name("cefalotine x") is None
    True
    """
    text = _PLAIN_USE.sub("", unicodedata.normalize("NFKC", text[:200]).strip())
    if name := _index().get(_key(text)):
        return name
    # "Ciprofloxacin (CIP)" or "CN - Gentamicin": a name with a code that is no other drug's.
    for both in filter(None, (pattern.fullmatch(text) for pattern in _WITH_CODE)):
        name, coded = (_index().get(_key(both[part])) for part in ("name", "code"))
        spelt_out = len(both["name"]) > _LONGEST_CODE and name not in _PARTNERS
        set_off = "(" in text or (text.startswith(both["code"]) and re.search("[:-]", text))
        local = not coded and spelt_out and set_off and _LOCAL_CODE.fullmatch(both["code"])
        if name and (name == coded or local):
            return name
    return None


def drug_and_use(text: str) -> tuple[str, str | None]:
    """Part a label such as "CRO (meningitis)" into the drug and the site. Others stay whole."""
    parts = _FOR_ONE_USE.fullmatch(text[:200].strip())
    drug = antibiotic_name(parts[1]) if parts and not antibiotic_name(text) else None
    return (drug, _USES[parts[2].lower()]) if parts and drug else (text, None)


def antibiotic_label(text: str) -> str | None:
    """Do as `antibiotic_name`, but also know a drug's result for one use, which stays apart.

    Pooled with the drug's other results, a call for meningitis would pass for resistance.

    >>> antibiotic_label("CRO - Meningitis"), antibiotic_label("CRO (non-meningitis)")
    ('Ceftriaxone (meningitis)', 'Ceftriaxone')
    """
    drug, site = drug_and_use(text)
    return f"{drug} ({site.replace('uti', 'UTI')})" if site else antibiotic_name(text)


def antibiotic_class(name: str) -> str | None:
    """Return the class of a drug, such as "Carbapenems", or None if the drug is unknown."""
    known = antibiotic_name(name)
    return _rows()[known]["class"] if known else None


def class_members(drug_class: str) -> list[str]:
    """Return the drugs of a class."""
    return [name for name, row in _rows().items() if row["class"] == drug_class]


def antibiotic_order() -> list[str]:
    """Return every drug, class by class, in the order of a printed antibiogram."""
    return list(_rows())


def similar_antibiotic(text: str) -> str:
    """Return the closest name, to be suggested and never taken; "" if none is close."""
    names = {_key(name): name for name in _rows()}
    close = get_close_matches(_key(text[:60]), names, n=1, cutoff=0.7)
    return names[close[0]] if close else ""
