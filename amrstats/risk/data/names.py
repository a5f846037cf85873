"""What a column's name says about it."""

import re
from functools import lru_cache
from typing import NamedTuple

from amrstats.readers.column_names import header_key
from amrstats.reference.antibiotics import antibiotic_name

_TEST = re.compile(
    r"mics?|cmi|mhk|zones?|inhibition|inhibitory|etest|sir|rsi|interp(retation|reted)?"
    r"|(non)?susceptib\w*"
)
# These name a test only beside a drug: AST is also a liver enzyme. NM and ND10 are WHONET's.
_TEST_OF_DRUG = re.compile(
    r"dis[ck]|diameter|dilution|ris|sr|rs|ast|pheno(type)?|call|n?wt|[ne][dme]\d*"
)
_OUTCOME = re.compile(
    r"res|resist\w*|sensitiv\w*|result|outcome|label|target|measurement|pheno(type)?|call"
)
_FILLER = re.compile(
    r"log\d*|ln|\d+|mm|mg|ug|ml|l|r|s|i|n|ns|is|res|resistant|resistance|sensitive|sensitivity|non"
    r"|results?|value|raw|text|num|numeric|sign|comparison|category|class|status|flag|binary|bin"
    r"|label|outcome|target|final|lab|test|eucast|clsi|measurement|measured|minimum|concentration"
    r"|size|scaled|z|copy|x|y|code|coded|vitek|phoenix|broth|agar|diffusion|to"
)
_EARLIER = re.compile(
    r"prior|prev|previous|previously|past|last|history|hist|earlier|before|lag\d*|pressure"
    r"|exposure|exposed|\d+d|days?|predicted|prediction"
)
_SEQUENCE = re.compile(r"[ACGTN,]{9,}")
_GENETIC = re.compile(
    r"^[ACGTN]{9}|(?<![A-Za-z])(?:[a-z]{3}[A-Z](?![a-z])|[A-Z]\d{2,4}[A-Z*](?![a-z]))"
    r"|(?i:(?<![a-z])(?:gyr[ab]|par[ce]|mec[ac]|van[ab]|pena|pon[a]|por[ab]|mtr|rpo[bc]|katg|inha"
    r"|bla(?![cdn])|ctx.?m|kpc|ndm|oxa(?!c)|vim|shv|tem(?![a-z])|mcr|qnr|erm|aac|dfr|sul\d|23s|16s"
    r"|qrdr|snp|unitig|k.?mer|gene(?!r)|geno|allele|mutat|mut(?![a-z])|variant|lineage|clade|clon"
    r"|mlst|mast|st(?![a-z])|sequence.?type|sero|plasmid|esbl|carbapenemase|(beta.?)?lactamase))"
)
# Looser than _GENETIC: these only excuse a flag that is nearly always right.
_MARKER = re.compile(
    r"[a-z]{3}\(\w|(?<![A-Za-z])[A-Z]{3}-\d|(?i:marker|locus|determinant|rapid|molecular|pcr|assay"
    r"|xpert|biofire|latex|agglutin|lateral.?flow|antigen|pbp.?2|carba.?(np|5|r\b)|cefin|chrom.?agar"
    r"|chromogenic|maldi|wgs|probe|carri(er|age)|coloni[sz]|screen|genus|species|organism|group_\d"
    r"|(?<![a-z])(rdt|naat|lamp|lfa|lpa|poct?|gram|ampc|cfr|imp|cmy|tet[a-z]|rs\d+)(?![a-z]))"
)
_PERSON = r"(patient|pat|pt|subject|person|participant|individual)"
_SAMPLE = r"(isolate|sample|specimen|strain|episode|encounter|visit|admission|hadm|case|record|lab)"
_NUMBER = r"(id|identifier|no|nr|num|number|code|key|name|ref)"
_UNIT = re.compile(
    rf"(anon|study)?({_PERSON}{_NUMBER}?|{_NUMBER}{_PERSON}|{_SAMPLE}(id|identifier)|isolate"
    r"|identification(no|number)|mrn|pid|hn|nhs(no|number)|hospital(no|number)|medicalrecord(no|number))"
)
_PERSONAL = re.compile(
    rf"{_PERSON}?((sur|fore|first|last|full|given|family)?name|initials|address|email|nhs"
    rf"|(tele)?phone{_NUMBER}?)"
)
_IDENTIFIER = re.compile(
    rf"{_SAMPLE}{_NUMBER}?|\w*(accession|barcode|biosample|uuid|guid)\w*|index|row{_NUMBER}?"
    r"|unnamed\d+"
)
_AGE = re.compile(rf"{_PERSON}?(age|edad|idade|eta|alter|leeftijd)(in)?(y|yrs|years|at\w+)?")


