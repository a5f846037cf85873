import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from amrstats import InputError
from amrstats.plots.scales import PROPORTIONS, WIDTHS, choose_scale

# Luminance as seen with normal vision, protanopia and deuteranopia (Machado et al. 2009).
EYES = [(0.2126, 0.7152, 0.0722), (0.114, 0.783, 0.103), (0.278, 0.667, 0.055)]


@pytest.mark.parametrize("scale", [PROPORTIONS, WIDTHS])
@pytest.mark.parametrize("weights", EYES)
def test_each_class_is_clearly_darker_than_the_last(scale, weights):
    linear = np.array([to_rgb(colour) for colour in scale.colours]) ** 2.2
    lightness = 116 * (linear @ weights) ** (1 / 3)
    assert np.diff(lightness).max() < -3


def test_a_class_includes_its_lower_break():
    values = np.array([0, 0.0099, 0.01, 0.3 - 0.1, 1, np.nan])
    assert PROPORTIONS.classes(values).tolist() == [0, 0, 1, 5, 8, -1]


@given(st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 3)), min_size=1, max_size=30))
def test_any_numbers_fall_within_their_class(numbers):
    values = np.array(numbers)
    scale = choose_scale(values, percent=False, width=False)
    edges, classes = np.array(scale.breaks), scale.classes(values)
    slack = 1e-11 * np.abs(values).max()
    assert (edges[classes] - slack <= values).all()
    assert (values <= edges[classes + 1] + slack).all()
    assert len(set(scale.colours)) == len(set(scale.labels)) - 1 == len(edges) - 1


def test_skewed_counts_use_the_whole_scale():
    values = np.geomspace(10, 1e6, 100)
    assert np.bincount(choose_scale(values, percent=False, width=False).classes(values)).max() < 25


def test_colours_change_hue_at_zero():
    scale = choose_scale(np.array([-2.0, 6.0]), percent=False, width=False)
    blue = [to_rgb(colour)[2] > to_rgb(colour)[0] for colour in scale.colours]
    assert blue == [edge < 0 for edge in scale.breaks[:-1]]


@pytest.mark.parametrize(
    ("breaks", "cause"),
    [([0, 0.1], "outside"), ([1, 0], "rising"), ("jenks", "rising"), ([0, 5, 100], "0.05")],
)
def test_unusable_breaks_are_refused(breaks, cause):
    with pytest.raises(InputError, match=cause):
        choose_scale(np.array([0.2]), percent=True, width=False, breaks=breaks)
