import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.lab.calls.interpretation import interpret_isolates, interpret_zone
from amrstats.reference.antibiotics import antibiotic_order


def limits(guideline, s, r, **more):
    row = {"guideline": guideline, "organism": "E. coli", "antibiotic": "FEP", "S": s, "R": r}
    return amr.read_breakpoints(pd.DataFrame([row | more]))


def calls(mics, table, organism="E. coli", drug="cefepime", **options):
    found = amr.interpret_mic(mics, organism, drug, guideline=table, **options)
    return found.astype(object).fillna("-").tolist()


@pytest.mark.parametrize(
    ("table", "mics", "expected"),
    [
        (("CLSI", 1, 4), [">2", ">1"], ["R", "NI"]),
        (("CLSI", 1, 4), ["<=4", "<=0.5"], ["NI", "S"]),
        (("CLSI", 1, 4), [4], ["R"]),
        (("EUCAST", 1, 4), [4], ["I"]),
        (("EUCAST", 0.001, 1), ["<=0.25", 0.001], ["I", "I"]),
        (("EUCAST", 8, 8), ["8/4", "16/4", "<=0.5/9.5"], ["S", "R", "S"]),
        (("EUCAST", 0.5, 1), [0.75], ["I"]),
        (("EUCAST", 0.12, 0.12), [0.12, 0.125, 0.19], ["S", "S", "R"]),
        (("CLSI", None, 4), [1, 4], ["NI", "R"]),
        (("CLSI", 1, None), [1, 2], ["S", "R"]),
    ],
)
def test_limits(table, mics, expected):
    assert calls(mics, limits(*table)) == expected


def test_sdd_is_kept_apart_from_i():
    assert calls([2, 4, 8, 16], limits("CLSI", 2, 16, SDD="4-8")) == ["S", "SDD", "SDD", "R"]


def test_a_custom_table_must_declare_its_r_limit():
    with pytest.raises(amr.InputError, match="r_inclusive"):
        limits("ours", 1, 4)
    assert calls([4], limits("ours", "<=1", ">=4")) == ["R"]
    assert calls([4], limits("ours", 1, 4, r_inclusive=False)) == ["I"]
    with pytest.raises(amr.InputError, match="beyond"):
        limits("CLSI", 8, 2)


