"""Organisms: one name for each, and the groups that it belongs to."""

import re
import unicodedata
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache

from amrstats.reference.vocabulary import items, packaged_rows

_KINDS = {
    "negative": ("Gram-negative bacteria",),
    "positive": ("Gram-positive bacteria",),
    "non-fermenter": ("Non-fermenters", "Gram-negative bacteria"),
    "anaerobe negative": ("Gram-negative anaerobes", "Anaerobes", "Gram-negative bacteria"),
    "anaerobe positive": ("Gram-positive anaerobes", "Anaerobes", "Gram-positive bacteria"),
    "acid-fast": (),
    "fungus": ("Fungi",),
}
MIXED = "Mixed culture"
_NO_GROWTH = re.compile(
    r"xxx|nsg|ng|no( \w+){0,4} (growth|isolated|found|detected)( .*)?|(culture )?negati[vf]\w*"
    r"|st[eé]rile?|est[eé]ril|(sin|sem|no hubo) (crecimiento|desarrollo|crescimento)( .*)?"
    r"|kein( \w+)? wachstum|geen groei|(pas|absence) de (croissance|culture|germes?)"
    r"|(\w+ ){1,3}not (isolated|found|detected)|(in|non )significant (growth|bacteriuria)"
    r"|negative for( \w+){1,5}|(mrsa|vre|cpe|cre)( screen)? negative"
)
_NO_ORGANISM = re.compile(
    r"unknown( name)?|unidentified( organism)?|others?|oth|positive|none|null|na|n a|cancell?ed"
    r"|(\w+ ){0,3}flora( \w+){0,2}|(mixed|normal)( \w+)? growth|contamina\w+( specimen)?|pending"
)
_UNSPECIFIED = {"sp", "spp", "species", "non", "serogroup", "group", "other"}
_PREAMBLE = re.compile(
    r"^(positive for |presumptive |probable |esbl (positive |producing )?"
    r"|(meth?icillin|vancomycin|carbapenem|multidrug) (resistant|susceptible|sensitive) "
    r"|(scanty |light |moderate |heavy |pure |significant )?growth (of )?"
    r"|[cu]f[uc] / ml |\w*\d\w* )+"
)
# These words make a name something other than the species that it starts with.
_HEDGES = {"not", "or", "and", "like", "/"}
_LATIN = re.compile(r"[a-z]{3,}(?:[aeisxo]|um|[eo]r|[eo]n)")
_LONGEST_NAME = 200
_JOINTS = re.compile(r"[,;&|/\n]|\+(?= *\w)| (?:and|plus|y|et|und|en) ")


def _key(text: str) -> str:
    text = re.sub(r"hemo(?=ly|ph)", "haemo", text.casefold()).replace("cplx", "complex")
    return " ".join(re.findall(r"[^\W_]+|/", text))


def _amr_short(word: str, length: int) -> str:
    """Shorten as the R package AMR's codes do: vowels go first, from the right."""
    letters = list(word.upper())
    for i in range(len(letters) - 1, 1 if word.lower().startswith("ae") else 0, -1):
        if len(letters) > length and letters[i] in "AEIOU":
            del letters[i]
    return "".join(letters[:length])


