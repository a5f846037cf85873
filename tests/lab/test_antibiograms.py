import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import amrstats as amr
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import organism_name


def results(calls, **columns):
    """One isolate for each letter, each from another patient unless told otherwise."""
    base = {"patient": range(len(calls)), "organism": "E. coli", "antibiotic": "CIP"}
    return pd.DataFrame(base | {"sir": list(calls)} | columns)


def kept(table, *arguments, **options):
    return amr.first_isolates(table, *arguments, **options).index.tolist()


@pytest.fixture(scope="module")
def example():
    return amr.datasets.example_isolates()


def test_one_week_of_s_r_s_r_is_one_isolate_or_two_phenotypes():
    week = results("SRSR", patient="a", date=pd.date_range("2024-03-01", periods=4))
    assert kept(week) == [0]
    assert kept(week, "phenotype") == [0, 1]
    assert kept(week, "phenotype", differences=2) == [0]


@pytest.mark.filterwarnings("ignore:.*have no patient")
def test_ties_go_to_the_earlier_row_and_missing_patients_are_never_merged():
    assert kept(results("SR", patient="a", date="2024-01-01")) == [0]
    assert kept(results("RS", patient="a", date="2024-01-01")) == [0]
    assert kept(results("RSSS", patient=[None, None, " ", " "], date="2024-01-01")) == [0, 1, 2, 3]
    gaps = pd.Series([pd.NA, "a", "a"], dtype=object)
    assert kept(results("RSS", patient=gaps, date="2024-01-01")) == [0, 1]
    assert kept(results("RS", patient="a", date=[None, "2024-01-01"])) == [1]


def test_years_and_episodes():
    dates = ["2022-12-31", "2023-01-01", "2023-12-30", "2023-12-31"]
    table = results("SSSS", patient="a", date=dates)
    assert kept(table) == [0, 1]
    assert kept(table, "episode") == [0, 3]
    assert kept(table, "episode", episode_days=30) == [0, 2]


@pytest.mark.filterwarnings("ignore:.*from screening")
def test_glass_counts_each_specimen_type_and_origin_but_no_screening():
    table = results(
        "SSSSS",
        patient="a",
        specimen=["Rectal screen", "blood", "urine", "Blood", "blood"],
        date=["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03", "2024-01-04"],
        admitted="2024-01-01",
    )
    assert kept(table) == [1]
    assert kept(table, "glass") == [1, 2, 3]


def test_first_isolates_match_a_slow_version_in_any_row_order(example):
    shuffled = example.sample(frac=1, random_state=0).astype({"patient": object, "isolate": str})
    each = shuffled.drop_duplicates("isolate").sort_values("date", kind="stable")
    slow = each.assign(year=each["date"].dt.year).drop_duplicates(["patient", "organism", "year"])
    assert amr.first_isolates(shuffled).equals(
        shuffled[shuffled["isolate"].isin(set(slow["isolate"]))]
    )


def test_files_joined_end_to_end_may_reuse_isolate_names():
    one, two = (results("SR", isolate=["1", "2"], patient=list(p)) for p in ("ab", "cd"))
    assert amr.antibiogram(pd.concat([one, two])).table["tested"].tolist() == [4]


@pytest.mark.filterwarnings("ignore:No guideline is stated")
def test_i_counts_by_the_guideline_and_r_is_the_same_in_both():
    table = results("S" * 20 + "I" * 10 + "R" * 10)
    clsi = amr.antibiogram(table).table.iloc[0]
    eucast = amr.antibiogram(table, intermediate="susceptible").table.iloc[0]
    assert (clsi["estimate"], eucast["estimate"]) == (0.5, 0.75)
    assert clsi["share_resistant"] == eucast["share_resistant"] == 0.25
    interval = stats.binomtest(20, 40).proportion_ci()
    assert (clsi["lower"], clsi["upper"]) == pytest.approx(interval)


@pytest.mark.filterwarnings("ignore:.*with no call")
def test_ni_and_sdd_are_counted_apart():
    row = amr.antibiogram(results(["S", "SDD", "NI", None])).table.iloc[0]
    assert row[["tested", "S", "SDD", "I", "NI", "few"]].tolist() == [2, 1, 1, 0, 1, True]


def test_selective_reporting_is_warned_of():
    first = results("S" * 70 + "R" * 30, antibiotic="cefazolin")
    table = pd.concat([first, first.query("sir == 'R'").assign(antibiotic="ceftriaxone")])
    with pytest.warns(amr.DataWarning, match="selective reporting.*Ceftriaxone"):
        found = amr.antibiogram(table)
    assert found.table["tested"].tolist() == [100, 30]
    assert found.wide().iloc[0].tolist() == ["70 (100)", "0† (30)"]


