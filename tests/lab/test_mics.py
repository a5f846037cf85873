import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.reference.mic import read_mic


def mics(values, **columns):
    return pd.DataFrame({"organism": "eco", "antibiotic": "CIP", "mic": values} | columns)


@pytest.mark.parametrize(
    ("values", "mic50", "mic90"),
    [
        (["<=0.25"] * 6 + ["1"] * 2 + [">32"] * 2, "<=0.25", ">32"),
        (["0.12"] * 5 + ["2"] * 4 + ["128"], "0.12", "2"),
        (["0.38", "0.38", "0.047", "12"], "0.5", "16"),
        (["<=0.25"] * 3 + ["<=1"] * 3 + [">=64"] * 4, "<=1", ">=64"),
        (["1"] * 4 + [">2"] * 3 + ["16"] * 3, "4-16", ">=16"),
        ([">1", "<=8"], "<=8", ">1"),
    ],
)
def test_quantiles_keep_their_signs(values, mic50, mic90):
    assert amr.mic_summary(mics(values)).loc[0, ["mic50", "mic90"]].tolist() == [mic50, mic90]


def test_the_true_quantile_lies_in_the_interval_whatever_the_panels():
    rng = np.random.default_rng(0)
    true, ends = rng.integers(-5, 6, (200, 25)), rng.integers(0, 5, (2, 200, 25))
    low, high = -ends[0] - 1, ends[1]
    text = np.select(
        [true <= low, true > high],
        [np.char.mod("<=%g", 2.0**low), np.char.mod(">%g", 2.0**high)],
        np.char.mod("%g", 2.0**true),
    )
    found = amr.mic_summary(mics(text.ravel(), ward=np.repeat(range(200), 25)), by="ward")
    for column, k in (("mic50", 13), ("mic90", 23)):
        readings = np.array([read_mic(cell)[1:3] for cell in found[column]])
        truth = np.sort(true)[:, k - 1]
        assert ((readings[:, 0] <= truth) & (truth <= readings[:, 1])).all()
    assert found["mic50"].str.fullmatch(r"[\d.]+").mean() > 0.3


def test_an_isolate_counts_once_with_its_higher_mic():
    with pytest.warns(amr.DataWarning, match="1 cells that are no MIC"):
        found = amr.mic_summary(mics(["1", "4", "0.5", "4-Aug"], isolate=[1, 1, 2, 3]))
    assert found.loc[0, ["tested", "range"]].tolist() == [2, "0.5 to 4"]


def test_the_wild_type_needs_a_cut_off_that_the_panel_reaches():
    ecoffs = pd.DataFrame(
        {"organism": ["Enterobacterales", "eco"], "antibiotic": "CIP", "ECOFF": [4, 0.06]}
    )
    table = mics(["0.064", "<=0.03", "0.125", ">2", "<=0.25", "1"], ward=list("aaaabb"))
    found = amr.mic_summary(table, "ward", ecoffs=ecoffs)
    np.testing.assert_array_equal(found["wild_type"], [0.5, np.nan])
    assert amr.mic_summary(table)["wild_type"].isna().all()


@pytest.mark.filterwarnings("ignore:(Left out|Unknown|These species)")
@pytest.mark.parametrize("file", ["clinical_breakpoints.csv.gz", "whonet_breakpoints_2024.txt.gz"])
def test_cut_offs_from_amr_and_whonet(shared, file):
    table = amr.read_breakpoints(
        shared / "data/isolates/breakpoints" / file, guideline="EUCAST 2024"
    )
    found = amr.mic_summary(mics(["0.016", "0.25"]), ecoffs=table)
    assert found.loc[0, ["ecoff", "wild_type"]].tolist() == pytest.approx([0.062, 0.5], abs=0.003)


def test_the_figure_shows_signs_and_breakpoints():
    axes = amr.mic_plot(mics(["<=0.004", "0.5", "0.5", ">4"])).axes[0]
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert (labels[0], labels[1], labels[-1]) == ("≤0.004", "0.008", ">4")
    assert [bar.get_height() for bar in axes.patches] == [1, 2, 1]
    assert [text.get_text() for text in axes.texts] == ["S ≤ 0.25", "R > 0.5"]
    with pytest.raises(amr.InputError, match="no MICs for 'Meropenem'"):
        amr.mic_plot(mics(["1"]), "E. coli", "MEM")
