"""Headers of results, taken apart into a drug and words that say what the column holds."""

import math
import re
import unicodedata
from typing import NamedTuple

from amrstats.readers.table import header_key
from amrstats.reference.names import Match

_WORDS = {
    "mic": "mic mics rslt etest cmi cim mhk мпк",
    "zone": "zone zones disk disc disco disque mm dd kb zd zoi diameter diametre halo hemmhof",
    "call": "i concl conclusion int interp interpretation interpretacion interpretacao "
    "interpretazione interpretatie bewertung sir ris rsi sri sr call category categoria "
    "categorie susceptibility sensitivity sensibilidad phenotype pheno",
    # Where an instrument gives several calls, these say which has the last word.
    "instrument": "instrument raw",
    "expert": "expert expertized expertised experto",
    "final": "final",
    "sign": "sign equiv op operator signo",
    "derived": "log log2 log10 ln pred conclpred predicted prediction wgs genotype ecoff",
    "CLSI": "clsi",
    "EUCAST": "eucast",
    "": "result results resultado resultat value valor other diffusion",
}
_MEANING = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_RANKS = {"instrument": -1, "expert": 1, "final": 2}
_WORD = re.compile(r"(?i)\b[sir]/[sir]/[sir]\b|\be-test\b|[^\W_]+")
_WHONET = re.compile(
    r"(?i)(?P<code>[a-z0-9]{3})[ _.-](?P<guideline>[nefsdtba])"
    r"(?:(?P<method>[dme])(?P<dose>[0-9]+(?:[ ._][0-9]+)?)?)?(?P<call>[ _.](?:i|interp))?"
)
_UNITS = re.compile(r"(?i)[(\[]?(?<![a-z])(?:mg[/_.]l|(?:[uµμ]|mc)g[/_.]ml)\b[)\]]?")
_DOSE = re.compile(r"(?i)[ _(]*([0-9]+(?:\.[0-9]+)?)(?:[/-][0-9.]+)? ?(?:[uµμ]g|mcg)\b\)?")
_USUAL_DOSE = re.compile(r"(.*?[^\W\d])[ _(-]*(5|10|15|20|25|30|36|50|75|100|110|300)\)?")
# These codes mean several drugs, but only one on a disk with this content.
_DISKS = {
    "CN10": "Gentamicin", "C30": "Chloramphenicol", "F100": "Nitrofurantoin", "K30": "Kanamycin",
    "F300": "Nitrofurantoin", "NA30": "Nalidixic acid", "S10": "Streptomycin", "W5": "Trimethoprim",
    "FD10": "Fusidic acid", "CT10": "Colistin", "DO30": "Doxycycline",
}  # fmt: skip


class DrugColumn(NamedTuple):
    """What a header says. `drug` is as written unless it is `known`, and "" if there is none.

    `kind` is "mic", "zone", "call", "sign", "derived", or "" if the header is silent. A column of
    calls may name its `method`, and of several for one test that of the highest `rank` counts.
    """

    header: str
    drug: str
    known: bool
    kind: str = ""
    method: str = ""
    dose: float = math.nan
    rank: int = 0
    guideline: str | None = None
    written: str = ""


def drug_column(header: str, match: Match, text: str | None = None) -> DrugColumn:
    """Take apart a header such as `AMP_ND10`, `Meropenem_I` or `MIC cefepime (mg/L)`.

    `text` is the header as the file has it, if it has since been numbered.

    >>> from amrstats.reference.antibiotics import antibiotic_name
    >>> drug_column("FEP-Other-Expertized", antibiotic_name)[1:4]
    ('Cefepime', True, 'call')
    """
    name = unicodedata.normalize("NFKC", header if text is None else text)[:200]
    if (whonet := _WHONET.fullmatch(name)) and not match(name) and not name.lower().endswith("dd"):
        return _whonet_column(header, whonet, match)
    name, units = _UNITS.subn("", name)
    content = _DOSE.search(name)
    steps = _stripped(_DOSE.sub("", name))
    # The fewest words that name a drug do; a user's own code may be the whole header.
    known = ((drug, marks) for rest, marks in reversed(steps) if rest and (drug := match(rest)))
    drug, marks = next(known, (match(header), steps[-1][1]))
    rest, dose = steps[-1][0], float(content[1]) if content else math.nan
    if not drug and (usual := _USUAL_DOSE.fullmatch(rest)):
        drug = match(usual[1]) or _DISKS.get(f"{usual[1]}{usual[2]}".upper())
        dose = float(usual[2]) if drug else dose
    drug = drug or _DISKS.get(f"{rest}{dose:g}".upper())
    if drug and dose >= 120:  # such a disk of an aminoglycoside is another test
        drug = match(f"{drug} {dose:g}") or drug
    marks = marks | {"mic" if units else "", "zone" if dose > 0 else ""}
    marks |= {"call"} if marks & set(_RANKS) and not marks & {"mic", "zone"} else set()
    return DrugColumn(
        header,
        drug or rest,
        bool(drug),
        next((kind for kind in ("derived", "sign", "call", "zone", "mic") if kind in marks), ""),
        next((method for method in ("zone", "mic") if method in marks), ""),
        dose,
        max((_RANKS[mark] for mark in marks if mark in _RANKS), default=0),
        next((body for body in ("CLSI", "EUCAST") if body in marks), None),
        rest,
    )


def _stripped(name: str) -> list[tuple[str, set[str]]]:
    """Take the known words off a header's ends, one by one, and return each stage."""
    words, marks = list(_WORD.finditer(name)), set[str]()
    steps = []
    while True:
        rest = name[words[0].start() : words[-1].end()] if words else ""
        steps.append((rest + ")" * (rest.count("(") > rest.count(")")), set(marks)))
        ends = [end for end in (-1, 0) if words and header_key(words[end][0]) in _MEANING]
        if not ends:
            return steps
        marks.add(_MEANING[header_key(words.pop(ends[0])[0])])


def _whonet_column(header: str, parts: re.Match[str], match: Match) -> DrugColumn:
    method = {"d": "zone", "m": "mic", "e": "mic", "": ""}[(parts["method"] or "").lower()]
    dose = float(re.sub("[ _]", ".", parts["dose"])) if parts["dose"] else math.nan
    # A lone E is as likely an Etest as EUCAST.
    body = {"n": "CLSI", "e": "EUCAST" if method else None}.get(parts["guideline"].lower())
    drug = match(parts["code"])
    kind = "call" if parts["call"] else method
    code = parts["code"]
    return DrugColumn(header, drug or code, bool(drug), kind, method, dose, 0, body, code)
