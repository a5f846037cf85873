import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import amrstats as amr
from amrstats.lab.hospital.glass import CLASSES, PANELS, glass_specimen

pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")
DAY = pd.Timedelta(days=1)


def hospital(seed, patients=40):
    """Return simulated cultures, and stays that may overlap and run into the next year."""
    rng = np.random.default_rng(seed)

    def days(size):
        return pd.Timestamp("2023-11-01") + pd.to_timedelta(rng.integers(0, 120, size), "D")

    stays = pd.DataFrame({"patient": rng.integers(1, patients, 90), "admitted": days(90)})
    stays = stays.drop_duplicates(ignore_index=True)
    stays["discharged"] = stays["admitted"] + rng.integers(0, 30, len(stays)) * DAY
    stays["died"] = rng.random(len(stays)) < 0.2
    cultures = pd.DataFrame({"patient": rng.integers(1, patients, 190), "date": days(190)})
    cultures["organism"] = rng.choice(["Escherichia coli", "no growth"], 190)
    return cultures.assign(specimen=rng.choice(["blood", "urine"], 190)), stays


@pytest.mark.parametrize("seed", range(4))
def test_each_culture_finds_its_earliest_stay(seed):
    cultures, stays = hospital(seed)
    with pytest.warns(amr.DataWarning, match="in no known stay"):
        linked = amr.link_admissions(cultures, stays)
    assert linked["origin"].nunique() == 2
    for row in linked.itertuples():
        own = stays.query("patient == @row.patient and admitted <= @row.date <= discharged")
        if own.empty:
            assert pd.isna(row.origin) and pd.isna(row.died) and pd.isna(row.admitted)
            continue
        stay = own.loc[own["admitted"].idxmin()]
        origin = "hospital" if (row.date - stay["admitted"]).days >= 2 else "community"
        assert (row.admitted, row.origin, row.died) == (stay["admitted"], origin, stay["died"])


@pytest.mark.parametrize("seed", range(3))
def test_incidence_is_a_slow_count_with_exact_intervals(seed):
    cultures, stays = hospital(seed)
    grown = cultures[cultures["organism"] != "no growth"]
    for row in amr.incidence(cultures, by="specimen").itertuples():
        k, n = (
            own["patient"][own["specimen"] == row.specimen].nunique() for own in (grown, cultures)
        )
        assert (row.cases, row.denominator) == (k, n)
        assert (row.lower, row.upper) == pytest.approx(stats.binomtest(k, n).proportion_ci())
    nights = {
        (stay.patient, stay.admitted + night * DAY)
        for stay in stays.itertuples()
        for night in range(max((stay.discharged - stay.admitted).days, 1))
    }
    for per, days in (("patient-days", [d for _, d in nights]), ("admissions", stays["admitted"])):
        table = amr.incidence(cultures, per, stays, by="year")
        assert table["year"].tolist() == [2023, 2024]
        for row in table.itertuples():
            k = grown["patient"][grown["date"].dt.year == row.year].nunique()
            assert (row.cases, row.denominator) == (k, sum(day.year == row.year for day in days))
            assert stats.poisson.sf(k - 1, row.lower * row.denominator) == pytest.approx(0.025)
            assert stats.poisson.cdf(k, row.upper * row.denominator) == pytest.approx(0.025)


def test_a_column_that_negatives_lack_divides_no_denominator():
    rows = pd.DataFrame({"patient": range(1, 11), "organism": ["sau"] * 4 + [None] * 6})
    table = amr.incidence(rows.assign(mrsa=[True, False, False, False] + [None] * 6), by="mrsa")
    assert table[["cases", "denominator"]].to_numpy().tolist() == [[3, 10], [1, 10]]
    with pytest.raises(amr.InputError, match="no negative cultures"):
        amr.incidence(rows[:4])
    with pytest.raises(amr.InputError, match="need the admissions"):
        amr.incidence(rows, per="admissions")


def test_stays_as_hospitals_write_them(tmp_path):
    (tmp_path / "stays.csv").write_text(
        "HN;Admission date;Discharge date;Gender;Age;Discharge status\n"
        "007;01/03/2024;14/03/2024;F;6m;Expired\n8;01/03/2024;;M;40;\n"
        "9;01/03/2024;09/03/2024;M;80;to hospice\n10;01/03/2024;09/03/2024;M;8;Discharged home\n"
    )
    rows = pd.DataFrame({"patient": [7, 8, 9, 10], "organism": "sau", "date": "2024-03-03"})
    linked = amr.link_admissions(rows, tmp_path / "stays.csv")
    assert linked["died"].tolist() == [True, pd.NA, True, False]
    assert linked["age"].tolist() == [0.5, 40, 80, 8]
    assert set(linked["origin"]) == {"hospital"}
    assert not amr.link_admissions(rows, tmp_path / "stays.csv", hospice=False)["died"][2]
    with pytest.raises(amr.InputError, match="No patient"):
        amr.link_admissions(rows.assign(patient="x"), tmp_path / "stays.csv")
    with pytest.raises(amr.InputError, match="several laboratories"):
        amr.link_admissions(rows.assign(laboratory=list("aabb")), tmp_path / "stays.csv")


@pytest.fixture(scope="module")
def amass(shared):
    folder = shared / "data/isolates/lab"
    with warnings.catch_warnings(action="ignore", category=amr.DataWarning):
        cultures = amr.read_isolates(folder / "amass_microbiology_long.xlsx", negatives=True)
        return amr.link_admissions(cultures, folder / "amass_admissions.xlsx")


