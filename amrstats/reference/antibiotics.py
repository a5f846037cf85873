"""Drugs: one name for each, its WHONET code and its class."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache, lru_cache

from amrstats.reference.vocabulary import items, packaged_rows

# Accepted spellings of one substance, which hold in any combination.
_SPELLINGS = {"ceph": "cef", "sulph": "sulf", "amoxycillin": "amoxicillin", "k clav": "clav"}
_SHORT_FORMS = {
    **dict.fromkeys(("clavulanate", "clavulanic", "clav"), "clavulanic"),
    **dict.fromkeys(("clavulanique", "clavulansaure", "clavulaanzuur"), "clavulanic"),
    **dict.fromkeys(("sulfa", "sulfameth"), "sulfamethoxazole"),
    **dict.fromkeys(("tazo", "taz"), "tazobactam"),
    "pip": "piperacillin",
    "amox": "amoxicillin",
    "trimeth": "trimethoprim",
    **dict.fromkeys(("acid", "acide", "acido", "and", "with"), ""),
}
# How Europe's languages respell an international name: ampicilline, ampicilina, Cefuroxim.
_RESPELLINGS = {"ll": "l", "th": "t", "y": "i"}
_LONGEST_CODE = 6


def _key(text: str) -> str:
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    for variant, usual in _SPELLINGS.items():
        text = text.replace(variant, usual)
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
    if name := _index().get(_key(text)):
        return name
    # "Ciprofloxacin (CIP)" or "CIP-Ciprofloxacin": a name with its own code.
    text = unicodedata.normalize("NFKC", text)
    both = re.fullmatch(r"([^()]+)\(([^()]+)\)\s*", text) or re.fullmatch(r"(\w+)[ -]+(.+)", text)
    names = {_index().get(_key(part)) for part in both.groups()} if both else set()
    return names.pop() if len(names) == 1 else None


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
