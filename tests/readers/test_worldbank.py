import zipfile

import numpy as np
import pandas as pd
import pytest

import amrstats as amr

pytestmark = pytest.mark.filterwarnings("ignore:Left out as neither")

EXPECTED = pd.DataFrame(
    {
        "iso3": ["KEN", "KEN", "NAM", "NAM"],
        "year": [2019, 2020, 2019, 2020],
        "A.B": [1.5, 2, 3, np.nan],
        "C.D": [5, 6, np.nan, 8],
    }
)
DOWNLOAD = (
    '"Data Source","World Development Indicators",\n\n"Last Updated Date","2025-01-28",\n\n'
    "Country Name,Country Code,Indicator Name,Indicator Code,2019,2020,2021,\n"
    "Kenya,KEN,a,A.B,1.5,2,,\nKenya,KEN,c,C.D,5,6,,\nWorld,WLD,a,A.B,9,9,9,\n"
    "Namibia,NAM,a,A.B,3,,,\nNamibia,NAM,c,C.D,,8,,\nHigh income,HIC,a,A.B,9,9,,\n"
    "A new group,ZZZ,a,A.B,9,9,,\n"
)
LAYOUTS = {
    "download": DOWNLOAD,
    "databank": "Series Name,Series Code,Country Name,Country Code,2019 [YR2019],2020 [YR2020]\n"
    "a,A.B,Kenya,KEN,1.5,2\na,A.B,Namibia,NAM,3,..\nc,C.D,Kenya,KEN,5,6\nc,C.D,Namibia,NAM,..,8\n"
    ",,,,,\nData from database: World Development Indicators,,,,,\nLast Updated: 01/28/2025,,,,,\n",
    "databank, series across": "Time,Time Code,Country Name,Country Code,a (%) [A.B],c [C.D]\n"
    "2019,YR2019,Kenya,KEN,1.5,5\n2020,YR2020,Kenya,KEN,2,6\n2019,YR2019,Namibia,NAM,3,..\n"
    "2020,YR2020,Namibia,NAM,..,8\n",
    "long": "country,year,indicator,value\nKE,2019,A.B,1.5\nKE,2020,A.B,2\nNA,2019,A.B,3\n"
    "KE,2019,C.D,5\nKE,2020,C.D,6\nNA,2020,C.D,8\nNA,2020,C.D,8\n",
    "wide": "Country;Year;Region;A.B;C.D\nNamibia;2020;Africa;;8\nNamibia;2019;Africa;3;\n"
    "Kenya;2019;Africa;1,5;5\nKenya;2020;Africa;2;6\nKenya;2020;Africa;2;6\nSSF;2020;Africa;9;9\n",
}


@pytest.fixture
def read(tmp_path):
    def read_texts(*contents):
        paths = [tmp_path / f"{i}.csv" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return amr.read_worldbank(paths)

    return read_texts


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_panel_without_aggregates(read, layout):
    pd.testing.assert_frame_equal(read(LAYOUTS[layout]), EXPECTED)


def test_the_bulk_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "WDI_CSV.zip", "w") as archive:
        archive.writestr("WDICountry.csv", "Country Code,Short Name,Region\nKEN,Kenya,Africa\n")
        archive.writestr(
            "WDIfootnote.csv", "CountryCode,SeriesCode,Year,DESCRIPTION\nKEN,A.B,YR2019,x\n"
        )
        archive.writestr("WDIseries-time.csv", "SeriesCode,Year,DESCRIPTION\nA.B,YR2019,x\n")
        archive.writestr("WDICSV.csv", DOWNLOAD)
    with pytest.warns(amr.DataWarning, match="known aggregate: 'A new group'"):
        panel = amr.read_worldbank(tmp_path / "WDI_CSV.zip")
    pd.testing.assert_frame_equal(panel, EXPECTED)
    assert "'World', 'High income', 'A new group'" in panel.attrs["notes"][-1]


def test_where_files_overlap_the_first_value_is_kept(read):
    with pytest.warns(amr.DataWarning, match=r"different values for 'A\.B'"):
        panel = read(DOWNLOAD, "iso3,year,A.B,E\nKEN,2019,7,1\nNAM,2020,4,2\n")
    assert panel["A.B"].tolist() == [1.5, 2, 3, 4]
    assert panel["E"].fillna(0).tolist() == [1, 0, 0, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DOWNLOAD + "Kenya,KEN,a,A.B,1.6,2,,\n", r"Rows 6, 13 give different values of 'A\.B'"),
        ("iso3,year,x\nKEN,2019,1\nKEN,2019,2\n", "Rows 2, 3 give different values"),
        ("iso3,year,x\nKEN,2019,1\nPER,2019,high\n", "row 3: 'high'"),
        ("country,year,x\nKeniya,2019,1\n", "did you mean 'Kenya'"),
        ("iso3,year,x\nWLD,2019,1\n", "No row is for a country"),
        ("iso3,year,x\nKEN,2019,..\n", "no value"),
        ("iso3,year\nKEN,2019\n", "no value"),
        ("iso3,2019,2019\nKEN,1,2\n", "more than one column"),
        ("iso3,region\nKEN,Africa\n", "a column of years"),
    ],
    ids=range(9),
)
def test_bad_input(read, content, message):
    with pytest.raises(amr.InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("file", "skipped"), [("API_SP.DYN.IMRT.IN_DS2_en_csv_v2.csv", 4), ("databank_export.csv", 0)]
)
def test_real_downloads_agree_with_a_plain_reshape(shared, file, skipped):
    path = shared / "data/country/worldbank/native" / file
    panel = amr.read_worldbank(path)
    assert panel["iso3"].nunique() == 217
    raw = pd.read_csv(path, skiprows=skipped, na_values="..", dtype=str)
    raw = raw[raw["Country Code"].isin(panel["iso3"])].melt(list(raw.columns[:4])).dropna()
    ours = panel.melt(["iso3", "year"]).dropna().to_numpy().tolist()
    theirs = {(c, int(y[:4]), i, float(v)) for _, c, _, i, y, v in raw.to_numpy().tolist()}
    assert set(map(tuple, ours)) == theirs


def test_a_real_wide_table_is_unchanged(shared):
    path = shared / "data/country/worldbank/wdi_wide_recent.parquet"
    pd.testing.assert_frame_equal(
        amr.read_worldbank(path), pd.read_parquet(path), check_dtype=False
    )