def test_the_figures_of_amass_published_report(amass):
    blood = amass[amass["specimen"] == "blood"]
    sau, eco = "Staphylococcus aureus", "Escherichia coli"
    rates = amr.incidence(blood, per="tested patients").set_index("organism")
    assert set(rates["denominator"]) == {15_638}
    assert rates["per_100000"][[sau, eco]].round().tolist() == [614, 2168]
    origins = amr.incidence(blood, by="origin").set_index("organism")["cases"]
    assert (origins[sau].tolist(), origins[eco].tolist()) == ([18, 78], [35, 203, 101])
    with pytest.warns(amr.DataWarning, match="outcome is not known"):
        deaths = amr.mortality(blood, by="origin").set_index("organism")
    assert deaths.loc[sau, ["deaths", "patients"]].to_numpy().tolist() == [[2, 18], [5, 78]]
    assert (blood["organism"] == "Burkholderia pseudomallei").sum() >= 109


def test_glass_asks_for_these_combinations(shared):
    theirs = pd.read_csv(shared / "data/isolates/lab/glass_ris_combinations.csv")
    ours = {(*key, drug) for key, drugs in PANELS.items() for drug in drugs}
    ours |= {(s, p, code) for s, p, d in ours for code in CLASSES if d in CLASSES[code].split()}
    # One class is asked for with no drug of it, and one drug without its class.
    assert ours ^ set(theirs.itertuples(index=False, name=None)) == {
        *(("BLOOD", "ESCCOL", "J01XE"), ("LOWRESP", "STRPNE", "J01CF"))
    }


def test_glass_files_count_first_isolates_and_read_back(tmp_path):
    text = """Patient ID,Date,Sex,Age,Specimen,Organism,CRO,CAZ,MEM MIC,Origin
    1,2024-01-05,F,6m,blood,eco,S,R,,hospital
    1,2024-02-05,F,7m,blood,eco,R,R,,hospital
    1,2024-03-05,F,8m,urine,eco,I,,,community
    2,2024-01-05,M,85,blood,eco,NS,,<=4,
    3,2024-01-05,M,4,blood,no growth,,,,
    4,2023-01-05,M,4,blood,eco,R,,,
    5,2024-01-05,M,4,pus,eco,R,,,
    6,2024-01-05,M,5,stool,Salmonella Typhi,S,,,"""
    (tmp_path / "lab.csv").write_text(text)
    with pytest.warns(amr.DataWarning):
        cultures = amr.read_isolates(tmp_path / "lab.csv", negatives=True)
        files = amr.to_glass(cultures, country="Kenya", year=2024)
    assert "left blank where there are no negative cultures: STOOL, URINE" in repr(files)
    ris = files.ris.set_index(["ANTIBIOTIC", "SPECIMEN", "PATHOGEN", "ORIGIN", "AGEGROUP"])
    kinds = ris.iloc[:, 3:9].idxmax(axis=1)
    assert (ris.iloc[:, 3:9].sum(axis=1) == 1).all()
    assert kinds["CRO"].to_dict() == {
        ("BLOOD", "ESCCOL", "HO", "<1"): "SUSCEPTIBLE",
        ("BLOOD", "ESCCOL", "UNK", "85<"): "NONSUSCEPTIBLE",
        ("STOOL", "SALSPP", "UNK", "05<14"): "SUSCEPTIBLE",
        ("URINE", "ESCCOL", "CO", "<1"): "INTERMEDIATE",
    }
    assert kinds["J01DD"].iloc[0] == "RESISTANT"
    assert kinds["MEM"][:2].tolist() == ["UNKNOWN_NO_AST", "UNKNOWN_NO_BREAKPOINTS"]
    blood = files.sample.query("SPECIMEN == 'BLOOD'")
    assert blood[["NUMSAMPLEDPATIENTS", "NUMINFECTED"]].sum().tolist() == [3, 2]
    with warnings.catch_warnings(action="ignore", category=amr.DataWarning):
        counts = amr.read_counts(files.write(tmp_path / "glass")[0])
    row = counts.query("antibiotic == 'Ceftazidime'")
    assert row[["iso3", "year", "tested", "resistant"]].to_numpy().tolist() == [["KEN", 2024, 1, 1]]


def test_glass_counts_equal_those_of_first_isolates(amass, tmp_path):
    with warnings.catch_warnings(action="ignore", category=amr.DataWarning):
        ris, sample = amr.to_glass(amass, country="THA", year=2016).write(tmp_path)
        back = amr.read_counts(ris)
        ours = amr.to_counts(amass, by="specimen", rule="glass", country="THA").query(
            "year == 2016"
        )
    keys = ["pathogen", "antibiotic", "specimen"]
    both = back.assign(specimen=back["specimen"].str.lower()).merge(ours, on=keys)
    both = both[~both["pathogen"].str.endswith("spp.")]  # GLASS pools these genera's species
    assert len(both) > 25
    assert (both["tested_x"] == both["tested_y"]).all()
    assert (both["resistant_x"] == both["resistant_y"]).all()
    assert pd.read_csv(sample).query("SPECIMEN == 'BLOOD'")["NUMSAMPLEDPATIENTS"].sum() > 15_500


@pytest.mark.parametrize(
    ("specimen", "code"),
    [
        ("Bloody stool", "STOOL"),
        ("Blood-stained sputum", "LOWRESP"),
        ("Urine, bloody", "URINE"),
        ("Pleural fluid in blood culture bottle", None),
        ("Cervical lymph node", None),
        ("Non-blood", None),
        ("Blood, site not given", "BLOOD"),
        ("Cord blood", "BLOOD"),
    ],
)
def test_only_blood_is_a_blood_culture(specimen, code):
    assert glass_specimen(specimen) == code
