import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.reference.expected import expected_resistance
from amrstats.reference.organisms import is_listed
from amrstats.reference.phenotypes import mdr_categories, priority_list, who_priority
from amrstats.reference.rules import Scope
from amrstats.reference.vocabulary import packaged_rows

RULED = pytest.mark.filterwarnings("ignore:Expert rules")


def calls(s="", i="", r=""):
    return {
        drug: call for call, drugs in zip("SIR", (s, i, r), strict=True) for drug in drugs.split()
    }


@pytest.mark.parametrize(
    "file", ["phenotypes", "priority_pathogens", "mdr_categories", "alerts", "unsuitable"]
)
def test_the_tables_name_known_organisms(file):
    for row in packaged_rows(f"{file}.csv"):
        assert all(map(is_listed, frozenset.union(*Scope.of(row["organism"]))))


@pytest.mark.parametrize(
    ("organism", "about", "results", "column", "value"),
    [
        ("sau", {}, calls(s="VAN", r="FOX"), "mrsa", True),
        ("sau", {}, calls(s="OXA"), "mrsa", False),
        ("sau", {"MECA_PCR": "+"}, calls(s="VAN"), "mrsa", True),
        ("sau", {}, calls(s="VAN", r="PEN"), "mrsa", None),
        ("sep", {}, calls(r="OXA"), "mrsa", None),
        ("efm", {}, calls(r="VAN"), "vre", True),
        ("E. gallinarum", {}, calls(r="VAN"), "vre", None),
        ("eco", {}, calls(s="CAZ", r="CRO"), "third_generation", True),
        ("eco", {"guideline": "CLSI"}, calls(i="CRO"), "third_generation", True),
        ("eco", {"guideline": "EUCAST"}, calls(i="CRO"), "third_generation", False),
        ("eco", {}, {"CAZ": "S", "CRO": "NI"}, "third_generation", None),
        ("pae", {}, calls(s="CAZ", r="CRO"), "third_generation", False),
        ("pae", {}, calls(r="ETP"), "carbapenem", None),
        ("pmi", {}, calls(s="MEM", r="IPM"), "carbapenem", False),
        ("kpn", {}, calls(s="MEM", r="ETP"), "carbapenem", True),
        ("kpn", {}, calls(s="MEM", r="ETP"), "priority", "critical"),
        ("Salmonella Typhi", {}, calls(s="CRO", r="CIP"), "priority", "high"),
        ("spn", {}, calls(r="ERY"), "priority", "medium"),
        ("eco", {}, calls(r="CIP"), "priority", None),
        ("eco", {}, calls(r="AMP CIP SXT"), "mdr", "MDR"),
        ("eco", {}, calls(r="GEN TOB AMK"), "mdr", "unknown"),
        ("eco", {}, calls(s="CIP GEN"), "mdr", "unknown"),
        ("eco", {}, calls(s="CIP", r="AMP SXT"), "mdr", "unknown"),
        ("kpn", {}, calls(s="AMC TZP CRO MEM GEN ATM", r="AMP CIP SXT"), "mdr", "no"),
        ("sau", {}, calls(r="OXA"), "mdr", "MDR"),
        ("sau", {}, calls(s="GEN CIP SXT VAN ERY CLI"), "mdr", "unknown"),
        ("pae", {"guideline": "EUCAST"}, calls(s="AMK MEM", i="CAZ CIP TZP"), "mdr", "no"),
        ("pae", {"guideline": "CLSI"}, calls(s="AMK MEM", i="CAZ CIP TZP"), "mdr", "MDR"),
        ("pae", {}, calls(s="COL", r="GEN MEM CAZ CIP TZP ATM"), "mdr", "XDR"),
        ("pae", {}, calls(r="GEN MEM CAZ CIP TZP ATM FOS COL"), "mdr", "XDR"),
        ("spn", {}, calls(r="PEN ERY TCY"), "mdr", None),
    ],
)
def test_phenotypes(panel, organism, about, results, column, value):
    found = amr.phenotypes(panel(organism, 1, about, **results))[column][0]
    assert pd.isna(found) if value is None else found == value


@RULED
def test_a_call_that_a_rule_added_settles_no_phenotype(panel):
    table = pd.concat([panel("eco", 1, CRO="S"), panel("eco", 1, CRO="R", MEM="S")])
    with pytest.warns(amr.DataWarning, match="'carbapenem' were tested mostly where"):
        assert amr.phenotypes(table)["carbapenem"].isna().tolist() == [True, False]