class Name(NamedTuple):
    drug: str | None
    stem: tuple[str, ...]  # the words that are neither the drug nor about a test
    test: bool  # it names a test's result, such as an MIC
    earlier: bool
    outcome: bool = False  # it says no more than `resistant` or `outcome` does


def words_of(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=MIC)(?=[a-z]{3})", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


@lru_cache(maxsize=1024)
def read_name(name: object) -> Name:
    """Take a name apart.

    >>> read_name("log2_cip_mic")
    Name(drug='Ciprofloxacin', stem=(), test=True, earlier=False, outcome=False)
    """
    if _SEQUENCE.fullmatch(str(name)):  # there are thousands, and none names a drug
        return Name(None, (str(name),), False, False)
    words = [part for word in words_of(name)[:12] for part in _unglued(word)]
    earlier = any(map(_EARLIER.fullmatch, words))
    test = any(map(_TEST.fullmatch, words))
    rest = [w for w in words if not any(p.fullmatch(w) for p in (_TEST, _TEST_OF_DRUG, _FILLER))]
    for size in (3, 2, 1):
        for start in range(len(rest) - size + 1):
            text = " ".join(rest[start : start + size])
            if len(text) > 2 and (drug := antibiotic_name(text)):
                test = test or any(map(_TEST_OF_DRUG.fullmatch, words))
                return Name(drug, (*rest[:start], *rest[start + size :]), test, earlier)
    outcome = not rest and any(map(_OUTCOME.fullmatch, words))
    return Name(None, tuple(rest), test, earlier, outcome)


def _unglued(word: str) -> list[str]:
    """Part `cipmic` or `zonecip`."""
    match = re.fullmatch(r"(?:log\d*)?(mic|zone)?(.*?)(mic|zone|sir)?", word)
    if match and (match[1] or match[3]) and (not match[2] or antibiotic_name(match[2])):
        return [part for part in match.groups() if part]
    return [word]


def is_genetic(name: object) -> bool:
    """Is this a gene, mutation, sequence or lineage?"""
    if not _GENETIC.search(str(name)):
        return False
    parts = read_name(name)
    # cipR is a result, though spelt like a gene; OXA-48 and tetM are genes.
    result = parts.drug and not parts.stem and not re.search(r"\d", str(name))
    return not (parts.test or parts.outcome or result)


def is_marker(name: object) -> bool:
    """Is this a marker, or a test that is read before the susceptibility results?"""
    return _MARKER.search(str(name)) is not None


def says_result(name: object) -> bool:
    """Has this a word like `mic` or `resistant`?"""
    return read_name(name).test or any(map(_OUTCOME.fullmatch, words_of(name)))


def is_age(name: object) -> bool:
    """Is this an age, in no stated unit or in years?"""
    return len(str(name)) < 30 and _AGE.fullmatch(header_key(name)) is not None


def is_unit(name: object) -> bool:
    """Does this name the patient, or the isolate, that several rows may share?"""
    return _UNIT.fullmatch(header_key(name)) is not None


def is_personal(name: object) -> bool:
    """Would this column's values tell who a patient is?"""
    return is_unit(name) or _PERSONAL.fullmatch(header_key(name)) is not None


def is_identifier(name: object) -> bool:
    words = words_of(name)
    named = "id" in words[:1] + words[-1:] or "identifier" in words
    return named or is_personal(name) or _IDENTIFIER.fullmatch(header_key(name)) is not None