def test_a_date_is_flagged_with_its_row_and_never_called():
    mics = pd.Series(["4-Aug", 45508, pd.Timestamp("2024-08-04"), "8"], [5, 6, 7, 8])
    with pytest.warns(amr.DataWarning, match=r"spreadsheet's date: row 5: '4-Aug', row 6"):
        assert calls(mics, "EUCAST 2025") == ["-", "-", "-", "R"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_narrowest_row_valid_for_the_site_wins_in_any_order(order):
    rows = [("Enterobacterales", "", 1), ("E. coli", "uncomplicated UTI", 16), ("kpn", "", 4)]
    frame = pd.DataFrame(rows[::order], columns=["organism", "site", "S"])
    table = amr.read_breakpoints(frame.assign(antibiotic="FEP", R=frame["S"]), r_inclusive=False)
    found = amr.interpret_mic(
        2, ["eco", "eco", "kpn"], "FEP", guideline=table, uti=[True, False, True], details=True
    )
    assert found["sir"].tolist() == ["S", "R", "S"]
    assert found["breakpoint"][1] == "Enterobacterales: S <= 1, R > 1"


def test_an_ecoff_gives_no_call_and_says_so():
    table = limits("EUCAST", 1, 1, type="ECOFF")
    found = amr.interpret_mic(0.5, "E. coli", "FEP", guideline=table, details=True)
    assert found["sir"].isna().all()
    assert found["reason"][0] == "only an ECOFF exists"


def test_a_similar_name_is_reported_not_taken():
    assert calls([8], "EUCAST 2025", drug="cephalexin") == ["S"]
    with pytest.warns(amr.DataWarning, match="did you mean 'Cefalexin'"):
        assert calls([8], "EUCAST 2025", drug="cefalexim") == ["-"]
    assert calls([8], "EUCAST 2025", drug="cefalexim", codes={"cefalexim": "LEX"}) == ["S"]


@pytest.mark.parametrize(
    ("organism", "drug", "mic", "options", "call"),
    [
        ("S. aureus", "oxacillin", 1, {}, "S"),
        ("S. epidermidis", "oxacillin", 1, {}, "R"),
        ("S. lugdunensis", "oxacillin", 1, {}, "S"),
        ("S. pneumoniae", "penicillin", 0.5, {}, "I"),
        ("S. pneumoniae", "penicillin", 0.5, {"site": "meningitis"}, "R"),
        ("Salmonella Typhi", "CIP", 0.25, {}, "R"),
        ("Morganella morganii", "IPM", 1, {}, "I"),
        ("Klebsiella aerogenes", "cefuroxime", 4, {}, "-"),
        ("Prevotella bivia", "meropenem", 0.5, {}, "R"),
        ("Phocaeicola vulgatus", "meropenem", 0.5, {}, "S"),
        ("Enterococcus gallinarum", "VAN", 4, {}, "-"),
        ("E. coli", "AMC", 16, {"uti": True}, "S"),
        ("E. coli", "AMC", 16, {}, "R"),
        ("E. coli", "NIT", 16, {"site": "systemic"}, "-"),
        ("E. coli", "SXT", "<=20", {}, "S"),
        ("E. coli", "SXT", ">=320", {}, "R"),
        ("P. aeruginosa", "CAZ", "<=1", {}, "I"),
        ("E. faecalis", "gentamicin-high", 64, {}, "S"),
        ("E. faecium", "gentamicin-high", 256, {}, "R"),
        ("E. faecium", "gentamicin", 64, {}, "NI"),
        ("E. faecalis", "SXT", 0.5, {}, "S"),
        ("E. faecalis", "TMP", 2, {}, "R"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*only excludes acquired")
def test_eucast_2025(organism, drug, mic, options, call):
    assert calls([mic], "EUCAST 2025", organism, drug, **options) == [call]


@pytest.mark.parametrize(
    ("organism", "drug", "limit"),
    [
        ("N. gonorrhoeae", "AZM", 1),
        ("Salmonella Typhi", "AZM", 16),
        ("Shigella sonnei", "AZM", 16),
        ("H. influenzae", "AZM", 4),
        ("E. faecalis", "SXT", 1),
        ("E. coli", "colistin", 2),
        ("S. aureus", "gentamicin", 2),
        ("B. fragilis", "clindamycin", 4),
    ],
)
def test_a_limit_of_the_wild_type_is_marked(organism, drug, limit):
    with pytest.warns(amr.DataWarning, match="only excludes acquired resistance"):
        found = amr.interpret_mic([limit, 2 * limit, ">256"], organism, drug, details=True)
    assert found["sir"].tolist() == ["S", "R", "R"]
    assert found["breakpoint"].str.contains("acquired resistance only").all()


@pytest.mark.parametrize(
    "specimen",
    ["Non-urine", "nonurine", "Not urine", "Other than urine", "All (excl. urine)", "bl"],
)
def test_what_is_not_urine_takes_no_urinary_limit(specimen):
    specimens = [specimen, "Urine, non-catheterized", "uz"]
    rows = pd.DataFrame({"organism": "eco", "antibiotic": "AMC", "mic": 16, "specimen": specimens})
    assert interpret_isolates(rows)["sir"].tolist() == ["R", "S", "S"]


def test_each_year_has_its_own_limits():
    by_year = [calls([16], f"eucast {year}", drug="TZP")[0] for year in (2010, 2020, 2021, 2026)]
    assert by_year == ["I", "I", "R", "R"]
    assert calls([0.5], "EUCAST 2011", "spn", "penicillin", site="meningitis") == ["R"]
    assert calls([4], "EUCAST 2023", "S. aureus", "ceftaroline") == ["R"]
    with pytest.raises(amr.InputError, match=r"Breakpoints\.txt.*read_breakpoints"):
        calls([1], "CLSI 2024")


def test_a_censored_call_is_that_of_every_dilution_in_it():
    drugs = dict(zip(antibiotic_order(), product(range(-6, 7), range(4)), strict=False))
    rows = [("EUCAST", "E. coli", d, 2.0**s, 2.0 ** (s + gap)) for d, (s, gap) in drugs.items()]
    columns = ["guideline", "organism", "antibiotic", "S", "R"]
    table = amr.read_breakpoints(pd.DataFrame(rows, columns=columns))
    cases = []
    for (drug, (s, gap)), step, sign in product(drugs.items(), range(-8, 9), ["<=", ">", ">="]):
        steps = {"<=": range(-9, step + 1), ">": range(step + 1, 12), ">=": range(step, 12)}[sign]
        each = {"S" if k <= s else "R" if k > s + gap else "I" for k in steps}
        cases.append((f"{sign}{2.0**step}", drug, each.pop() if len(each) == 1 else "NI"))
    mics, names, expected = map(list, zip(*cases, strict=True))
    assert calls(mics, table, drug=names) == expected


def test_arguments():
    mics = pd.Series([1, None], ["b", "a"])
    assert amr.interpret_mic(mics, "eco", np.array(["CIP", "CIP"])).index.equals(mics.index)
    assert amr.interpret_mic([], [], []).empty
    with pytest.raises(amr.InputError, match="mic has 2, organism has 1"):
        amr.interpret_mic([1, 2], ["eco"], "CIP")
    with pytest.raises(amr.InputError, match="different orders"):
        amr.interpret_mic(mics, pd.Series(["eco", "kpn"], ["a", "b"]), "CIP")
    with pytest.raises(amr.InputError, match="True or False"):
        amr.interpret_mic(1, "eco", "CIP", uti="urine")


def test_zones_need_the_same_disk():
    table = limits("CLSI", 25, 18, method="disk", dose="30 µg")
    found = interpret_zone([25, 19, 18, 25], "eco", "FEP", guideline=table, dose=[30, 30, None, 5])
    assert found.astype(object).fillna("-").tolist() == ["S", "I", "R", "-"]
    assert calls([25], table) == ["-"]


@pytest.mark.filterwarnings("ignore:.*(does not settle|own call)")
def test_a_table_keeps_the_laboratorys_call_where_the_guideline_has_none():
    rows = pd.DataFrame({"organism": "eco", "antibiotic": "CIP", "sir": "S"}, [7, 7, 9])
    found = interpret_isolates(rows.assign(mic=["1", "<=1", None]))
    assert found["sir"].tolist() == ["R", "S", "S"]
    assert found["reported"].tolist() == ["S"] * 3


@pytest.mark.filterwarnings("ignore:.*does not settle")
def test_only_urine_takes_urinary_limits_and_csf_is_known_in_other_languages():
    specimens = ["Orina", "Blutkultur", "bile", "blood during dialysis"]
    rows = pd.DataFrame({"organism": "eco", "antibiotic": "LEX", "mic": 8, "specimen": specimens})
    assert interpret_isolates(rows)["sir"].notna().tolist() == [True, False, False, False]
    rows = rows.assign(organism="spn", antibiotic="MEM", mic=1)
    rows["specimen"] = ["LCR", "Liquide céphalo-rachidien", "Liquor", "Sang"]
    assert interpret_isolates(rows)["sir"].tolist() == ["R", "R", "R", "S"]


def test_an_s_against_expected_resistance_is_marked():
    rows = pd.DataFrame({"organism": ["kpn", "kpn", "eco"], "antibiotic": "AMP", "mic": [4, 32, 4]})
    with pytest.warns(amr.DataWarning, match="1 results are S or I"):
        found = interpret_isolates(rows)
    assert found["reason"].notna().tolist() == [True, False, False]


def test_json_rules_report_contradictions(tmp_path):
    def rule(least, most, category):
        return {"min": least, "max": most, "category": category}

    sound = [rule(0, 0.06, "Susceptible"), rule(1, 1, "S"), rule(4, 4, "I"), rule(64.1, 100, "R")]
    torn = [rule(0, 1, "S"), rule(2, 2, "S"), rule(2, 2, "R"), rule(4, 8, "R")]
    path = tmp_path / "rules.json"
    path.write_text(json.dumps({"Escherichia coli|Cefepime": sound, "kpn|Cefepime": torn}))
    with pytest.warns(amr.DataWarning, match="contradict"):
        table = amr.read_breakpoints(path)
    assert table.attrs["contradictions"] == ["kpn|Cefepime"]
    assert calls([0.5, 2, 4, 64, ">64"], table) == ["S", "NI", "I", "NI", "R"]
    assert calls([1, 2, 4], table, "kpn") == ["S", "NI", "R"]
    for text in ["[]", "{", '{"a": []}', '{"a|b": [{"min": 1}]}', '{"a|b": 3}']:
        path.write_text(text)
        with pytest.raises(amr.InputError):
            amr.read_breakpoints(path)


def test_a_saved_table_reads_back(tmp_path):
    table = limits("CLSI", 2, 16, SDD="4-8", excluding="kpn")
    table.to_csv(tmp_path / "ours.csv", index=False)
    pd.testing.assert_frame_equal(amr.read_breakpoints(tmp_path / "ours.csv"), table)


DISPUTED = {
    "Enterococcus": "Eravacycline|Tigecycline",
    "Staphylococcus": "Clarithromycin",
    "Moraxella": "Cefixime",
    "Streptococcus": "Moxifloxacin|Benzylpenicillin",
}


@pytest.mark.filterwarnings("ignore:.*only excludes acquired")
def test_reference_calls(shared):
    cases = pd.read_csv(shared / "cases/mic_calls.csv")
    found = amr.interpret_mic(
        cases["mic"],
        cases["organism"],
        cases["antibiotic"],
        guideline="EUCAST 2025",
        uti=cases["uti"],
        details=True,
    )
    answered = found["sir"].notna()
    assert answered.mean() >= 0.96
    assert answered[cases["antibiotic"] == "Oxacillin"].all()
    # The reference calls the enterococci's wild type I, which EUCAST's notes do not.
    noted = cases["organism"].str.startswith("Enterococcus") & found["caveat"].notna()
    assert not (found["sir"][noted] == "I").any()
    differs = answered & ~noted & (found["sir"].astype(object) != cases["by_interval"])
    # The reference reads S <= 0.001 as a real limit, so that "<=1" might be S. It means never S.
    never_s = found["breakpoint"].astype(str).str.contains("S <= 0.001,") & (found["sir"] == "I")
    placeholder = differs & never_s & cases["mic"].str.startswith("<")
    assert set(cases["by_interval"][placeholder]) == {"NI"}
    assert placeholder.sum() == 21
    assert (differs & ~placeholder).sum() <= 0.005 * answered.sum()
    for case in cases[(cases["by_interval"] == "R") & (found["sir"] == "S")].itertuples():
        assert case.antibiotic in DISPUTED[case.organism.split()[0]].split("|")


@pytest.mark.filterwarnings("ignore:(Left out|Unknown|These species)")
def test_the_formats_of_amr_and_whonet_give_the_same_calls(shared):
    folder = shared / "data/isolates/breakpoints"
    cases = pd.read_csv(shared / "cases/mic_calls.csv")
    files = ["clinical_breakpoints.csv.gz", "whonet_breakpoints_2024.txt.gz"]
    read = {}
    for name in ["CLSI 2024", "EUCAST 2024"]:
        tables = read[name] = [amr.read_breakpoints(folder / f, guideline=name) for f in files]
        a, b = (
            np.array(calls(cases["mic"], t, cases["organism"], cases["antibiotic"])) for t in tables
        )
        both = (a != "-") & (b != "-")
        assert both.sum() > 1900
        assert (a == b)[both].mean() > 0.99
    assert calls([2, 4, 16], read["CLSI 2024"][1]) == ["S", "SDD", "R"]
    with pytest.raises(amr.InputError, match="several guidelines"):
        calls([1], amr.read_breakpoints(folder / files[0]))


@pytest.mark.filterwarnings("ignore:(The rules of|Unknown|These species)")
def test_every_range_with_two_categories_in_the_papers_rules_is_reported(shared):
    path = shared / "data/isolates/breakpoints/mic_rules.json.gz"
    rules = pd.read_json(path, typ="series")
    torn = {
        key
        for key, own in rules.items()
        if len({(r["min"], r["max"]) for r in own}) < len({tuple(r.values()) for r in own})
    }
    assert len(torn) == 23
    assert torn <= set(amr.read_breakpoints(path).attrs["contradictions"])