@dataclass
class _Tables:
    lineage: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Codes keep their punctuation: "sc+" and "sc-" differ.
    codes: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    by_epithet: dict[str, list[tuple[str, str]]] = field(default_factory=dict)

    def add_name(self, spelling: str, name: str) -> None:
        if " " not in spelling and (len(spelling) <= 4 or "_" in spelling):
            self.codes[spelling.casefold()] = name
            return
        key = _key(spelling)
        self.names[key] = name
        if len(words := key.split()) == 2:
            self.by_epithet.setdefault(words[1], []).append((words[0], name))

    def add_genus(self, row: dict[str, str]) -> None:
        genus = f"{row['genus']} spp."
        above = (row["family"], row["order"], *_KINDS[row["kind"]])
        self.lineage[genus] = (genus, *above)
        for i, name in enumerate(above):
            if name in ("Morganellaceae", "Enterobacterales") or i >= 2:
                self.lineage[name] = (name, *above[i + 1 :]) if name != "Anaerobes" else (name,)
        self.names[_key(row["genus"])] = genus
        # The table gives an AMR code only where it departs from the rule.
        usual = f"{'F' if row['kind'] == 'fungus' else 'B'}_{_amr_short(row['genus'], 5)}"
        stem = next((code for code in items(row["codes"]) if "_" in code), usual)
        for code in [stem, *items(row["codes"])]:
            self.add_name(code, genus)
        for entry in row["species"].split():
            epithet, *codes = entry.split(":")
            name = f"{row['genus']} {epithet}"
            self.lineage[name] = (name, genus, *above)
            for code in codes:
                self.add_name(code, name)
            if "_" not in entry:
                self.codes.setdefault(f"{stem}_{_amr_short(epithet, 4)}".casefold(), name)

    def add_group(self, row: dict[str, str]) -> None:
        group = self.lineage[row["name"]] = (row["name"], *self.lineage[row["within"]])
        for epithet in row["members"].split():
            genus = next(name for name in group if name.endswith(" spp."))
            member = genus.replace("spp.", epithet)
            others = [name for name in self.lineage[member] if name not in group]
            self.lineage[member] = (*others, *group)


@cache
def _tables() -> _Tables:
    tables = _Tables()
    for row in packaged_rows("genera.csv"):
        tables.add_genus(row)
    for row in packaged_rows("organism_groups.csv"):
        tables.add_group(row)
    tables.lineage[MIXED] = (MIXED,)
    for name in tables.lineage:
        tables.add_name(name, name)
    for row in packaged_rows("organism_aliases.csv"):
        for alias in items(row["aliases"]):
            tables.add_name(alias, row["name"])
    return tables


@lru_cache(maxsize=4096)
def organism_name(text: str) -> str | None:
    """Return our name for an organism's name or code, or None if it is unknown.

    Text such as "no growth" names no organism, and gives "". Strains, serotypes and
    subspecies are dropped, and several organisms give `MIXED`. A species that we do not list,
    of a genus that we do, keeps its name, unless it looks like a misspelling of a listed one.

    >>> organism_name("eco"), organism_name("STAPH AUREUS COAG +"), organism_name("K. oxytoca")
    ('Escherichia coli', 'Staphylococcus aureus', 'Klebsiella oxytoca')
    >>> organism_name("Acinetobacter baumanii") is None
    True
    """
    tables = _tables()
    code = unicodedata.normalize("NFKC", text).strip().casefold()
    if len(code) > _LONGEST_NAME:
        return None
    # The fourth part of an AMR code is a subspecies.
    if name := tables.codes.get(code) or tables.codes.get("_".join(code.split("_")[:3])):
        return name
    for key in (_key(code), _key(re.sub(r"\([^()]*\)|#\d+", " ", code))):
        key = _PREAMBLE.sub("", key)
        if name := tables.names.get(key):
            return name
    if _NO_GROWTH.fullmatch(key) or not code.strip("-?. "):
        return ""
    if _is_mixed(code, key.split()):
        return MIXED
    return _from_words(key.split()) or ("" if _NO_ORGANISM.fullmatch(key) else None)


def is_no_growth(text: str) -> bool:
    """Tell whether a cell in place of an organism says that nothing grew."""
    return bool(_NO_GROWTH.fullmatch(_key(unicodedata.normalize("NFKC", text[:_LONGEST_NAME]))))


def _is_mixed(text: str, words: list[str]) -> bool:
    """Tell whether two organisms are named, of which neither is a kind of the other."""
    if {"not", "or", "like", "formerly", "non"} & set(words):
        return False
    parts = _JOINTS.split(re.sub(r"\([^()]*\)", " ", text))
    found = {organism_name(part) for part in parts} if len(parts) > 1 else set()
    # A name may follow with no mark before it, or be misspelt after its genus.
    for word, after in zip(words, [*words[1:], ""], strict=False):
        genus = _tables().names.get(word, "")
        if word != "/" and (genus.endswith(" spp.") or after in _tables().by_epithet):
            found.add(_from_words([word, after]) or genus)
    lines = [_lineage_of(name) for name in found if name]
    narrowest = {own[0] for own in lines if not any(own[0] in other[1:] for other in lines)}
    # A slash after a genus, or between its species, marks one isolate that could be either.
    alike = len({name.split()[0] for name in narrowest}) == 1
    either = "/" in words and (alike or any(name.endswith(" spp.") for name in narrowest))
    return len(narrowest) > 1 and not either


