"""What a pathogen and a drug measure, whichever publisher's labels they carry."""

import re
from functools import lru_cache
from typing import NamedTuple

from amrstats.readers.column_names import header_key
from amrstats.readers.counts.labels import meaning
from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name, antibiotic_order

MRSA = "Meticillin"
BLOOD = "blood"

_THIRD_GENERATION = "Third-generation cephalosporins"
# Publishers' names for a class or a test, as patterns of their letters.
_SYNONYMS = {
    _THIRD_GENERATION: r"cephalosporins?|3gcs?|(third|3rd)gen(eration)?cephalosporins?|"
    r"cephalosporins?(third|3rd)gen(eration)?|extendedspectrumcephalosporins?",
    "Gentamicin-high": r"highlevel(aminoglycosides?|gentamicin)|aminoglycosides?highlevel",
    "Aminopenicillins": r"extendedspectrumpenicillins",
    "Penicillins": r"betalactamasesensitivepenicillins",
    "Antistaphylococcal penicillins": r"betalactamaseresistantpenicillins|mrsa",
    "Newer tetracyclines": r"glycylcyclines?",
    "Trimethoprim with sulfonamide": r"sulfonamides(with|and)trimethoprim",
}
# Classes whose resistance rises and falls with another's, by one mechanism.
_KINDRED = {"Fourth-generation cephalosporins": _THIRD_GENERATION, "Quinolones": "Fluoroquinolones"}
_TESTS_FOR_MRSA = {"Meticillin", "Oxacillin", "Cefoxitin", "Antistaphylococcal penicillins"}
SPECIMENS = {
    BLOOD: r"bl|blood(stream|cultures?)?(infections?)?|bsi|invasive(isolates)?|blood(and|or)?csf",
    "urine": r"ur|urine|urinary(tract)?(infections?)?|uti",
}


class Indicator(NamedTuple):
    """Standard keys. A class is an indicator of its own, which shares `drug_class` with its drugs.

    A label that we do not know is its own key, and its own class.
    """

    pathogen: str
    antibiotic: str
    drug_class: str

    @property
    def is_known(self) -> bool:
        return self.drug_class in {MRSA, *_classes().values()} or self.antibiotic in _SYNONYMS


@lru_cache(maxsize=8192)
def indicator(pathogen: str, antibiotic: str) -> Indicator:
    """Return the keys that all labels of one indicator share.

    >>> indicator("S. aureus", "Oxacillin (MRSA)") == indicator("Staphylococcus aureus", "FOX")
    True
    >>> indicator("E. coli", "CRO").drug_class == indicator("E. coli", "Cephalosporins").antibiotic
    True
    """
    organism, drug = pathogen_key(pathogen), _drug_key(antibiotic)
    if organism == pathogen_key("Staphylococcus aureus") and drug in _TESTS_FOR_MRSA:
        return Indicator(organism, MRSA, MRSA)
    if organism == pathogen_key("Streptococcus pneumoniae") and drug == "Oxacillin":
        return Indicator(organism, drug, "Penicillins")  # it is the screen for penicillin
    drug_class = drug if drug in _classes().values() else antibiotic_class(drug) or drug
    return Indicator(organism, drug, _KINDRED.get(drug_class, drug_class))


@lru_cache(maxsize=2048)
def pathogen_key(label: str) -> str:
    key = meaning(label, "pathogen")
    # Surveillance of Acinetobacter is of the A. baumannii group, under either name.
    return "acinetobacterspp" if re.fullmatch(r"acinetobacterbaumannii.*", key) else key


def specimen_key(label: str) -> str:
    letters = header_key(label)
    found = (name for name, words in SPECIMENS.items() if re.fullmatch(words, letters))
    return next(found, meaning(label, "specimen"))


def _drug_key(label: str) -> str:
    letters = header_key(label)
    if name := _classes().get(letters):
        return name
    found = (name for name, words in _SYNONYMS.items() if re.fullmatch(words, letters))
    return (
        next(found, None)
        or antibiotic_name(label)
        or _classes().get(f"{letters}s")
        or meaning(label, "antibiotic")
    )


@lru_cache(maxsize=1)
def _classes() -> dict[str, str]:
    names = filter(None, map(antibiotic_class, antibiotic_order()))
    return {header_key(name): name for name in names}
