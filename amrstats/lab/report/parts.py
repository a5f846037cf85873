"""The tables of a laboratory's report. None has a row for fewer than `least` patients."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from amrstats.errors import InputError
from amrstats.lab.antibiogram.cumulative import Antibiogram, antibiogram
from amrstats.lab.antibiogram.display import shared_uncalled
from amrstats.lab.coded import Coded
from amrstats.lab.hospital.glass import specimens_of
from amrstats.lab.hospital.incidence import (
    Cultures,
    diagnostic,
    incidence,
    mortality,
    without_growth,
)
from amrstats.lab.resistance.alerts import alerts
from amrstats.lab.resistance.mics import mic_counts, mic_summary
from amrstats.lab.resistance.phenotypes import phenotypes, priority_pathogens
from amrstats.lab.selection.first import select
from amrstats.lab.selection.origins import HOSPITAL, ORIGINS, origins
from amrstats.numerics.shares.intervals import exact_interval, share
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.reference.breakpoints import DEFAULT_GUIDELINE, packaged_breakpoints
from amrstats.reference.organisms import lineage
from amrstats.tables.labels import relabelled
from amrstats.tables.notes import notes_of

PHENOTYPES = {
    "mrsa": "methicillin",
    "vre": "vancomycin",
    "third_generation": "third-generation cephalosporins",
    "carbapenem": "carbapenems",
}
SPECIMENS = {"All specimens": None, "Blood": "BLOOD", "Urine": "URINE"}
_MOST_DRAWN = 12


@dataclass
class Year:
    """A laboratory's cultures. Each table's method raises `InputError` if they cannot give it."""

    cultures: pd.DataFrame
    stays: pd.DataFrame | None
    least: int
    minimum: int
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.coded = coded = Coded(self.cultures)
        codes, names = coded.specimen_words()
        self.each = pd.DataFrame(
            {
                "organism": coded.organism,
                "specimen": relabelled(codes, list(map(_capitalised, names))),
                "kind": specimens_of(coded),
                "person": coded.person,
                "origin": origins(coded),
                "negative": without_growth(coded),
                "diagnostic": diagnostic(coded),
            }
        )
        self.notes += coded.notes
        self._antibiograms: dict[str | None, Antibiogram] = {}

    def rows(self, kind: str | None = None, *, negatives: bool = False) -> pd.DataFrame:
        """Return the rows of one kind of specimen."""
        kept = self.each["diagnostic"] & (self.each["organism"].notna() | negatives)
        kept &= (self.each["kind"] == kind) if kind else True
        if not kept.any():
            raise InputError(f"There are no isolates{f' from {kind.lower()}' if kind else ''}.")
        rows = kept.to_numpy()[self.coded.isolate]
        origin = relabelled(self.each["origin"].to_numpy(), ORIGINS)[self.coded.isolate[rows]]
        return self.cultures[rows].assign(origin=origin)

    def patients(self, *keys: str, kind: str | None = None) -> pd.Series:
        """Count the patients with an isolate, by some of the columns of `each`."""
        own = self.each[self.each["diagnostic"] & self.each["organism"].notna()]
        own = own[own["kind"] == kind] if kind else own
        return own.groupby(list(keys), observed=True)["person"].nunique()

    @cached_property
    def rare(self) -> set[str]:
        """The organisms that are not named at all."""
        everyone = self.each.groupby("organism", observed=True)["person"].nunique()
        return set(everyone.index[everyone < self.least])

    def _noted(self, table: pd.DataFrame) -> pd.DataFrame:
        self.notes += notes_of(table)
        table.attrs = {}
        return table

    def _shown(self, table: pd.DataFrame, *sizes: str) -> pd.DataFrame:
        table = table[(table[list(sizes)] >= max(self.least, 1)).all(axis=1)]
        if table.empty:
            raise InputError(f"No group has {max(self.least, 1)} patients with such a result.")
        return table.reset_index(drop=True)

    def specimens(self) -> pd.DataFrame:
        own = self.each[self.each["diagnostic"]]
        if own["specimen"].isna().all():
            raise InputError("The files do not say what the specimens are.")
        groups = own.groupby("specimen", observed=True)
        table = pd.DataFrame(
            {
                "patients_sampled": groups["person"].nunique().where(groups["negative"].any()),
                "patients_with_isolates": self.patients("specimen"),
                "isolates": groups["organism"].count(),
            }
        )
        table = (
            table.dropna(axis=1, how="all").astype("Int64").dropna(subset="patients_with_isolates")
        )
        table = table.sort_values("isolates", ascending=False).reset_index()
        return self._shown(table, "patients_with_isolates")

    def organisms(self) -> pd.DataFrame:
        counts = {title: self.patients("organism", kind=kind) for title, kind in SPECIMENS.items()}
        table = pd.DataFrame({title: own for title, own in counts.items() if len(own)})
        table = table.fillna(0).astype("Int64").sort_values("All specimens", ascending=False)
        table = table.mask((table > 0) & (table < self.least)).dropna(subset="All specimens")
        return self._shown(table.reset_index().astype({"organism": str}), "All specimens")

    def antibiogram(self, kind: str | None) -> Antibiogram:
        result = antibiogram(self.rows(kind), suppress=self.least, minimum=self.minimum, mrsa=True)
        self._antibiograms[kind] = result
        if result.shared().empty:
            raise InputError(f"No organism has results for {self.least} patients.")
        self.notes += result.notes if kind is None else []
        return result

    def uncalled(self) -> pd.DataFrame:
        whole = self._antibiograms.get(None)
        return pd.DataFrame() if whole is None else shared_uncalled(whole)

    def _first(self, kind: str | None) -> pd.DataFrame:
        """Return each patient's first isolate of an organism that was tested, with phenotypes."""
        rows = self.rows(kind)
        coded, found = Coded(rows), phenotypes(rows, inferred=True)
        tested = coded.each("antibiotic").notna().to_numpy()
        found["person"] = coded.person
        found["origin"] = coded.each("origin").array
        return found[select(coded, "m39", tested=tested)].astype({"organism": str})

    @cached_property
    def _firsts(self) -> dict[str, pd.DataFrame]:
        kinds = {"All specimens": None, "Blood": "BLOOD"}
        found = {title: _or_none(self._first, kind) for title, kind in kinds.items()}
        if found["All specimens"] is None:
            raise InputError("There are no results with a call.")
        return {title: own for title, own in found.items() if own is not None}

    def _resistant(self, first: pd.DataFrame, by: list[str]) -> pd.DataFrame:
        long = first.melt(["person", "organism", *by], list(PHENOTYPES), "resistant_to", "found")
        long = long.dropna(subset="found").assign(found=lambda rows: rows["found"].astype(bool))
        groups = long.groupby(["organism", "resistant_to", *by], observed=True)
        table = groups.agg(
            patients=("person", "nunique"), tested=("found", "size"), resistant=("found", "sum")
        ).reset_index()
        table["resistant_to"] = table["resistant_to"].map(PHENOTYPES)
        size = table.groupby("organism")["tested"].transform("max")
        table = table.iloc[np.argsort(-size.to_numpy(), kind="stable")]
        lower, upper = exact_interval(table["resistant"], table["tested"])
        return table.assign(
            estimate=share(table["resistant"], table["tested"]), lower=lower, upper=upper
        )

    def phenotypes(self) -> pd.DataFrame:
        parts = {title: self._resistant(own, []) for title, own in self._firsts.items()}
        table = pd.concat(parts, names=["specimen", None]).reset_index("specimen")
        return self._shown(table, "patients").drop(columns="patients")

    def phenotypes_by_origin(self) -> pd.DataFrame:
        self._need_origins()
        if "Blood" not in self._firsts:
            raise InputError("No isolate from blood has a result.")
        table = self._resistant(self._firsts["Blood"], ["origin"]).reset_index(drop=True)
        table = self._with_origin_shown(table[table["origin"] != "unknown"])
        table = self._whole_groups(table, ["organism", "resistant_to"], "patients")
        return self._shown(table, "patients").drop(columns="patients")

    def priorities(self) -> pd.DataFrame:
        table = self._noted(priority_pathogens(self.rows()))
        # A patient may have several first isolates in one entry, so its patients are counted too.
        first = self._firsts["All specimens"]
        lines = first["organism"].map(lineage)
        within = [lines.map(lambda own, name=name: name in own) for name in table["pathogen"]]
        named = np.array([first["person"][own].nunique() for own in within], int)
        table["patients"] = np.where(named > 0, named, table["tested"])
        return self._shown(table, "patients", "tested").drop(columns="patients")

    def multidrug(self) -> pd.DataFrame:
        first = self._firsts["All specimens"].dropna(subset="mdr")
        groups = first.groupby("organism")
        table = pd.crosstab(first["organism"], first["mdr"].astype(str).replace("no", "not_MDR"))
        table = table.reindex(columns=["not_MDR", "MDR", "XDR", "PDR", "unknown"], fill_value=0)
        table.insert(0, "isolates", groups.size())
        table = table.assign(patients=groups["person"].nunique()).rename_axis(columns=None)
        table = table.sort_values("isolates", ascending=False).reset_index()
        return self._shown(table, "patients").drop(columns="patients")

    def incidence(self) -> pd.DataFrame:
        blood = self.rows("BLOOD", negatives=True)
        every = self._noted(incidence(blood))
        parts, coded = [every.assign(resistant_to="")], Coded(blood)
        found = _or_none(phenotypes, self.rows("BLOOD"))
        for column, drugs in PHENOTYPES.items():
            if found is None:
                break
            marks = np.full(coded.size, -1)
            marks[coded.organism.codes >= 0] = found[column].fillna(False).to_numpy(int) - 1
            marked = blood.assign(resistant_to=relabelled(marks[coded.isolate], [drugs]))
            own = incidence(marked, by="resistant_to")
            parts.append(own.dropna(subset="resistant_to"))
        table = pd.concat(parts).astype({"resistant_to": str})
        place = pd.Index(every["organism"]).get_indexer(table["organism"])
        table = table.iloc[np.argsort(place, kind="stable")]
        return self._shown(_rates(table, ["organism", "resistant_to"]), "cases")

    def _need_origins(self) -> None:
        # Outpatients alone would show no infection as the hospital's.
        if np.isnat(self.coded.days("admitted")).all() and HOSPITAL not in set(self.each["origin"]):
            raise InputError("No admissions were given, and the files have no dates of admission.")

    def _whole_groups(self, table: pd.DataFrame, keys: list[str], size: str) -> pd.DataFrame:
        """Leave out small rows, and as many more as keep them from being worked out."""
        ordered = table.sort_values(size, kind="stable")
        before = ordered.groupby(keys, observed=True)[size].cumsum() - ordered[size]
        hidden = (ordered[size] < self.least) | ((before > 0) & (before < self.least))
        return table[~hidden.sort_index()]

    @cached_property
    def _origin_cases(self) -> pd.DataFrame:
        """Count patients as `incidence` does, by the origin of their first isolate from blood."""
        self._need_origins()
        blood = Cultures(self.rows("BLOOD"), "origin")
        return blood.counted(blood.first(), n=("_person", "size"))

    def _with_origin_shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows whose organism and origin have a number in `origins`."""
        keys = ["organism", "origin"]
        shown = self._whole_groups(self._origin_cases, ["organism"], "n")[keys].astype(str)
        pairs = pd.MultiIndex.from_frame(table[keys].astype(str))
        return table[pairs.isin(pd.MultiIndex.from_frame(shown))]

    def origins(self) -> pd.DataFrame:
        cases = self._origin_cases.copy()
        total = cases.groupby("organism")["n"].sum().sort_values(ascending=False)
        hidden = cases.index.difference(self._whole_groups(cases, ["organism"], "n").index)
        cases.loc[hidden, "n"] = -1
        table = cases.astype({"origin": str}).pivot(index="organism", columns="origin", values="n")
        table = table.reindex(total.index, columns=[*ORIGINS[1:], ORIGINS[0]]).fillna(0)
        table = table.mask(table < 0).astype("Int64").rename_axis(columns=None)
        table.insert(0, "patients", total)
        return self._shown(table.reset_index(), "patients")

    def rates(self, per: str, origin: str) -> pd.DataFrame:
        if self.stays is None:
            raise InputError("No admissions were given.")
        table = self._noted(incidence(self.rows("BLOOD"), per, self.stays, by="origin"))
        table = self._with_origin_shown(table)
        return self._shown(_rates(table[table["origin"] == origin], ["organism"]), "cases")

    def deaths(self) -> pd.DataFrame:
        if "died" not in self.cultures:
            raise InputError("No admissions were given.")
        table = self._with_origin_shown(self._noted(mortality(self.rows("BLOOD"), by="origin")))
        size = table.groupby("organism")["patients"].transform("sum")
        table = table.assign(size=-size).sort_values(["size", "organism", "origin"])
        return self._shown(table[["organism", "origin", *table.columns[2:-1]]], "patients")

    def mics(self) -> pd.DataFrame:
        table = self._noted(mic_summary(self.rows(), rule="m39"))
        table["patients"] = table["organism"].map(self.patients("organism")).astype(int)
        places = {drug: place for place, drug in enumerate(antibiotic_order())}
        table = table.assign(size=-table["patients"], place=table["antibiotic"].map(places))
        table = self._shown(table.sort_values(["size", "organism", "place"]), "patients", "tested")
        # The ends of a range are single isolates.
        return table[["organism", "antibiotic", "tested", "mic50", "mic90"]]

    def mic_counts(self) -> pd.DataFrame:
        """Return the distributions of the commonest pairs that have `minimum` MICs."""
        coded = Coded(self.rows())
        counts = mic_counts(coded, select(coded, "m39"), np.zeros(coded.size, int))
        counts = counts[~counts["organism"].isin(self.rare)]
        pairs = counts.groupby(["organism", "antibiotic"], observed=True)["isolates"]
        sizes = pairs.sum()
        drawn = sizes[sizes >= max(self.minimum, self.least)].nlargest(_MOST_DRAWN).index
        keys = pd.MultiIndex.from_frame(counts[["organism", "antibiotic"]])
        return counts.loc[keys.isin(drawn), ["organism", "antibiotic", "mic", "isolates"]]

    def guideline(self) -> str | None:
        """Return the packaged guideline whose limits fit the calls, or None if it is another."""
        stated = {str(name) for name in self.coded.labels("guideline")[1]}
        packaged = stated.intersection(packaged_breakpoints()["guideline"].unique())
        if any("EUCAST" not in name.upper() for name in stated):
            return None
        return max(packaged, default=DEFAULT_GUIDELINE)

    def alerts(self) -> pd.DataFrame:
        found = alerts(self.rows()).astype({"organism": str})
        if found.empty:
            raise InputError("No result is exceptional or implausible.")
        found["organism"] = found["organism"].mask(found["organism"].isin(self.rare), "(rare)")
        found["alert"] = found["alert"].astype(str).mask(found["organism"] == "(rare)", "")
        found["antibiotic"] = found["antibiotic"].astype(str).mask(found["alert"] == "", "")
        keys = ["kind", "organism", "antibiotic", "alert"]
        table = found.groupby(keys, observed=True, sort=False).size().reset_index(name="isolates")
        few = table["isolates"] < self.least
        counts = table["isolates"].map("{:,}".format).mask(few, f"fewer than {self.least}")
        return table.assign(isolates=counts).astype({"kind": str})


def _capitalised(name: str) -> str:
    return name.upper() if name in ("csf", "bal") else name[:1].upper() + name[1:]


def _or_none(make: Callable[..., pd.DataFrame], given: object) -> pd.DataFrame | None:
    try:
        return make(given)
    except InputError:
        return None


def _rates(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rates = 100_000 * table[["estimate", "lower", "upper"]].rename(columns={"estimate": "rate"})
    return pd.concat([table[[*keys, "cases", "denominator"]], rates], axis=1)
