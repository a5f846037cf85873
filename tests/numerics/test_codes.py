import numpy as np
import pytest

from amrstats.numerics.codes import cells, has_repeats, tabulate


@pytest.mark.parametrize("rows", [0, 1, 500])
@pytest.mark.parametrize(
    "tops", [[1], [126], [127], [3, 30], [126, 126], [40_000, 3], [2**40, 2**40, 2], [2**62]]
)
def test_cells_are_numpys_unique_rows_however_many_could_occur(rows, tops):
    rng = np.random.default_rng(rows)
    columns = [
        rng.choice([-1, 0, top // 2, top], rows).astype(np.min_scalar_type(-top - 1))
        for top in tops
    ]
    kinds, first, cell, counts = np.unique(np.column_stack(columns), True, True, True, axis=0)
    for found, expected in zip(cells(columns), (cell.ravel(), first), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert has_repeats(columns) == (len(kinds) < rows)
    assert not has_repeats([codes[first] for codes in columns])
    combinations, tallies = tabulate(columns)
    np.testing.assert_array_equal(np.column_stack(combinations), kinds)
    np.testing.assert_array_equal(tallies, counts)