def _from_words(words: list[str]) -> str | None:
    tables = _tables()
    phrase = " ".join(words)
    group = re.search(r"\b(?:group|gr|grp) ([abcdfg])\b(?! [a-g/]\b| or\b| and\b)", phrase)
    if group and re.match(
        r"(beta |haemolytic |group \w )*strep\w* ?(beta|haemolytic|gr|$)", phrase
    ):
        return f"Group {group[1].upper()} streptococci"
    if len(words) < 2:
        return None
    first, epithet, rest = words[0], words[1], words[2:]
    if rest and rest[0].startswith(epithet) and rest[0] in tables.by_epithet:
        epithet = rest.pop(0)  # VITEK's K.pneum.pneumoniae
    genus = tables.names.get(first, "")
    if first == "salmonella":
        return _salmonella(words[1:])
    coagulase = re.search(r"coag\w* (neg|pos)", phrase)
    if (
        genus == "Staphylococcus spp."
        and coagulase
        and epithet in {*_UNSPECIFIED, "coagulase", "coag"}
    ):
        return tables.codes["cons" if coagulase[1] == "neg" else "cops"]
    if genus.endswith(" spp.") and epithet in _UNSPECIFIED:
        return genus
    if _HEDGES & {epithet, *rest[:2]}:
        return None
    candidates = tables.by_epithet.get(epithet, [])
    species = {name for start, name in candidates if start == first} or {
        name for start, name in candidates if start.startswith(first)
    }
    if len(species) == 1:
        name = species.pop()
        if rest[:1] in (["complex"], ["group"]):
            wider = (tables.names.get(_key(f"{name} {word}")) for word in ("complex", "group"))
            return next(filter(None, wider), name)
        return name
    if species or genus != f"{first.capitalize()} spp." or not _LATIN.fullmatch(epithet):
        return None
    listed = [key for key in tables.names if key.startswith(f"{first} ")]
    if get_close_matches(epithet, [key.split()[1] for key in listed], n=1, cutoff=0.8):
        return None
    return f"{first.capitalize()} {epithet}"


def _salmonella(words: list[str]) -> str | None:
    """Serovars that surveillance reports apart keep their names."""
    if words[0] in _UNSPECIFIED or _HEDGES & set(words):
        return "Salmonella spp."
    if "bongori" in words:
        return "Salmonella bongori"
    serovar = [
        w for w in words if w not in ("enterica", "subsp", "ssp", "serovar", "ser", "serotype")
    ]
    names = _tables().names
    for length in (2, 1):
        if name := names.get(" ".join(["salmonella", *serovar[:length]])):
            return name if serovar else "Salmonella enterica"
    apart = ("typhi", "paratyphi", "typhimurium", "enteritidis")
    return None if get_close_matches(serovar[0], apart, cutoff=0.75) else "Salmonella enterica"


def is_listed(name: str) -> bool:
    """Tell whether one of `organism_name`'s results has its own row in our tables."""
    return name in _tables().lineage


def lineage(organism: str) -> tuple[str, ...]:
    """Return an organism's name and its groups, narrowest first; () if it is unknown.

    >>> lineage("sep")[:3]
    ('Staphylococcus epidermidis', 'Coagulase-negative staphylococci', 'Staphylococcus spp.')
    """
    name = organism_name(organism)
    return _lineage_of(name) if name else ()


def _lineage_of(name: str) -> tuple[str, ...]:
    known = _tables().lineage
    return known.get(name) or (name, *known[f"{name.split()[0]} spp."])


def similar_organism(text: str) -> str:
    """Return the closest name, to be suggested and never taken; "" if none is close."""
    names = _tables().names
    key = _key(text[:60])
    words = key.split()
    if len(words) > 1:
        for start, name in _tables().by_epithet.get(words[1], []):
            if start.startswith(words[0]):
                return name
    close = get_close_matches(key, names, n=1, cutoff=0.7)
    return names[close[0]] if close else ""
