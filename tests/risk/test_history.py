import math
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amrstats as amr
from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name
from amrstats.reference.organisms import organism_name
from amrstats.risk.data.history import _slug as slug
from amrstats.risk.data.records import antibiotic_in

DAY = pd.Timedelta(days=1)


def in_days(table):
    dates = {"date", "reported", "stop"} & set(table)
    days = {name: (table[name] - pd.Timestamp(0)).dt.days for name in dates}
    return table.assign(**days).to_dict("records")


def slowly(specimens, results, prescriptions, events, windows, result_lag=0, exposure_lag=0):
    """Look through every record for every specimen."""
    results, prescriptions, events = map(in_days, (results, prescriptions, events))
    rows = []
    for specimen in in_days(specimens):
        today, row, facts, pressure = specimen["date"], {}, [], {}
        for r in results:
            reported = r["date"] + 3 if math.isnan(r["reported"]) else r["reported"]
            age = today - r["date"]
            if reported >= today or not 1 <= age <= max(*windows, 90):
                continue
            drug = pd.notna(r["antibiotic"]) and slug(
                antibiotic_name(r["antibiotic"]) or r["antibiotic"]
            )
            if r["patient"] == specimen["patient"] and age >= result_lag:
                facts += [(f"resistance_{drug}", age)] * (r["sir"] == "R")
                if pd.notna(r["organism"]):
                    name = organism_name(r["organism"])
                    facts += [(f"organism_{slug(name or r['organism'])}", age)] * (name != "")
            if 7 <= age <= 90 and r["sir"] in ("S", "I", "R"):
                same_ward = "ward" in r and r["ward"] == specimen["ward"]
                for level in ["overall"] + ["ward"] * same_ward:
                    seen = pressure.setdefault(f"pressure_{drug}_{level}", {})
                    key = r["patient"], r["date"], r.get("specimen")
                    seen[key] = seen.get(key, False) or r["sir"] == "R"
        for p in prescriptions:
            age = today - p["date"]
            if p["patient"] == specimen["patient"] and age >= max(exposure_lag, 1):
                if pd.notna(p["stop"]):
                    age = min(age, today - p["stop"])
                drug = antibiotic_in(p["drug"].casefold())
                facts += [(f"exposure_{slug(drug)}", age)]
                facts += [(f"class_{slug(antibiotic_class(drug))}", age)]
        for e in events:
            if e["patient"] == specimen["patient"] and e["date"] < today:
                facts.append((f"event_{slug(e['event'])}", today - e["date"]))
        row |= {f"prior_{name}_{w}d": 1 for name, age in facts for w in windows if age <= w}
        rows.append(row | {name: np.mean(list(seen.values())) for name, seen in pressure.items()})
    return pd.DataFrame(rows, specimens.index, dtype=float)


def assert_same(fast, slow):
    fast = fast.drop(columns="incomplete_history").astype(float)
    assert set(slow) <= set(fast)
    slow = slow.reindex(columns=fast.columns)
    slow = slow.fillna({name: 0 for name in slow if name.startswith("prior")})
    pd.testing.assert_frame_equal(fast, slow, check_column_type=False)


def records(seed, rows=40):
    rng = np.random.default_rng(seed)

    def table(n, **choices):
        dates = pd.Timestamp("1969-11-01") + pd.to_timedelta(rng.integers(0, 130, n), "D")
        drawn = {name: rng.choice(np.array(values, object), n) for name, values in choices.items()}
        return pd.DataFrame({"patient": rng.integers(0, 3, n), "date": dates} | drawn)

    def later(rows):
        return (rows["date"] + rng.integers(-1, 12, len(rows)) * DAY).mask(
            rng.random(len(rows)) < 0.4
        )

    specimens = table(12, ward=["A", "B"]).set_axis(rng.integers(0, 9, 12))
    results = table(
        rows,
        antibiotic=["CIP", "ciprofloxacin", "GEN"],
        sir=["S", "I", "R", "R", None],
        organism=["eco", "K. pneumoniae", "no growth"],
        ward=["A", "B", "C"],
    ).assign(reported=later)
    orders = table(rows, drug=["CefePIME", "Vancomycin Oral Liquid", "ceftriaxone"]).assign(
        stop=later
    )
    events = table(rows, event=["admission", "Diabetes"])
    return specimens, {"results": results, "prescriptions": orders, "events": events}


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(0, 60), st.integers(0, 8), st.integers(0, 3))
def test_equals_the_slow_version(seed, rows, result_lag, exposure_lag):
    specimens, tables = records(seed, rows)
    options = {"windows": (1, 7, 30), "result_lag": result_lag, "exposure_lag": exposure_lag}
    fast = amr.history_features(specimens, **tables, **options)
    assert_same(fast, slowly(specimens, **tables, **options))


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_later_events_change_nothing(seed):
    specimens, tables = records(seed)
    specimen = specimens.head(1)
    today, changed = specimen["date"].iloc[0], {}
    for name, table in tables.items():
        late = table["date"] >= today
        if name == "results":
            late |= table["reported"].fillna(table["date"] + 3 * DAY) >= today
        new = {"sir": "R", "antibiotic": "MEM", "organism": "sau", "drug": "MEM", "event": "x"}
        other = table[late].assign(**{k: v for k, v in new.items() if k in table})
        changed[name] = pd.concat([other, table[~late], other.assign(date=today + DAY / 2)])
    pd.testing.assert_frame_equal(
        amr.history_features(specimen, **changed), amr.history_features(specimen, **tables)
    )


