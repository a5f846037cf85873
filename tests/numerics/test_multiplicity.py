from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from amrstats.numerics.shares.multiplicity import adjust


@pytest.mark.parametrize(
    ("ours", "theirs"), [("bonferroni",) * 2, ("holm",) * 2, ("benjamini-hochberg", "fdr_bh")]
)
@settings(max_examples=5)
@given(p=st.lists(st.floats(0, 1), min_size=2, max_size=12))
def test_matches_statsmodels_and_nan_never_spreads(ours, theirs, p):
    adjusted = adjust(np.array([np.nan, *p]), ours)
    assert np.isnan(adjusted[0])
    with mock.patch("gc.collect"):  # statsmodels calls it, which takes a second here
        expected = multipletests(p, method=theirs)[1]
    np.testing.assert_allclose(adjusted[1:], expected, atol=1e-15)