@RULED
@pytest.mark.parametrize(
    ("organism", "groups", "resistance", "share"),
    [
        (
            "eco",
            [(90, {}, calls(s="CRO")), (7, {}, calls("MEM", r="CRO")), (3, {}, calls(r="CRO MEM"))],
            "carbapenems",
            0.03,
        ),
        (
            "Salmonella Typhi",
            [(40, {}, calls(r="NAL")), (10, {}, calls(s="NAL CIP"))],
            "fluoroquinolones",
            0.8,
        ),
        (
            "hin",
            [
                (5, {"beta_lactamase": "+"}, calls("CRO")),
                (15, {"beta_lactamase": "-"}, calls("AMP")),
            ],
            "ampicillin",
            0.25,
        ),
    ],
)
def test_a_share_is_not_biased_by_testing_that_followed_other_results(
    panel, organism, groups, resistance, share
):
    table = pd.concat([panel(organism, n, about, **own) for n, about, own in groups])
    found = amr.priority_pathogens(table).set_index("resistance")
    assert found["estimate"][resistance] == pytest.approx(share)
    if organism == "eco":
        assert amr.phenotypes(table, inferred=True)["carbapenem"].mean() == pytest.approx(share)
        shown = amr.laboratory_report(table).tables["Phenotypes"].set_index("resistant_to")
        assert shown["estimate"][resistance] == pytest.approx(share)


@pytest.mark.parametrize("organism", ["eco", "pmi", "pae", "aba", "efm"])
def test_multidrug_resistance_matches_a_slow_version(panel, organism):
    rng, natural = np.random.default_rng(0), expected_resistance(organism)
    own = [[min(a) for a in agents] for scope, agents in mdr_categories() if scope.holds(organism)]
    chance = np.r_[1, rng.random(199) ** 0.5]
    drawn = {d: "".join(np.where(rng.random(200) < chance**3, "R", "S")) for c in own for d in c}
    own = [kept for agents in own if (kept := [drug for drug in agents if drug not in natural])]

    def slow(i):
        resisted = [[drawn[drug][i] == "R" for drug in agents] for agents in own]
        count = sum(map(any, resisted))
        if all(map(all, resisted)):
            return "PDR"
        return "XDR" if count >= len(own) - 2 else "MDR" if count >= 3 else "no"

    expected = [slow(i) for i in range(200)]
    assert len(set(expected)) == 4
    assert amr.phenotypes(panel(organism, 200, **drawn), rules=False)["mdr"].tolist() == expected


def test_priority_pathogens_count_first_isolates(panel):
    table = pd.concat(
        [panel("eco", 30, CRO="SSR"), panel("kpn", 10, MEM="R"), panel("sau", 4, FOX="R")]
    )
    found = amr.priority_pathogens(
        pd.concat([table, table.assign(isolate=table["isolate"] + "x")]).assign(date="2024-01-01"),
        rules=False,
    )
    assert found.iloc[:, 2:6].to_numpy().tolist() == [
        ["carbapenems", 40, 10, 10],
        ["third-generation cephalosporins", 40, 30, 10],
        ["methicillin", 4, 4, 4],
    ]
    assert len(priority_list()) == 16  # WHO's 15, with the gonococcus's two classes apart
    assert who_priority("A. baumannii", "Carbapenems") == "critical"


@pytest.mark.parametrize(
    ("organism", "about", "results", "expected"),
    [
        ("sau", {}, calls(s="FOX", r="VAN"), [("Vancomycin", "exceptional")]),
        ("sau", {}, calls(i="VAN"), [("Vancomycin", "exceptional")]),
        ("spy", {}, calls(r="PEN"), [("Benzylpenicillin", "exceptional")]),
        ("eco", {}, calls(r="COL"), [("Colistin", "exceptional")]),
        ("kpn", {}, calls(s="AMP"), [("Ampicillin", "implausible")]),
        ("eco", {}, calls(s="AMP", r="CRO"), [("Ceftriaxone", "implausible")]),
        ("sau", {}, calls(s="CZO", r="FOX"), [("Cefazolin", "implausible")]),
        ("eco", {}, {"CIP": "S", "ciprofloxacin": "R"}, [("Ciprofloxacin", "implausible")]),
        ("kpn", {"carbapenemase": True}, calls(s="MEM"), [("Meropenem", "caution")]),
        ("pmi", {}, calls(r="COL IPM AMP"), []),
        ("sau", {}, calls(s="VAN LNZ", r="FOX ERY"), []),
    ],
)
def test_alerts(panel, organism, about, results, expected):
    found = amr.alerts(panel(organism, 1, about, **results))
    assert list(zip(found["antibiotic"], found["kind"], strict=True)) == expected
    assert found["patient"].tolist() == ["P0"] * len(expected)