@pytest.mark.filterwarnings("ignore:.* prescription")
def test_real_records(shared):
    folder = shared / "data/isolates/ehr"
    micro, orders, stays = (
        pd.read_csv(folder / f"{name}.csv.gz")
        for name in ("microbiologyevents", "prescriptions", "admissions")
    )
    specimens = micro.drop_duplicates("micro_specimen_id")[["subject_id", "chartdate"]]
    fast = amr.history_features(
        specimens, results=micro, prescriptions=orders, events=stays, columns={"stop": "stoptime"}
    )

    def tidy(table, **ours):
        table = pd.DataFrame(
            {"patient": table["subject_id"]} | {k: table[v] for k, v in ours.items()}
        )
        dates = {"date", "reported", "stop"} & set(table)
        return table.assign(**{k: pd.to_datetime(table[k]).dt.normalize() for k in dates})

    orders = orders[orders["drug"].str.casefold().map(antibiotic_in).notna()]
    orders = orders[orders["route"].isin(["IV", "PO", "PO/NG", "NG", "ORAL"])]
    names = {"antibiotic": "ab_name", "sir": "interpretation", "organism": "org_name"}
    names["specimen"] = "spec_type_desc"
    slow = slowly(
        tidy(specimens, date="chartdate"),
        tidy(micro.dropna(subset="org_name"), date="chartdate", reported="storedate", **names),
        tidy(orders, date="starttime", stop="stoptime", drug="drug"),
        tidy(stays, date="admittime", event="admission_type"),
        (14, 30, 90, 180),
    )
    assert slow.shape[1] > 300
    assert_same(fast, slow)


def test_edges_places_and_spellings():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 3, 4, 6, 7, 14, 15, 90, 91], "D")
    specimens = pd.DataFrame({"Patient ID": "7", "date": days.tz_localize("Asia/Tokyo")})
    specimens = specimens.assign(hospital="North", department="ICU", specimen="urine")
    results = pd.DataFrame(
        {
            "patient": [7.0, 8, 9, 10],
            "taken": "01jan2024",
            "antibiotic": "CIP",
            "sir": list("RSSS"),
            "hospital": ["north", "North", "South", "North"],
            "department": "ICU",
            "specimen": ["urine", "urine", "urine", "blood"],
        }
    )
    options = {"results": results, "windows": [14], "columns": {"date": "taken"}}
    found = amr.history_features(specimens, **options)
    assert found["prior_resistance_ciprofloxacin_14d"].tolist() == [0, 0, 1, 1, 1, 1, 0, 0, 0]
    assert found["pressure_ciprofloxacin_hospital"].fillna(-1).tolist() == [-1] * 4 + [0.5] * 4 + [
        -1
    ]
    assert found["pressure_ciprofloxacin_overall"][4] == 1 / 3
    assert found["incomplete_history"].tolist() == [1] * 5 + [0] * 4
    first = amr.history_features(specimens.head(1), **options, like=found)
    pd.testing.assert_frame_equal(first, found.head(1))
    with pytest.raises(amr.InputError, match="results must have a column 'date'"):
        amr.history_features(specimens, results=results)
    with pytest.raises(amr.InputError, match="patient and a date"):
        amr.history_features(specimens.assign(date=pd.NaT), **options)


