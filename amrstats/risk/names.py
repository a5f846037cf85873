"""What a column's name says about it."""

import re
from functools import lru_cache
from typing import NamedTuple

from amrstats.reference.antibiotics import antibiotic_name

# Words for a susceptibility test's result, with WHONET's suffixes (NM, NE, ND10).
_TEST = re.compile(
    r"mics?|cmi|mhk|zones?|dis[ck]|diameter|inhibition|inhibitory|etest|dilution|sir|rsi|ris|sr|rs"
    r"|ast|interp\w*|phenotype|pheno|susceptib\w*|nonsusceptib\w*|call|[nef][dme]\d*"
)
_FILLER = re.compile(
    r"log\d*|ln|\d+|mm|mg|ug|ml|l|r|s|i|n|ns|is|res|resistant|resistance|sensitive|sensitivity|non"
    r"|results?|value|raw|text|num|numeric|sign|comparison|category|class|status|flag|binary|bin"
    r"|label|outcome|target|final|lab|test|eucast|clsi|measurement|measured|minimum|concentration"
    r"|size|scaled|z|copy|x|y|code|coded|vitek|phoenix|broth|agar|diffusion|to"
)
_EARLIER = re.compile(
    r"prior|prev|previous|previously|past|last|history|hist|earlier|before|lag\d*|pressure"
    r"|exposure|exposed|\d+d|days?"
)
_GENETIC = re.compile(
    r"^[ACGTN]{9}|(?<![A-Za-z])(?:[a-z]{3}[A-Z](?![a-z])|[A-Z]\d{2,4}[A-Z*](?![a-z]))"
    r"|(?i:(?<![a-z])(?:gyr[ab]|par[ce]|mec[ac]|van[ab]|pena|pon[a]|por[ab]|mtr|rpo[bc]|katg|inha"
    r"|bla(?![cdn])|ctx.?m|kpc|ndm|oxa(?!c)|vim|shv|tem(?![a-z])|mcr|qnr|erm|aac|dfr|sul\d|23s|16s"
    r"|qrdr|snp|unitig|k.?mer|gene(?!r)|geno|allele|mutat|mut(?![a-z])|variant|lineage|clade|clon"
    r"|mlst|mast|st(?![a-z])|sequence.?type|sero|plasmid|esbl|carbapenemase|(beta.?)?lactamase))"
)
_PERSON = r"(patient|pat|pt|subject|person|participant|individual)"
_SAMPLE = r"(isolate|sample|specimen|strain|episode|encounter|visit|admission|hadm|case|record|lab)"
_NUMBER = r"(id|identifier|no|nr|num|number|code|key|name|ref)"
_UNIT = re.compile(
    rf"(anon|study)?({_PERSON}{_NUMBER}?|{_NUMBER}{_PERSON}|{_SAMPLE}(id|identifier)|isolate"
    r"|mrn|pid|hn|nhs(no|number)|hospital(no|number)|medicalrecord(no|number))"
)
_IDENTIFIER = re.compile(
    rf"{_SAMPLE}{_NUMBER}?|\w*(accession|barcode|biosample|uuid|guid)\w*|index|row{_NUMBER}?"
    r"|unnamed\d+"
)


class Name(NamedTuple):
    drug: str | None
    stem: tuple[str, ...]  # the words that are neither the drug nor about a test
    test: bool  # it names a test's result, such as an MIC
    earlier: bool


def words_of(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=MIC)(?=[a-z]{3})", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


@lru_cache(maxsize=1024)
def read_name(name: object) -> Name:
    """Take a name apart.

    >>> read_name("log2_cip_mic")
    Name(drug='Ciprofloxacin', stem=(), test=True, earlier=False)
    """
    words = [part for word in words_of(name)[:12] for part in _unglued(word)]
    earlier = any(map(_EARLIER.fullmatch, words))
    test = any(map(_TEST.fullmatch, words))
    rest = [word for word in words if not (_TEST.fullmatch(word) or _FILLER.fullmatch(word))]
    for size in (3, 2, 1):
        for start in range(len(rest) - size + 1):
            text = " ".join(rest[start : start + size])
            if len(text) > 2 and (drug := antibiotic_name(text)):
                return Name(drug, (*rest[:start], *rest[start + size :]), test, earlier)
    return Name(None, tuple(rest), test, earlier)


def _unglued(word: str) -> list[str]:
    """Part `cipmic` or `zonecip`."""
    match = re.fullmatch(r"(?:log\d*)?(mic|zone)?(.*?)(mic|zone|sir)?", word)
    if match and (match[1] or match[3]) and (not match[2] or antibiotic_name(match[2])):
        return [part for part in match.groups() if part]
    return [word]


def is_genetic(name: object) -> bool:
    """Is this a gene, mutation, sequence or lineage?"""
    return _GENETIC.search(str(name)) is not None


def is_unit(name: object) -> bool:
    """Does this name the patient, or the isolate, that several rows may share?"""
    return _UNIT.fullmatch("".join(words_of(name))) is not None


def is_identifier(name: object) -> bool:
    words = words_of(name)
    named = "id" in words[:1] + words[-1:] or "identifier" in words
    return named or is_unit(name) or _IDENTIFIER.fullmatch("".join(words)) is not None
