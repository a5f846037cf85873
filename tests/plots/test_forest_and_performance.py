from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.plots.forest import forest_plot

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


def test_coefficients_are_neither_percentages_nor_cut_off():
    table = pd.DataFrame({"term": ["age", "icu", "apart"], "estimate": [-0.3, 2.5, np.inf]})
    table = table.assign(lower=[-0.6, 1.5, 1], upper=[0.1, 3.5, np.inf])
    figure = forest_plot(table)
    low, high = figure.axes[0].get_xlim()
    assert low < -0.6 < 3.5 < high
    assert figure.axes[0].texts[0].get_text() == "-0.3 (-0.6 to 0.1)"
    small = forest_plot(table.assign(estimate=0.5, lower=0.25, upper=0.75))
    assert not any("%" in label.get_text() for label in small.axes[0].get_xticklabels())
    with pytest.raises(amr.InputError, match="negative"):
        forest_plot(table, scale="ratio")


def test_a_column_is_drawn_with_its_own_limits_or_not_at_all():
    table = amr.prevalence(COUNTS[:2], "k", trials="n", by="ward").assign(other=[0.8, 0.9])
    with pytest.raises(amr.InputError, match="not its limits"):
        forest_plot(table, "other")
    axes = forest_plot(table.assign(other_lower=0.7, other_upper=1), "other").axes[0]
    assert axes.texts[0].get_text().startswith("80.0% (70.0% to 100.0%)")


def test_an_index_labels_the_lines():
    metrics = amr.evaluate([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).metrics.head(2)
    assert [x.get_text() for x in forest_plot(metrics).axes[0].get_yticklabels()] == [
        "auc",
        "auprc",
    ]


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