@pytest.mark.filterwarnings("ignore:Expert rules")
def test_expected_resistance_is_shown_as_r_and_ranked_last():
    table = pd.concat(
        results(calls, organism="kpn", antibiotic=drug)
        for drug, calls in [
            ("AMP", "S" * 40),
            ("MEM", "S"),
            ("CIP", "SR" * 20),
            ("GEN", "SSSR" * 10),
        ]
    )
    assert amr.antibiogram(table).wide()["Ampicillin"].tolist() == ["R"]
    ranks = amr.rank_antibiotics(table, "K. pneumoniae")
    assert ranks["antibiotic"].tolist() == [
        "Gentamicin",
        "Ciprofloxacin",
        "Meropenem",
        "Ampicillin",
    ]
    assert ranks["rank"].fillna(0).tolist() == [1, 2, 0, 0]
    assert ranks["estimate"].iloc[-1] == 0


def test_groups_choose_their_own_first_isolates_and_keep_missing_labels():
    table = results("SRR", patient="a", date="2024-01-01", ward=["ICU", "A", None])
    found = amr.antibiogram(table, by=["ward", "year"]).table
    assert found["ward"].fillna("-").tolist() == ["A", "ICU", "-"]
    assert found["S"].tolist() == [0, 1, 0]
    assert set(found["year"]) == {2024}


def test_an_isolate_tested_twice_counts_once():
    found = amr.antibiogram(results("SR", patient="a", isolate="x")).table
    assert found[["tested", "R"]].iloc[0].tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:Possible selective")