@pytest.mark.parametrize(
    ("drug", "route", "systemic"),
    [
        ("Ciprofloxacin 0.3% Ophth Soln", None, False),
        ("ciprofloxacin eye drops", None, False),
        ("Ciprofloxacin EAR DROPS", "", False),
        ("Ciprofloxacin", "BOTH EYES", False),
        ("Ciprofloxacin", "Topical", False),
        ("Ciprofloxacin", "OU", False),
        ("Ciprofloxacin for inhalation", None, False),
        ("Ciprofloxacin oral drops", None, True),
        ("Ciprofloxacin 500 mg OD", "per os", True),
        ("Ciprofloxacin 0.2% in saline", "IV", True),
        ("Ciprofloxacin", "subcutaneous", True),
    ],
)
def test_only_systemic_drugs_are_exposures(drug, route, systemic):
    specimens = pd.DataFrame({"patient": [1], "date": ["2024-03-10"]})
    for column in ("drug", "antibiotic"):
        orders = specimens.assign(date="2024-03-01", route=route, **{column: drug})
        with nullcontext() if systemic else pytest.warns(amr.DataWarning, match="not systemic"):
            found = amr.history_features(specimens, prescriptions=orders, windows=[30])
        assert found.filter(like="prior").to_numpy().sum() == 2 * systemic


def test_an_order_is_local_by_its_form_and_not_by_the_illness():
    orders = {
        ("Gentamicin 0.3% drops", None): False,
        ("Chloramphenicol eyedrops", None): False,
        ("Ofloxacin ear drops for ear infection", None): False,
        ("Ciprofloxacin", "OS"): False,
        ("Amoxicillin oral drops", "PO"): True,
        ("Amoxicillin for ear infection", None): True,
        ("Flucloxacillin (skin and soft tissue infection)", "IV"): True,
    }
    specimens = pd.DataFrame({"patient": range(len(orders)), "date": "2024-03-10"})
    given = specimens.assign(date="2024-03-01").join(
        pd.DataFrame(list(orders), columns=["drug", "route"])
    )
    with pytest.warns(amr.DataWarning, match="not systemic"):
        found = amr.history_features(specimens, prescriptions=given, windows=[30])
    assert found.filter(like="prior").any(axis=1).tolist() == list(orders.values())


@pytest.mark.parametrize("column", ["LABORATORY", "hospital"])
def test_laboratories_number_their_own_patients(column):
    specimens = pd.DataFrame({"patient": [1, 1, 2], column: ["A", "B", "B"], "date": "2024-03-20"})
    results = specimens.assign(date="2024-03-01", antibiotic="CIP", sir=list("RSR"))
    options = {"results": results, "windows": [30]}
    with pytest.warns(amr.DataWarning, match="1 patient number.* in several"):
        found = amr.history_features(specimens, **options)
    assert found["prior_resistance_ciprofloxacin_30d"].tolist() == [1, 0, 1]
    assert found["pressure_ciprofloxacin_overall"][0] == 2 / 3
    found = amr.history_features(specimens, **options, shared_numbers=True)
    assert found["prior_resistance_ciprofloxacin_30d"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("nobody", ["999999", "-", "1.23457E+11", "UNKNOWN"])
def test_a_placeholder_has_no_history(nobody):
    specimens = pd.DataFrame({"patient": ["7", nobody, nobody], "date": "2024-03-20"})
    results = specimens.assign(date="2024-03-01", antibiotic="CIP", sir=list("RRS"))
    with pytest.warns(amr.DataWarning, match="no identifier|no patient"):
        found = amr.history_features(specimens, results=results, windows=[19])
    assert found["prior_resistance_ciprofloxacin_19d"].tolist() == [1, 0, 0]
    assert found["incomplete_history"].tolist() == [0, 1, 1]
    assert found["pressure_ciprofloxacin_overall"][0] == 2 / 3


@pytest.mark.parametrize(("guideline", "resistant"), [("CLSI 2024", 1), ("EUCAST 2024", 0)])
def test_an_interpreted_table_follows_its_guideline(guideline, resistant):
    specimens = pd.DataFrame({"patient": [1], "date": "2024-03-20"})
    results = specimens.assign(date="2024-03-01", antibiotic="CIP", sir="I", reported="S")
    found = amr.history_features(specimens, results=results.assign(guideline=guideline), windows=30)
    assert found["pressure_ciprofloxacin_overall"].item() == resistant


def test_other_sites_sampled_on_the_same_day():
    specimens = pd.DataFrame(
        {
            "patient": [1, 1, 1, 2],
            "date": [9, 9, 10, 9],
            "specimen": ["Urine", "Blood", "urine", "Urine"],
        }
    )
    found = amr.history_features(specimens, events=specimens, other_sites=True)
    assert found["also_blood"].tolist() == [1, 0, 0, 0]
    assert found["also_urine"].tolist() == [0, 1, 0, 0]
