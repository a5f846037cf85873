from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.plots.forest import forest_plot

pytestmark = pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")
COUNTS = pd.DataFrame({"ward": ["$a^$", "b", "c", "d"], "k": [12, 0, 9, 0], "n": [40, 20, 9, 0]})


def text_of(figure):
    svg = BytesIO()
    figure.savefig(svg, format="svg")
    return svg.getvalue().decode()


def test_a_forest_shows_each_interval_with_its_counts():
    table = amr.prevalence(COUNTS, "k", trials="n", by="ward")
    figure = forest_plot(table)
    drawn = [line[:, 0] for line in figure.axes[0].collections[0].get_segments()[:3]]
    np.testing.assert_allclose(drawn, table[["lower", "upper"]][:3])
    text = text_of(figure)
    assert all(part in text for part in ("$a^$", "12/40", "no estimate", "fewer than 30"))


def test_ratios_of_zero_and_infinity_are_drawn():
    text = text_of(amr.compare_groups(COUNTS, "k", "ward", trials="n").plot())
    assert "0.00 (0.00 to" in text
    assert "to inf)" in text


def test_evaluations_and_audits_draw_what_their_scores_allow():
    rng = np.random.default_rng(0)
    score, groups = rng.random(600), rng.choice(list("_abcdefghij"), 600)
    y = rng.random(600) < score
    assert len(amr.evaluate(y, score).plot().axes) == 4
    assert len(amr.evaluate(y, 10 * score).plot().axes) == 2
    assert "Laboratory" in text_of(amr.evaluate(y, score > 0.5).plot())
    figure = amr.fairness_audit(y, score, groups).plot()
    assert (len(figure.axes[0].lines), len(figure.legends[0].texts)) == (11, 8)
    assert "at threshold 0.4" in text_of(
        amr.fairness_audit(y, score, groups, thresholds=0.4).plot()
    )