def test_mrsa_rows(example):
    table = amr.antibiogram(example, mrsa=True).table.query("antibiotic == 'Oxacillin'")
    every, mrsa = (row for _, row in table.iterrows())
    assert mrsa["tested"] == mrsa["R"] == every["R"] > 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (results("SX"), "must hold S, I, R"),
        (results([None], mic="1", antibiotic="VAN"), "no S, I or R.*no breakpoint"),
        (results(""), "no S, I or R"),
        (results("S", organism="no growth"), "No results are left"),
        (results("S", date="01/02/2024"), "day-first"),
        (results("S").drop(columns="sir"), "'sir'"),
        ([1], "DataFrame"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(no call|does not settle|no organism)")
def test_bad_tables(table, message):
    with pytest.raises(amr.InputError, match=message):
        amr.antibiogram(table)


def test_users_text_stays_text_in_every_output(tmp_path):
    found = amr.antibiogram(results("SR" * 20, ward="=1+1 <b>$x^$"), by="ward")
    for name in ("a.html", "a.xlsx", "a.csv", "a.png"):
        found.write(tmp_path / name)
    assert "<b>$" not in (tmp_path / "a.html").read_text() + found._repr_html_()
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx")["Antibiogram"]
    assert (sheet["A2"].data_type, sheet["D2"].value, sheet["D2"].number_format) == ("s", 0.5, "0%")


@pytest.mark.filterwarnings("ignore:.*(blank|no call|no patient|understood)")
def test_no_output_quotes_a_cell_that_the_reader_could_not_place(tmp_path):
    shifted = pd.DataFrame({"organism": "eco", "date": ["2024-01-14", "Qwfp"], "CIP": "S"})
    isolates = amr.read_isolates(shifted.assign(GEN=["R", "MRN002"]))
    assert "Qwfp" in str(isolates.attrs["notes"])
    amr.antibiogram(isolates).write(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "were left blank" in page
    assert "Qwfp" not in page
    assert "MRN002" not in page


def test_repeats_with_no_dates_are_warned_of():
    with pytest.warns(amr.DataWarning, match="No isolate has a date"):
        assert kept(results("RS", patient="a")) == [0]


def test_glass_takes_a_stated_origin_in_any_case():
    table = results("SS", patient="a", specimen="blood", Origin=["Hospital", "community"])
    assert kept(table, "glass") == [0, 1]


@pytest.mark.filterwarnings("ignore:.*marked as selective")
def test_counts_feed_the_models(example):
    counts = amr.to_counts(example)
    first = amr.first_isolates(example)
    assert counts[["tested", "resistant"]].sum().tolist() == [len(first), sum(first["sir"] == "R")]
    assert counts.attrs["simulated"]
    assert len(amr.read_counts(counts)) == len(counts)
    coli = counts.query("pathogen == 'Escherichia coli'")
    assert amr.bbglm("resistant ~ year + antibiotic", coli, trials="tested").converged


def test_a_class_counts_each_isolate_once_and_ignores_expected_resistance():
    table = pd.concat(
        results(calls, organism="pae", antibiotic=drug)
        for drug, calls in [("ETP", "RRR"), ("MEM", "SRI"), ("IPM", "SS")]
    )
    assert amr.to_counts(table, classes=True).iloc[0, 1:4].tolist() == ["Carbapenems", 3, 1]
    assert amr.to_counts(table, classes=True, intermediate="resistant")["resistant"][0] == 2


@pytest.mark.filterwarnings("ignore:Expert rules")
def test_wisca_matches_its_closed_form_and_never_multiplies_rates():
    # Each drug covers half of E. coli, and never the same half. Enterococci resist both.
    coli = [results(c * 30, antibiotic=d) for d, c in [("CRO", "SR"), ("GEN", "RS")]]
    other = results("S" * 20, organism="efa", antibiotic="CRO", patient=range(100, 120))
    table = pd.concat([*coli, other])
    found = amr.wisca(table, ["CRO", "CRO + gentamicin"], draws=20_000)
    weight = 61 / 82
    assert found["estimate"].tolist() == pytest.approx([weight / 2, weight * 60.5 / 61], abs=0.002)
    assert found["difference_upper"][0] < 0
    assert found["p_best"].tolist() == [0, 1]
    pd.testing.assert_frame_equal(found, amr.wisca(table, [["CRO"], ["CRO", "GEN"]], draws=20_000))
    with pytest.raises(amr.InputError, match="Did you mean 'Gentamicin'"):
        amr.wisca(table, ["gentamicn"])


def test_wisca_does_not_guess_where_one_drug_of_a_pair_is_known(example):
    staph = example.query("organism == 'Staphylococcus aureus' or patient == 'P0001'")
    staph = pd.concat([staph, example.query("antibiotic == 'Meropenem'").head(1)])
    assert amr.wisca(staph, "MEM + VAN")["lower"][0] > 0.95


@pytest.fixture(scope="module")
def reference(shared):
    wide = pd.read_csv(shared / "data/isolates/lab/amr_example_isolates.csv", dtype=str)
    flags = pd.read_csv(shared / "cases/antibiogram/first_isolate.csv")
    isolates = amr.read_isolates(wide.assign(row=flags["row"]))
    # 16 rows have no result at all, and so no row in the long form.
    return isolates, flags.set_index("row").loc[isolates["row"].unique()]


@pytest.mark.filterwarnings("ignore:.*no organism")
def test_episodes_match_amr_on_a_row_for_each_isolate(shared):
    flags = pd.read_csv(shared / "cases/antibiogram/first_isolate.csv", dtype={"patient": str})
    first = amr.first_isolates(flags[["patient", "date"]].assign(organism=flags["mo"]), "episode")
    assert first.index.tolist() == flags.index[flags["first_episode_365"]].tolist()
    assert len(first) == 1300


@pytest.mark.filterwarnings("ignore:.*(no organism|no susceptibility result)")
def test_episodes_match_amr_on_results(reference):
    isolates, flags = reference
    ours = set(amr.first_isolates(isolates, "episode")["row"])
    assert ours == set(flags.index[flags["first_episode_365"]])


@pytest.mark.filterwarnings("ignore:.*no organism")
def test_where_phenotypes_differ_amr_departs_from_its_own_rule(reference):
    isolates, flags = reference
    ours = set(amr.first_isolates(isolates, "phenotype", differences=2)["row"])
    theirs = set(flags.index[flags["first_phenotype"]])
    scores = isolates.assign(score=isolates["sir"].astype(str).map({"S": 0, "I": 0.5, "R": 1}))
    profiles = scores.pivot(index="row", columns="antibiotic", values="score")

    def points(row):
        """AMR's distance to the nearest isolate that it kept earlier in the episode."""
        own = flags[(flags[["patient", "mo"]] == flags.loc[row, ["patient", "mo"]]).all(axis=1)]
        earlier = own.sort_index().sort_values("date", kind="stable").loc[:row].iloc[:-1]
        episode = earlier.loc[earlier.index[earlier["first_episode_365"]][-1] :]
        before = profiles.loc[episode.index[episode["first_phenotype"]]]
        return (before - profiles.loc[row]).abs().sum(axis=1).min()

    only_theirs = {row: points(row) for row in theirs - ours}
    assert len(only_theirs) == 27
    assert sum(distance == 0 for distance in only_theirs.values()) == 8
    # It asks for two points. Only this isolate has them, by two changes from I at half a point.
    assert [row for row, distance in only_theirs.items() if distance >= 2] == [1486]
    assert {row: points(row) >= 2 for row in ours - theirs} == {1063: True, 1501: True, 1798: True}


@pytest.mark.filterwarnings("ignore:.*(no organism|selective)")
def test_percentages_match_amr(reference, shared):
    isolates, flags = reference
    expected = pd.read_csv(shared / "cases/antibiogram/percent_susceptible.csv")
    for (subset, combined), rows in expected.groupby(["isolates", "combine_SI"]):
        chosen = isolates if subset == "all" else isolates[isolates["row"].map(flags[subset])]
        way = "susceptible" if combined else "resistant"
        table = amr.antibiogram(chosen, rule=None, intermediate=way, rules=False).table
        table = table.query("not few")
        pairs = [rows["organism"].map(organism_name), rows["antibiotic"].map(antibiotic_name)]
        assert len(table) == len(rows)
        ours = table.set_index(["organism", "antibiotic"]).loc[pd.MultiIndex.from_arrays(pairs)]
        np.testing.assert_array_equal(ours[["isolates", "tested"]], rows[["n_total", "n_tested"]])
        np.testing.assert_allclose(
            100 * ours[["estimate", "lower", "upper"]],
            rows[["percent_s", "ci_low", "ci_high"]],
            atol=1e-6,
        )


def test_classes_are_counted_as_none_where_no_isolate_has_an_organism():
    rows = pd.DataFrame({"patient": [1, 2], "organism": None, "antibiotic": "MEM", "sir": "R"})
    with pytest.warns(amr.DataWarning, match="no organism"):
        assert amr.to_counts(rows, classes=True).empty
