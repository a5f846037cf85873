"""The systems whose exports we know: how to tell each, and what is peculiar to it.

Whatever a layout does not declare is read by the general rules, which are also the fallback.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from amrstats.readers.table import header_key
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.names import Match
from amrstats.reference.whonet import whonet_antibiotic, whonet_organism


def _codes(**drugs: str) -> Match:
    own = {code: antibiotic_name(drug) for drug, codes in drugs.items() for code in codes.split()}
    return lambda text: own.get(text.strip().upper())


@dataclass(frozen=True)
class ExportLayout:
    """A file has this layout if `least` of its headers match `marks`, or one matches `proof`.

    `marks`, `not_drugs` and the values of `roles` are in the form that `header_key` gives.
    """

    name: str
    marks: str = "(?!)"
    least: int = 2
    proof: str = "(?!)"
    roles: Mapping[str, str] = field(default_factory=dict)
    drugs: Match | None = None
    organisms: Match | None = None
    # The system's own words for a call; "" is a call that it withholds.
    calls: Mapping[str, str] = field(default_factory=dict)
    not_drugs: str = "(?!)"
    guideline: str | None = None


GENERAL = ExportLayout("general")
INTERPRETED = ExportLayout("amrstats", marks="isolate|antibiotic|breakpoint|reason", least=4)
WHONET = ExportLayout(
    "WHONET",
    marks="rowidx|countrya|spec(num|date|type|code|reas)|orgtype|datedata|wardtype|pattype",
    least=4,
    proof=r"(?i)[a-z0-9]{3}_(n|[ne][me]|[ne]d[0-9._]+)(_i|_interp)?",
    drugs=whonet_antibiotic,
    organisms=whonet_organism,
)
VITEK = ExportLayout(
    "VITEK 2",
    marks=r"\w+other(instrument|expertized)|bionumber|idconfidence|selectedbpinfectionsite",
    least=1,
    calls={"trm": ""},
    not_drugs=r"family\w*",
)
PHOENIX = ExportLayout(
    "Phoenix",
    marks=r"micorconcentration|(expert|final)sir|(an|am|gm|cz|nn|fm|cc|va)(mic|interp|expert|final)",
    drugs=_codes(
        amoxiclav="AXC", cefalotin="CF", chloramphenicol="C", colistin="CL", fosfomycin="FF",
        fucidin="FA", GEH="GMS", minocycline="MI", nitrofurantoin="FM", STH="STS", synercid="SYN",
    ),
    calls={"x": "", "n": ""},
)  # fmt: skip
MICROSCAN = ExportLayout(
    "MicroScan",
    marks=r"(as|pt|ts|cax|cft|cpe|crm)(mic|interp\w*)|\w+cim|\w+kclav\w*",
    drugs=_codes(
        SAM="A/S", aztreonam="AZT", ceftriaxone="CAX", cefotaxime="CFT", cefoxitin="CFX",
        cefepime="CPE", cefuroxime="CRM", ciprofloxacin="CP", clindamycin="CD", TZP="P/T",
        nitrofurantoin="FD", SXT="T/S", tobramycin="TO", synercid="SYN",
    ),
    calls=dict.fromkeys(("esbl", "blee", "blse", "blac"), "R") | {"n/r": "", "tfg": ""},
)  # fmt: skip
NARMS = ExportLayout(
    "NARMS",
    marks=r"[a-z]{3}(equiv|rslt|concl)|(axo|fis|cot)sign",
    roles={"isolate": "specimenid"},
    drugs=_codes(telithromycin="TEL"),
    calls={"x": ""},
    guideline="CLSI",
)
ATLAS = ExportLayout(
    "ATLAS",
    marks=r"isolateid|study|speciality|inoutpatient|agegroup|amoxycillinclavulanatei?",
    least=4,
    roles={"specimen": "source", "ward": "speciality"},
    not_drugs="phenotype|tem|oxa|imp|fox|mir|shv|acc|act|ges|per|veb|vim|gim|spm|dha|ndm|kpc",
)
LAYOUTS = (INTERPRETED, VITEK, NARMS, WHONET, ATLAS, MICROSCAN, PHOENIX)


def layout_of(headers: Iterable[str]) -> ExportLayout:
    """Return the first layout that the headers bear out.

    >>> layout_of(["ORGANISM", "AMP_ND10"]).name, layout_of(["Organism", "AMP"]).name
    ('WHONET', 'general')
    """
    keys = {name: header_key(name) for name in headers}
    for layout in LAYOUTS:
        marks = sum(bool(re.fullmatch(layout.marks, key)) for key in keys.values())
        if marks >= layout.least or any(re.fullmatch(layout.proof, name) for name in keys):
            return layout
    return GENERAL
