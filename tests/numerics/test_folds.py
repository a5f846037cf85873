import numpy as np
import pandas as pd
import pytest

from amrstats.errors import InputError
from amrstats.numerics.folds import make_folds


def test_groups_stay_whole_repeats_differ_and_a_seed_reproduces():
    countries = np.repeat(list("abcdefghij"), np.arange(1, 11))
    folds = make_folds(55, groups=countries, repeats=5)
    for repeat in folds:
        assert (pd.Series(repeat).groupby(countries).nunique() == 1).all()
        assert set(repeat) == set(range(5))
    assert len({tuple(pd.factorize(repeat)[0]) for repeat in folds}) == 5
    assert np.array_equal(folds, make_folds(55, groups=countries, repeats=5))
    assert not np.array_equal(folds, make_folds(55, groups=countries, repeats=5, seed=1))


def test_stratified_folds_differ_by_at_most_one_row_of_each_label():
    outcome = np.arange(103) < 7
    table = pd.crosstab(make_folds(103, balance=outcome)[0], outcome)
    assert (table.max() - table.min()).max() == 1


def test_drugs_are_more_even_than_by_chance():
    rng = np.random.default_rng(0)
    country = rng.integers(40, size=600)
    drug = np.where(country < 10, 3, rng.integers(3, size=600))

    def spread(**options):
        folds = make_folds(600, groups=country, repeats=10, **options)
        return np.mean([pd.crosstab(repeat, drug).std().mean() for repeat in folds])

    assert spread(balance=drug) < 0.6 * spread()


def test_too_few_groups():
    with pytest.raises(InputError, match="number of groups, 3"):
        make_folds(6, groups=np.arange(6) % 3)
