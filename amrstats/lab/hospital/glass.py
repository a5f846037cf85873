"""A year's isolates as the two files that WHO's GLASS takes: RIS and sample.

The columns, codes and age groups are those of WHO's data collection platform, as its open client
(EyeSeeTea's glass-dev) has them. WHO's own validator was not at hand.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from amrstats.checks import as_list, check_choice, check_columns, check_whole
from amrstats.errors import InputError
from amrstats.lab.calls import results as states
from amrstats.lab.calls.rules import judged
from amrstats.lab.coded import Coded
from amrstats.lab.hospital.incidence import diagnostic, without_growth
from amrstats.lab.selection.origins import origins
from amrstats.readers.ages import read_ages
from amrstats.readers.counts.layouts import RIS_PATHOGENS
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.countries import country_codes
from amrstats.reference.organisms import lineage
from amrstats.reference.sites import is_blood, specimen_name, specimen_site
from amrstats.storage import PathLike, atomic_path
from amrstats.tables.labels import recoded, relabelled
from amrstats.tables.notes import is_simulated, notes_of, titled, with_mark

_CARBAPENEMS = "IPM MEM ETP DOR"
_ENTERIC = "CIP LVX CRO CTX CAZ"
_COLIFORMS = f"SXT {_ENTERIC} FEP {_CARBAPENEMS} COL"
# The drugs that GLASS asks for, by specimen and pathogen.
PANELS = {
    (specimen, pathogen): drugs.split()
    for specimens, pathogens, drugs in [
        ("BLOOD LOWRESP", "ACISPP", "TGC MNO GEN AMK IPM MEM DOR COL"),
        ("BLOOD LOWRESP", "ESCCOL KLEPNE", _COLIFORMS),
        ("BLOOD LOWRESP", "PSEAER", "CAZ TZP GEN AMK TOB IPM MEM DOR COL"),
        ("BLOOD LOWRESP", "STAAUR", "OXA FOX"),
        ("BLOOD", "STRPNE", "PEN OXA CRO CTX SXT ERY"),
        ("CSF LOWRESP", "STRPNE", "PEN OXA CRO CTX SXT"),
        ("BLOOD", "SALTYP SALPAR", f"CHL AMP SXT {_ENTERIC} AZM"),
        ("BLOOD", "SALSPP", f"{_ENTERIC} {_CARBAPENEMS}"),
        ("STOOL", "SALSPP", f"SXT {_ENTERIC} {_CARBAPENEMS}"),
        ("STOOL", "SHISPP", f"SXT {_ENTERIC} AZM"),
        ("URINE", "ESCCOL", f"NIT MEC {_COLIFORMS}"),
        ("URINE", "KLEPNE", f"MEC {_COLIFORMS}"),
        ("CSF", "HAEINF", "AMP AMC CRO CTX SXT"),
        ("LOWRESP", "HAEINF", "AMP AMC CRO CTX CIP LVX SXT"),
        ("CSF", "NEIMEN", "PEN RIF CIP CRO CTX"),
        ("UROGENITAL ANORECTAL PHARYNGEAL", "NEIGON", "GEN CRO CFM AZM SPT CIP"),
    ]
    for specimen in specimens.split()
    for pathogen in pathogens.split()
}
# Each class of the ATC has a row too, with an isolate's most resistant result in it.
CLASSES = {
    "J01AA": "TGC MNO", "J01BA": "CHL", "J01CA": "AMP MEC", "J01CE": "PEN", "J01CF": "OXA",
    "J01CR": "AMC TZP", "J01DC": "FOX", "J01DD": "CRO CTX CAZ CFM", "J01DE": "FEP",
    "J01DH": _CARBAPENEMS, "J01EE": "SXT", "J01FA": "ERY AZM", "J01GB": "GEN AMK TOB",
    "J01MA": "CIP LVX", "J01XB": "COL", "J01XE": "NIT", "J01XX": "SPT", "J04AB": "RIF",
}  # fmt: skip
_NOT_ASKED = {("LOWRESP", "STRPNE", "J01CF")}
_COUNTS = {
    "RESISTANT": [states.R],
    "INTERMEDIATE": [states.MIDDLE, states.SDD],
    "NONSUSCEPTIBLE": [states.I_OR_R],
    "SUSCEPTIBLE": [states.S],
    "UNKNOWN_NO_AST": [states.NONE],
    "UNKNOWN_NO_BREAKPOINTS": [states.NI, states.S_OR_I],
}
_AGES = [1, *range(5, 90, 10)]
_AGE_GROUPS = ["<1", "01<04", *(f"{age:02}<{age + 9}" for age in _AGES[1:-1]), "85<"]
_STRATA = {"sex": "GENDER", "origin": "ORIGIN", "age": "AGEGROUP"}
_SITES = {"uti": "URINE", "meningitis": "CSF", "pneumonia": "LOWRESP"}
_SPECIMENS = {
    "STOOL": r"stool|fa?ec(es|al)|heces|fezes|selles|stuhl|coprocul",
    "UROGENITAL": r"genit|urethr|uretr|cervi(x|c(?!al (lymph|node|spin)))|vagin|penis|penile",
    "ANORECTAL": r"rect(um|al)|\banal\b|\banus",
    "PHARYNGEAL": r"throat|pharyn|faring",
    "": r"upper|naso",
}
_SEXES = {
    "M": r"m|male|man|masc\w*|homme|hombre|m[aä]nnlich",
    "F": r"[fw]|fem\w*|woman|mujer|weiblich",
    "O": r"o|other",
}


@dataclass(frozen=True, repr=False)
class GlassFiles:
    """The tables `ris` and `sample`, and `notes` on what was left out.

    They count single patients by sex and age, so they are for the national coordinating centre,
    and not for publication.

    Examples
    --------
    >>> files = amr.to_glass(amr.datasets.example_isolates(), country="Kenya", year=2023)
    >>> isinstance(files, amr.GlassFiles)
    True
    """

    ris: pd.DataFrame
    sample: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    simulated: bool = False

    def write(self, folder: PathLike) -> list[Path]:
        """Write both files as CSV, and return their paths."""
        country, year = self.ris.loc[0, ["COUNTRY", "YEAR"]]
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
        paths = []
        for kind, table in (("RIS", self.ris), ("SAMPLE", self.sample)):
            paths.append(Path(folder).expanduser() / f"GLASS-{country}-{year}-{kind}.csv")
            # No cell is a user's text, and a guard against formulas would spoil the codes.
            with atomic_path(paths[-1]) as draft:
                with_mark(table, self.simulated).to_csv(draft, index=False)
        return paths

    def __repr__(self) -> str:
        sizes = f"{len(self.ris):,} RIS rows and {len(self.sample):,} sample rows"
        return "\n".join([f"{titled('GLASS files', self.simulated)}: {sizes}.", *self.notes])


def glass_specimen(specimen: str) -> str | None:
    """Return GLASS's code for a specimen's name or WHONET code, or None if it has none.

    >>> [glass_specimen(name) for name in ("bl", "Mid-stream urine", "Vaginal swab", "pus")]
    ['BLOOD', 'URINE', 'UROGENITAL', None]
    """
    site, text = specimen_site(specimen), specimen_name(specimen).casefold()
    if site in ("uti", "meningitis"):
        return _SITES[site]
    if is_blood(specimen):
        return "BLOOD"
    named = (code for code, words in _SPECIMENS.items() if re.search(words, text))
    return next(named, _SITES.get(site or "")) or None


def specimens_of(coded: Coded) -> pd.Categorical:
    return recoded(coded.stated("specimen"), lambda name: glass_specimen(str(name)))


def to_glass(
    isolates: pd.DataFrame,
    *,
    country: str,
    year: int,
    by: tuple[str, ...] = ("sex", "origin", "age"),
    batch: str = "DS1",
) -> GlassFiles:
    """Count a year's first isolates into the RIS and sample files of WHO's GLASS.

    A patient counts once for each specimen type, pathogen and origin. Results count as they were
    tested, with no expert rules. `read_counts` reads the RIS file back. WHO's own validator was
    not at hand, so check the files there before you submit them.

    Parameters
    ----------
    isolates : pandas.DataFrame
        From `read_isolates`. With ``negatives=True`` the patients sampled are counted, and after
        `link_admissions` their origins.
    country : str
    year : int
    by : tuple of str, default ("sex", "origin", "age")
        The strata to fill in. The others are written as UNK.
    batch : str, default "DS1"
        GLASS's name for this set of data.

    Returns
    -------
    GlassFiles

    Examples
    --------
    >>> rows = pd.DataFrame({"patient": [1, 2], "year": 2024, "specimen": "blood",
    ...                      "organism": "sau", "antibiotic": "FOX", "sir": ["R", "S"]})
    >>> ris = amr.to_glass(rows, country="Kenya", year=2024).ris
    >>> ris.loc[ris["ANTIBIOTIC"] == "FOX", ["PATHOGEN", "RESISTANT", "SUSCEPTIBLE"]]
      PATHOGEN  RESISTANT  SUSCEPTIBLE
    0   STAAUR          1            1
    """
    check_whole("year", year)
    check_choice("batch", batch, [f"DS{number}" for number in range(1, 7)])
    by = tuple(as_list(by))
    for name in by:
        check_choice("by", name, _STRATA)
    check_columns(isolates, "specimen", what="isolates")
    (iso3,) = country_codes([country])
    results = judged(isolates, rules=False)
    coded = results.coded
    cultures = _cultures(coded, year)
    keys = ["_person", "SPECIMEN", "ORIGIN"]
    wanted = pd.MultiIndex.from_frame(cultures[["SPECIMEN", "PATHOGEN"]]).isin(PANELS)
    first = cultures[wanted].drop_duplicates([*keys, "PATHOGEN"])
    if first.empty:
        raise InputError(f"No isolate of {year} is of a specimen and pathogen that GLASS follows.")
    coded.notes.append(
        f"Counted {len(first):,} first isolates of GLASS's pathogens and specimens, of "
        f"{cultures['_grew'].sum():,} isolates in {year}."
    )
    sampled = cultures.dropna(subset="SPECIMEN").assign(
        NUMINFECTED=pd.Series(wanted, cultures.index)
    )
    sampled["NUMINFECTED"] = sampled.groupby(keys)["NUMINFECTED"].transform("any")
    # Both files give a patient the age and sex of the first sample.
    person = sampled.groupby(keys)[["GENDER", "AGEGROUP"]].transform("first")
    unknown = {column: "UNK" for name, column in _STRATA.items() if name not in by}
    first = first.assign(**person.loc[first.index]).assign(**unknown)
    sampled = sampled.drop_duplicates(keys).assign(**unknown)
    sample = sampled.groupby(["SPECIMEN", *_STRATA.values()], as_index=False).agg(
        NUMSAMPLEDPATIENTS=("_person", "size"), NUMINFECTED=("NUMINFECTED", "sum")
    )
    sample["NUMSAMPLEDPATIENTS"] = sample["NUMSAMPLEDPATIENTS"].astype("Int64")
    complete = sample["SPECIMEN"].isin(cultures.loc[cultures["_negative"], "SPECIMEN"])
    if not complete.all():
        sample.loc[~complete, "NUMSAMPLEDPATIENTS"] = pd.NA
        coded.notes.add(
            "The patients sampled are left blank where there are no negative cultures: "
            f"{', '.join(sample.loc[~complete, 'SPECIMEN'].unique())}."
        )
    coded.notes.append("These files have not been checked by WHO's own validator.")
    ris, sample = (
        pd.DataFrame({"COUNTRY": iso3, "YEAR": year}, table.index).join(table).assign(BATCHID=batch)
        for table in (_ris(results, first), sample)
    )
    notes = list(dict.fromkeys([*notes_of(coded.table), *coded.notes]))
    return GlassFiles(ris, sample, notes, is_simulated(isolates))


def _cultures(coded: Coded, year: int) -> pd.DataFrame:
    """Return the year's cultures in GLASS's codes, earliest first, indexed by their numbers."""
    if np.isnan(coded.year).all():
        raise InputError("The isolates have no dates or years, so those of one cannot be chosen.")
    coded.notes.leave_out(np.isnan(coded.year), "cultures with no date")
    if nameless := np.count_nonzero(coded.patient < 0):
        coded.notes.add(f"{nameless:,} cultures have no patient. Each counts as one.")
    if "country" in coded.table and coded.each("country").nunique() > 1:
        coded.notes.add("The isolates name several countries. All were counted as this one.")
    ages = read_ages(coded.each("age")) if "age" in coded.table else None
    years = np.full(coded.size, np.nan) if ages is None else ages.to_numpy()
    table = pd.DataFrame(
        {
            "SPECIMEN": specimens_of(coded),
            "PATHOGEN": recoded(pd.Series(coded.organism), _pathogen),
            "GENDER": recoded(coded.stated("sex"), _sex),
            "ORIGIN": relabelled(origins(coded), [None, "CO", "HO"]),
            "AGEGROUP": relabelled(
                np.where(np.isnan(years), -1, np.digitize(years, _AGES)), _AGE_GROUPS
            ),
        }
    ).astype(object)
    table = table.fillna(dict.fromkeys(_STRATA.values(), "UNK")).assign(
        _person=coded.person,
        _day=coded.day,
        _grew=coded.organism.codes >= 0,
        _negative=without_growth(coded),
    )
    # Typhoid is followed apart only in blood, and gonococci in urine are genital.
    typhoid = table["PATHOGEN"].isin(["SALTYP", "SALPAR"]) & (table["SPECIMEN"] != "BLOOD")
    table.loc[typhoid, "PATHOGEN"] = "SALSPP"
    genital = (table["PATHOGEN"] == "NEIGON") & (table["SPECIMEN"] == "URINE")
    table.loc[genital, "SPECIMEN"] = "UROGENITAL"
    return table[(coded.year == year) & diagnostic(coded)].sort_values("_day", kind="stable")


def _sex(text: object) -> str | None:
    return next((x for x, words in _SEXES.items() if re.fullmatch(words, str(text).lower())), None)


def _pathogen(organism: str) -> str | None:
    codes = {name: code for code, name in RIS_PATHOGENS.items()}
    return next((codes[name] for name in lineage(organism) if name in codes), None)


def _ris(results: states.Results, first: pd.DataFrame) -> pd.DataFrame:
    calls = results.grid & states.CALL
    # A drug that was measured but has no call had no breakpoint.
    rows = results.row_drug >= 0
    uncalled = results.row_drug[rows], results.coded.isolate[rows]
    calls[uncalled] = np.maximum(calls[uncalled], states.NI)
    of_drug: dict[str | None, np.ndarray] = dict(zip(results.drugs, calls, strict=True))
    untested, parts = np.zeros(results.coded.size, np.uint8), []
    for (specimen, pathogen), own in first.groupby(["SPECIMEN", "PATHOGEN"]):
        panel = PANELS[specimen, pathogen]
        found = {code: of_drug.get(antibiotic_name(code), untested)[own.index] for code in panel}
        for code, members in CLASSES.items():
            tested = [found[drug] for drug in members.split() if drug in panel]
            if tested and (specimen, pathogen, code) not in _NOT_ASKED:
                found[code] = np.max(tested, axis=0)
        strata = own[["SPECIMEN", "PATHOGEN", *_STRATA.values()]]
        for code, call in found.items():
            marks = {column: np.isin(call, kinds) for column, kinds in _COUNTS.items()}
            parts.append(strata.assign(ANTIBIOTIC=code, **marks))
    keys = ["SPECIMEN", "PATHOGEN", *_STRATA.values(), "ANTIBIOTIC"]
    return pd.concat(parts).groupby(keys, as_index=False).sum()
