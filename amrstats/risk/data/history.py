"""`history_features`: what was known of a patient before each specimen was taken.

Each record counts over one run of days: from when it is both old enough and known, until it
leaves the window. A feature is then the number of runs that cover a specimen's day.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_choice, check_columns, check_whole, first_rows, listed
from amrstats.errors import InputError, Message
from amrstats.numerics.shares.intervals import share
from amrstats.readers.identifiers import without_placeholders
from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.risk.data.columns import Labels, as_labels, respelled
from amrstats.risk.data.patients import by_laboratory
from amrstats.risk.data.records import SPELLINGS, Records, antibiotic_in, are_local
from amrstats.risk.data.results import resistance
from amrstats.tables.labels import combinations
from amrstats.tables.notes import Notes, inherit

MAX_CELLS = 2_000_000_000
REPORTING_DAYS = 3
PRESSURE_DAYS = (90, 7)
_FAR = 2**22  # days; further than any two dates lie apart


class _Timeline:
    """The specimens in order of owner (a patient or a place) and day."""

    def __init__(self, owner: np.ndarray, day: np.ndarray) -> None:
        keys = _key(owner, day)
        order = np.argsort(keys)
        self.keys, self.place = keys[order], np.empty_like(order)
        self.place[order] = np.arange(len(order))

    def position(self, owner: np.ndarray, day: np.ndarray) -> np.ndarray:
        """Count the specimens before each owner's day. It is quickest if these are in order."""
        return self.keys.searchsorted(_key(owner, day))

    def covered(self, opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
        """Count, for each specimen, the runs of positions that include its own."""
        steps = np.bincount(opens, minlength=len(self.keys) + 1)
        np.subtract.at(steps, np.maximum(opens, closes), 1)
        return steps.cumsum(out=steps).take(self.place)


def _key(owner: np.ndarray, day: np.ndarray) -> np.ndarray:
    return owner.astype(np.int64) * 4 * _FAR + day.clip(-_FAR, _FAR).astype(np.int64)


def _by_label(labels: Labels, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    codes, names = labels
    groups = pd.Series(rows).groupby(codes[rows]).indices
    for code in np.argsort(names):
        yield names[code], rows[groups.get(code, [])]


def _slug(text: str | None) -> str:
    return "_".join(re.findall(r"[^\W_]+", (text or "").casefold()))


def _drug(text: str) -> str:
    return _slug(antibiotic_name(text) or text)


def _organism(text: str) -> str:
    name = organism_name(text)
    return _slug(text if name is None else name)


def _shared(ours: Labels, theirs: Labels) -> np.ndarray:
    """Return their rows' codes in our names; -1 for a name that we lack."""
    return np.append(pd.Index(ours[1]).get_indexer(pd.Index(theirs[1])), -1)[theirs[0]]


class _History:
    def __init__(self, specimens: Records, windows: list[int], shared: bool, notes: Notes) -> None:
        self.specimens, self.windows, self.shared, self.notes = specimens, windows, shared, notes
        ids = specimens.need("patient")
        self.patients = as_labels(without_placeholders(ids, notes))
        self.day = specimens.days("date")
        if (bad := np.isnan(self.day) | (not self.patients[1])).any():
            raise InputError(
                f"Specimens need a patient and a date; one is missing in "
                f"{first_rows(ids[bad])}. Fill it in, or leave these rows out."
            )
        if nameless := np.count_nonzero(self.patients[0] < 0):
            notes.add(f"{nameless:,} specimen(s) have no patient, and so have no history.")
        self.features: dict[str, np.ndarray] = {}
        self.earliest = self.day.min(initial=np.inf)

    def _match(self, records: Records, number: np.ndarray) -> np.ndarray:
        """Lay out the specimens by patient, and return each record's patient."""
        n, both = len(self.day), np.r_[self.patients[0], number]
        if not self.shared and self.specimens.find("laboratory") is not None:
            ours, theirs = (table.labels("laboratory") for table in (self.specimens, records))
            elsewhere = np.where(theirs[0] < 0, -1, len(ours[1]))
            known = _shared(ours, theirs)
            apart, several = by_laboratory(
                both, np.r_[ours[0], np.where(known < 0, elsewhere, known)]
            )
            found = f"{several:,} patient number(s) are in several laboratories or hospitals,"
            if several and theirs[1]:
                both = apart
                cause = f"{found} and count as a patient in each."
                remedy = "If all use the same numbers, pass shared_numbers=True."
                self.notes.add(Message(cause, remedy, code="shared_numbers"))
            elif several:
                self.notes.add(
                    f"{found} but {records.what} names none. If each has its own, add that column."
                )
        self.timeline = _Timeline(both[:n], self.day)
        return both[n:]

    def read(self, records: Records, delay: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each record's patient, its day, and the first whole day on which it is known."""
        records.need("patient")
        theirs, day, reported = records.labels("patient"), *map(records.days, ("date", "reported"))
        patient = self._match(records, _shared(self.patients, theirs))
        if lacking := np.count_nonzero((theirs[0] < 0) | np.isnan(day)):
            self.notes.add(f"{lacking:,} row(s) of {records.what} lack a patient or a date.")
        if len(patient) and len(self.day) and patient.max() < 0:
            self.notes.add(f"No patient of {records.what} has a specimen. Check their numbers.")
        self.earliest = np.fmin.reduce(day, initial=self.earliest)
        known = np.where(np.isnan(reported), day + delay, np.maximum(reported, day)) + 1
        return np.where(np.isnan(day), -1, patient), day, known

    def add(
        self, kind: str, labels: Labels, patient: np.ndarray, first: np.ndarray, day: np.ndarray
    ) -> None:
        if (len(labels[1]) * len(self.windows) + len(self.features)) * len(self.day) > MAX_CELLS:
            raise InputError(
                f"{len(labels[1]):,} kinds of {kind} would make over {MAX_CELLS:,} cells, the "
                "limit. Gather them into broader groups, or use fewer windows."
            )
        ours = np.flatnonzero((patient >= 0) & (labels[0] >= 0))
        ours = ours[np.argsort(_key(patient[ours], day[ours]))]
        position = self.timeline.position
        opens = position(patient[ours], first[ours])
        seen = opens < position(patient[ours], day[ours] + self.windows[-1] + 1)
        ours, opens = ours[seen], opens[seen]
        closes = {w: position(patient[ours], day[ours] + w + 1) for w in self.windows}
        for name, rows in _by_label((labels[0][ours], labels[1]), np.arange(len(ours))):
            # A label that no specimen sees gets no column, or else a later record could be seen.
            for window in self.windows if len(rows) else []:
                runs = self.timeline.covered(opens[rows], closes[window][rows])
                self.features[f"prior_{kind}_{name}_{window}d"] = (runs > 0).view(np.int8)

    def add_results(self, results: Records, lag: int, intermediate: str | None) -> None:
        patient, day, known = self.read(results, REPORTING_DAYS)
        first = np.maximum(known, day + lag)
        if results.find("organism") is None or results.find("antibiotic") is not None:
            results.need("antibiotic")
            drugs = results.labels("antibiotic", _drug)
            resistant = resistance(results.need("sir"), results.table, intermediate)
            self.add("resistance", drugs, np.where(resistant == 1, patient, -1), first, day)
            self._add_pressure(results, drugs, resistant, day, known)
        self.add("organism", results.labels("organism", _organism), patient, first, day)

    def add_prescriptions(self, prescriptions: Records, lag: int) -> None:
        patient, day, known = self.read(prescriptions)
        orders = prescriptions.need("antibiotic")
        drugs = prescriptions.labels("antibiotic", antibiotic_in)
        # A column of all orders is sifted for antibiotics; one of antibiotics is taken on trust.
        if str(orders.name).casefold() == "antibiotic" or not drugs[1]:
            drugs = prescriptions.labels("antibiotic", lambda text: antibiotic_in(text) or text)
        elif other := np.count_nonzero(drugs[0] < 0):
            self.notes.add(
                f"{other:,} prescription(s) name no known antibiotic, and were left out."
            )
        if (local := are_local(prescriptions) & (drugs[0] >= 0)).any():
            self.notes.add(
                f"{local.sum():,} prescription(s) are not systemic, such as eye drops or creams, "
                f"and were left out: {listed(orders[local].unique(), 4)}."
            )
            patient = np.where(local, -1, patient)
        first, last = np.maximum(known, day + lag), np.fmax(day, prescriptions.days("stop"))
        self.add("exposure", respelled(drugs, _slug), patient, first, last)
        classes = respelled(drugs, lambda name: _slug(antibiotic_class(name)))
        self.add("class", classes, patient, first, last)

    def add_events(self, events: Records) -> None:
        patient, day, known = self.read(events)
        kinds = events.labels("event", _slug)
        if events.find("event") is None:
            kinds = np.zeros(len(day), np.intp), ["any"]
        self.add("event", kinds, patient, known, np.fmax(day, events.days("stop")))

    def add_other_sites(self) -> None:
        """Mark the other types of specimen that were taken from the patient on the same day."""
        self.specimens.need("specimen")
        patient, kinds = (
            self._match(self.specimens, self.patients[0]),
            self.specimens.labels("specimen", _slug),
        )
        visit = combinations([patient, pd.factorize(self.day)[0]], sort=False)[0]
        for name, rows in _by_label(kinds, np.flatnonzero(patient >= 0)):
            taken = np.isin(visit, visit[rows])
            taken[rows] = False
            self.features[f"also_{name}"] = taken.view(np.int8)

    def _add_pressure(
        self,
        results: Records,
        drugs: Labels,
        resistant: np.ndarray,
        day: np.ndarray,
        known: np.ndarray,
    ) -> None:
        both = [
            name
            for name in ("specimen", "hospital", "department", "ward")
            if self.specimens.find(name) is not None and results.find(name) is not None
        ]
        levels: dict[str, list[str]] = {
            "overall": [],
            "hospital": [name for name in ("hospital", "department") if name in both],
            "ward": [name for name in ("hospital", "ward") if name in both and "ward" in both],
        }
        tested = np.flatnonzero(~np.isnan(resistant + day) & (drugs[0] >= 0))
        first = np.maximum(known, day + PRESSURE_DAYS[1])
        tested = tested[np.argsort(first[tested])]
        # Each number is judged once: a patient with many results is no stand-in for that.
        ids = results.need("patient")
        real = ids.isin(without_placeholders(ids.drop_duplicates()).dropna())
        patient = np.where(real, results.labels("patient")[0], -1)[tested]
        sample, laboratory = (
            results.labels(name)[0][tested] for name in ("specimen", "laboratory")
        )
        first, day, drugs = first[tested], day[tested], (drugs[0][tested], drugs[1])
        # One patient's results of one day and specimen type are one specimen, R if any is.
        patient = np.where(patient < 0, len(results.table) + tested, patient)
        parts = [patient, pd.factorize(day)[0], sample, drugs[0], laboratory * (not self.shared)]
        unit = combinations(parts, sort=False)[0]
        for level, names in levels.items():
            if not names and level != "overall":
                continue
            ours, theirs = self._places(results, names + ["specimen"] * ("specimen" in both))
            theirs, timeline = theirs[tested], _Timeline(ours, self.day)
            opens = timeline.position(theirs, first)
            closes = timeline.position(theirs, day + PRESSURE_DAYS[0] + 1)
            specimen = unit * (theirs.max(initial=0) + 1) + theirs
            found, among = (
                _by_label(drugs, rows[~pd.Index(specimen[rows]).duplicated()])
                for rows in (np.flatnonzero(resistant[tested] == 1), np.arange(len(tested)))
            )
            for (drug, some), (_, rows) in zip(found, among, strict=True):
                if (total := timeline.covered(opens[rows], closes[rows])).any():
                    count = timeline.covered(opens[some], closes[some])
                    self.features[f"pressure_{drug}_{level}"] = share(count, total)

    def _places(self, results: Records, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Number the places of specimens and of results alike. Unknown ones match nothing."""
        n = len(self.day)
        codes = [np.zeros(n + len(results.table), np.intp)]
        for name in names:
            ours = self.specimens.labels(name)
            theirs = _shared(ours, results.labels(name))
            codes.append(np.r_[ours[0], np.where(theirs < 0, len(ours[1]), theirs)])
        place = combinations(codes, sort=False)[0]
        return place[:n], place[n:]


def history_features(
    specimens: pd.DataFrame,
    *,
    results: pd.DataFrame | None = None,
    prescriptions: pd.DataFrame | None = None,
    events: pd.DataFrame | None = None,
    windows: Any = (14, 30, 90, 180),
    result_lag: int = 0,
    exposure_lag: int = 0,
    intermediate: str | None = None,
    columns: Mapping[str, Any] | None = None,
    like: Any = None,
    other_sites: bool = False,
    shared_numbers: bool = False,
) -> pd.DataFrame:
    """Describe each patient's past, as it was known before the day of each specimen.

    Parameters
    ----------
    specimens : pandas.DataFrame
        `patient` and `date`, and for colonisation pressure any of `ward`, `hospital`,
        `department` and `specimen` (its type).
    results : pandas.DataFrame, optional
        `patient`, `date` (of collection), `antibiotic` and `sir`; also `organism`, the places
        above, and `reported`, without which a result is taken as reported after 3 days.
    prescriptions : pandas.DataFrame, optional
        `patient`, `date` and `antibiotic` or `drug`; also `stop` and `route`. Only systemic
        drugs count.
    events : pandas.DataFrame, optional
        Admissions, diagnoses and the like: `patient`, `date` and `event`; also `stop` and
        `reported`.
    windows : list of int
        Days before the specimen. Each window includes the shorter ones.
    result_lag, exposure_lag : int, default 0
        Results, and prescriptions, count only if at least this many days old.
    intermediate : {"susceptible", "resistant", "drop"}, optional
        How I counts. By default as the results' guideline says, or else as susceptible.
    columns : dict, optional
        Your name, or names, for any of ours: `{"date": ["taken", "given"]}`.
    like : DataFrame or list of str, optional
        Return just these features, such as those that a model was trained on.
    other_sites : bool, default False
        Add `also_TYPE`: whether another type of specimen was taken on the same day.
    shared_numbers : bool, default False
        Whether one number is one patient in every `laboratory` or `hospital`.

    Returns
    -------
    pandas.DataFrame
        On the specimens' index: 0 or 1 in `prior_KIND_NAME_30d` for resistance, organism,
        exposure, class and event; shares in `pressure_DRUG_LEVEL`; and `incomplete_history`.

    Examples
    --------
    >>> specimens = pd.DataFrame({"patient": [1, 1], "date": ["2024-03-01", "2024-03-20"]})
    >>> results = specimens.assign(antibiotic="CIP", sir="R")
    >>> history = amr.history_features(specimens, results=results, windows=[30])
    >>> history["prior_resistance_ciprofloxacin_30d"].tolist()
    [0, 1]
    """
    spans = list(windows) if np.iterable(windows) else [windows]
    for window in spans or [None]:
        check_whole("windows", window)
    check_whole("result_lag", result_lag, 0)
    check_whole("exposure_lag", exposure_lag, 0)
    if results is None and prescriptions is None and events is None:
        raise InputError("Give results=, prescriptions= or events= to make a history from.")
    columns = {k: v if isinstance(v, list | tuple) else [v] for k, v in (columns or {}).items()}
    given = [table for table in (specimens, results, prescriptions, events) if table is not None]
    for table in given:
        check_columns(table, what="Each table")
    for name, theirs in columns.items():
        check_choice("columns", name, SPELLINGS)
        for column in theirs:
            if not any(column in table for table in given):
                raise InputError(f"No table has the column {column!r} that columns= names.")

    notes = Notes()
    history = _History(
        Records("specimens", specimens, columns), sorted(set(spans)), shared_numbers, notes
    )
    if results is not None:
        history.add_results(Records("results", results, columns), result_lag, intermediate)
    if prescriptions is not None:
        history.add_prescriptions(Records("prescriptions", prescriptions, columns), exposure_lag)
    if events is not None:
        history.add_events(Records("events", events, columns))
    if other_sites:
        history.add_other_sites()
    features = history.features
    unseen = (history.day - max(spans) < history.earliest) | (history.patients[0] < 0)
    features["incomplete_history"] = unseen.view(np.int8)
    if like is not None:
        absent: dict[str, Any] = {"prior": np.zeros(len(specimens), np.int8), "pressure": np.nan}
        absent |= {"also": absent["prior"]} if other_sites else {}
        kinds = {name: str(name).partition("_")[0] for name in like}
        features = {
            name: features[name] if name in features else absent[kind]
            for name, kind in kinds.items()
            if name in features or kind in absent
        }
    return inherit(pd.DataFrame(features, specimens.index), *given, notes=notes)
