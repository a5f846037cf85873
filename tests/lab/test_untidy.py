"""Every function succeeds on untidy tables that hold some results, and changes none of them."""

import numpy as np
import pandas as pd
import pytest

import amrstats as amr


def untidy(seed):
    rng = np.random.default_rng(seed)
    isolate = rng.integers(0, 60, 300)

    def about(*labels):
        return rng.choice(np.array(labels, object), 60)[isolate]

    def each(*labels):
        return rng.choice(np.array(labels, object), 300)

    table = pd.DataFrame(
        {
            "isolate": isolate,
            "organism": about("eco", "eco", "sau", "pae", "Salmonella Typhi", "Qwfp", None),
            "antibiotic": each("CIP", "CIP", "FOX", "CRO", "MEM", "GEN", "xyz", None),
            "sir": each("S", "S", "S", "I", "R", "NI", "nonsusceptible", None),
            "mic": each("<=0.25", "1", ">8", "0.38", "oops", None),
            "zone": each(6, 20, 30, np.nan, np.nan).astype(float),
            "patient": about(*"abcdefghijklmnop", None),
            "date": about("2023-05-01", "2024-02-02", None),
            "specimen": about("bl", "ur", "qc", None),
            "guideline": each("CLSI", "EUCAST", "EUCAST 2020", None),
        },
        index=rng.integers(0, 50, 300),
    )
    table = table.drop(columns=[name for name in table.columns[5:] if rng.random() < 0.3])
    text = table.columns.drop(["isolate", "zone"], errors="ignore")
    return table.astype(dict.fromkeys(text, [object, "category", "string"][seed % 3]))


@pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")
@pytest.mark.parametrize("seed", range(3))
def test_untidy_tables(seed):
    table = untidy(seed)
    before, by = table.copy(), "specimen" if "specimen" in table else None
    found = amr.antibiogram(table, by, mrsa=True, rule=None)
    assert repr(found)
    counts = found.table
    assert (counts[["S", "I", "SDD", "R", "between"]].sum(axis=1) == counts["tested"]).all()
    assert (counts["tested"] + counts["NI"] <= counts["isolates"]).all()
    again = amr.antibiogram(amr.apply_rules(table), by, mrsa=True, rule=None, rules=False).table
    shown = ["organism", "antibiotic", "tested", "susceptible"]
    pd.testing.assert_frame_equal(again[shown], counts[shown])
    assert amr.wisca(table, ["CIP", "CRO + GEN"], by, draws=100)["estimate"].between(0, 1).all()
    assert len(amr.phenotypes(table)) == table["isolate"].nunique()
    for function in (amr.to_counts, amr.alerts, amr.mic_summary, amr.priority_pathogens):
        assert isinstance(function(table), pd.DataFrame)
    assert len(amr.rank_antibiotics(table, "eco", by))
    assert len(amr.compare_guidelines(table, "EUCAST 2015"))
    pd.testing.assert_frame_equal(table, before)
