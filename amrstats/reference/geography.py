"""Where countries lie, and their outlines. `data/outlines.LICENSE` credits the source."""

from functools import cache

import pandas as pd

from amrstats.reference.vocabulary import DATA


@cache
def centroids() -> pd.DataFrame:
    """Return the centre of each country's main landmass. The table is shared: do not change it.

    Returns
    -------
    pandas.DataFrame
        Indexed by `iso3`: `latitude` and `longitude` in degrees, and the same point as `x` and
        `y` on the plane of `outlines`.

    Examples
    --------
    >>> centroids().loc["FRA", ["latitude", "longitude"]].round().tolist()
    [47.0, 2.0]
    """
    return pd.read_csv(DATA / "centroids.csv", index_col="iso3")


@cache
def outlines() -> pd.DataFrame:
    """Return the world's borders, without Antarctica. The table is shared: do not change it.

    Returns
    -------
    pandas.DataFrame
        A row for each point: `iso3` (empty for land of no country), `ring`, and `x` and `y` in
        km on the Equal Earth projection. Rings are closed, and holes run clockwise.

    Examples
    --------
    >>> outlines().query("iso3 == 'LSO'")["ring"].nunique()
    1
    """
    return pd.read_parquet(DATA / "outlines.parquet")
