import contextlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amrstats as amr
from amrstats.readers.counts.read import tidy_counts

pytestmark = pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")

KEY = {"country": "Kenya", "year": 2020, "pathogen": "E. coli", "antibiotic": "Ciprofloxacin"}


def frame(names, *rows):
    table = pd.DataFrame(rows, columns=names.split())
    return table.assign(**{name: value for name, value in KEY.items() if name not in table})


def numbers(counts):
    return counts[["tested", "resistant"]].to_numpy().tolist()


def notes(counts):
    return " ".join(counts.attrs["notes"])


@pytest.mark.parametrize(
    ("names", "rows", "expected"),
    [
        ("sex", [("F", 60, 6), ("M", 40, 8)], [100, 14]),
        ("sex", [("F", 50, 5), ("M", 50, 5)], [100, 10]),
        ("sex", [("F", 60, 6), ("F", 60, 6), ("M", 40, 8)], [100, 14]),
        ("sex", [("F", 60, 6), ("M", 40, 8), ("Both sexes", 105, 15)], [105, 15]),
        ("sex", [("F", 60, 6), ("M", 40, 8), (None, 100, 14)], [100, 14]),
        ("sex", [("F", 60, 6), ("M", 40, 8), (None, 5, 1)], [105, 15]),
        ("site", [("North", 60, 6), ("South", 40, 8), ("Nationwide", 100, 14)], [100, 14]),
        ("site", [("A", 1, 0), ("B", 1, 0), ("C", 2, 0)], [4, 0]),
        ("age", [(1, 60, 6), (2, 40, 8)], [100, 14]),
        ("age code", [("0-64", 1, 60, 6), ("65+", 2, 40, 8), ("Total", 9, 100, 14)], [100, 14]),
        ("age code", [("0-64", 1, 60, 6), ("65+", 2, 40, 8), ("Total", 9, 105, 15)], None),
        (
            "age sex",
            [
                ("0-64", "All", 70, 7),
                ("65+", "All", 30, 7),
                ("All", "F", 60, 6),
                ("All", "M", 40, 8),
            ],
            [100, 14],
        ),
        (
            "age source",
            [
                ("0-64", "A", 70, 7),
                ("65+", "A", 30, 7),
                ("Total", "A", 100, 14),
                ("65+", "B", 9, 1),
            ],
            [109, 15],
        ),
        ("percent", [(10, 60, 6), (20, 40, 8)], None),
        ("index", [(1, 60, 6), (2, 60, 6)], [60, 6]),
        ("sex", [("F", 60, 6), ("F", 40, 8)], None),
        ("sex", [("F", 60, 6), ("M", 40, 8), (None, 105, 15)], None),
    ],
)
def test_split_rows_are_summed_unless_there_is_a_total(names, rows, expected):
    table = frame(f"{names} tested resistant", *rows)
    if expected is None:
        with pytest.raises(amr.InputError, match=r"Rows 0, 1.* \(KEN, 2020, E. coli"):
            amr.read_counts(table)
    else:
        counts = amr.read_counts(table)
        assert numbers(counts) == [expected]
        assert len(counts.attrs["notes"]) > 1


@given(
    st.lists(st.integers(1, 500), min_size=6, max_size=6),
    st.sets(st.sampled_from("asg")),
    st.randoms(),
)
def test_no_mix_of_margins_counts_an_isolate_twice(tested, margins, random):
    cube = frame("age sex tested resistant", *zip("aabbcc", "FMFMFM", tested, [1] * 6, strict=True))
    totals = {
        "a": {"age": "All ages"},
        "s": {"sex": "Total"},
        "g": {"age": "All ages", "sex": "Total"},
    }
    parts = [
        cube.assign(**totals[m]).groupby([*KEY, "age", "sex"], as_index=False).sum()
        for m in sorted(margins)
    ]
    table = pd.concat([cube, *parts]).sample(frac=1, random_state=random.randrange(100))
    assert numbers(amr.read_counts(table)) == [[sum(tested), 6]]


def test_rows_left_out_are_counted_and_reported(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Country,Year,Organism,Drug,N,R\nPeru,2020,Eco,CIP,10,1\n\nPeru,2020,eco,C IP,10,1\n"
        "Chad,2020,Eco,CIP,0,0\nMali,2020,Eco,CIP,5,\nEU/EEA,2020,Eco,CIP,99,9\n"
    )
    with pytest.warns(amr.DataWarning):
        counts = amr.read_counts(tmp_path / "a.csv")
    assert counts.to_numpy().tolist() == [["PER", "Peru", 2020, "Eco", "CIP", 10, 1]]
    for part in [
        "1 blank row",
        "1 exact repeat",
        "none tested (the first is row 5)",
        "no number of resistant",
        "'EU/EEA'",
    ]:
        assert part in notes(counts)


def test_namibia_taiwan_and_kosovo_survive_saving_and_reloading(tmp_path):
    path = tmp_path / "a.csv"
    frame("country tested resistant", *[(c, 9, 1) for c in ["NA", "TW", "CN", "KSV"]]).to_csv(path)
    counts = amr.read_counts(path)
    assert counts["iso3"].tolist() == ["CHN", "NAM", "TWN", "XKX"]
    assert "XKX, which is outside ISO" in notes(counts)
    counts.to_csv(path, index=False)
    pd.testing.assert_frame_equal(amr.read_counts(path), counts)


@pytest.mark.parametrize(
    ("names", "row", "message"),
    [
        ("percent", (30,), "no denominator"),
        ("tested percent", (None, 30), "no denominator.*row 0"),
        ("tested percent", (10, 130), "between 0 and 100"),
        ("tested percent", (100, 0.3), "proportions or percentages"),
        ("tested resistant", (10, 11), "row 0: '11 of 10'"),
        ("tested resistant", (0, 1), "1 of 0"),
        ("tested resistant", (10, -1), "whole numbers, 0 or more"),
        ("tested resistant", (10, 0.5), "whole numbers"),
        ("tested resistant", (1e30, 1), "too large"),
        ("tested resistant", (0, 0), "No row has"),
        ("tested", (10,), "no column for 'resistant'"),
        ("country tested resistant", ("Keniya", 9, 1), "did you mean 'Kenya'"),
        ("iso3 country tested resistant", ("CHI", "Chile", 9, 1), "different countries"),
        ("year tested resistant", ("2018-2020", 9, 1), "one year in each row"),
        ("year tested resistant", (None, 9, 1), "one year in each row"),
        ("pathogen tested resistant", (" ", 9, 1), "'pathogen' is blank"),
    ],
)
def test_bad_input(names, row, message):
    with pytest.raises(amr.InputError, match=message):
        amr.read_counts(frame(names, row))


@pytest.mark.parametrize(
    ("names", "row", "columns"),
    [
        ("tested %R", (1000, "0,5 %"), None),
        ("tested %R", (1000, 0.5), {"percent": "%R"}),
        ("tested proportion", (1000, 0.005), None),
        ("S I R", (990, 5, 5), None),
        ("n N", (5, 1000), {"resistant": "n"}),
        ("geprüft total resistant", ("1 000", 7777, 5), {"tested": "GEPRÜFT"}),
    ],
)
def test_other_ways_to_give_the_counts(names, row, columns):
    assert numbers(amr.read_counts(frame(names, row), columns=columns)) == [[1000, 5]]


def test_nothing_is_summed_across_files():
    small = frame("year tested resistant", (2019, 10, 1), (2020, 20, 2))
    large = frame("year tested resistant", (2020, 30, 3), (2021, 40, 4)).assign(pathogen="E.COLI")
    for tables in [[small, large], [large, small]]:
        counts = amr.read_counts(tables)
        assert numbers(counts) == [[10, 1], [30, 3], [40, 4]]
        assert "in 1 count(s), of which 1 differ" in notes(counts)


def test_specimens_are_kept_apart():
    named = frame("specimen tested resistant", ("BLOOD", 10, 1), ("URINE", 20, 2))
    counts = amr.read_counts([named, frame("tested resistant", (30, 3))])
    assert counts["specimen"].tolist() == ["BLOOD", "URINE", "Unspecified"]
    assert "may hold the same isolates" in notes(counts)


def test_tidy_counts_takes_any_dtypes_and_changes_nothing_twice():
    table = frame("country tested resistant pc1", ("Peru", 10, 1, 0.3), ("TCD", 20.0, 2, 0.1))
    table = table.convert_dtypes().astype({"pathogen": "category"}).set_axis([5, 5])
    before = table.copy()
    counts = tidy_counts(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(tidy_counts(counts), counts)
    assert counts[["iso3", "tested"]].to_numpy().tolist() == [["PER", 10], ["TCD", 20]]
    assert list(counts.select_dtypes("int64")) == ["year", "tested", "resistant"]


ATLAS = "Population,Indicator,Time,RegionCode,NumValue\n"


def test_atlas_with_percentages_alone(tmp_path):
    share = 'E. coli|Carbapenems,"R - resistant isolates, percentage",2021,EL,0.5\n'
    (tmp_path / "a.csv").write_text(ATLAS + share)
    with pytest.raises(amr.InputError, match="'Total tested isolates'"):
        amr.read_counts(tmp_path / "a.csv")
    total = "E. coli|Carbapenems,Total tested isolates,2021,EL,400\n"
    (tmp_path / "a.csv").write_text(ATLAS + share + total + total)
    assert numbers(amr.read_counts(tmp_path / "a.csv")) == [[400, 2]]
    (tmp_path / "a.csv").write_text(ATLAS + share + total + total.replace("400", "7"))
    with pytest.raises(amr.InputError, match=r"row 3: 400\.0, row 4: 7\.0"):
        amr.read_counts(tmp_path / "a.csv")


HEADERS = [
    "country,year,pathogen,antibiotic,tested,resistant,age",
    "country,year,specimen,pathogen,antibiotic,tested,percent",
    ATLAS.strip(),
]
CELLS = [
    "",
    "PE",
    "World",
    "2020",
    "9",
    "0",
    "-",
    "Total",
    "a|b",
    "Total tested isolates",
    "R - resistant isolates",
]


@settings(max_examples=150)
@given(
    st.sampled_from(HEADERS),
    st.lists(st.tuples(st.integers(0, 20), st.sampled_from(CELLS)), max_size=4),
)
def test_any_damage_gives_sound_counts_or_a_clear_refusal(tmp_path_factory, header, damage):
    width = header.count(",") + 1
    sound = {
        HEADERS[0]: "PE,2020,a,b,9,1,x,PE,2020,a,b,8,2,y,CL,2020,a,b,7,3,x",
        HEADERS[1]: "PE,2020,s,a,b,9,50,PE,2020,t,a,b,8,25,CL,2020,s,a,b,7,0",
        HEADERS[2]: f"a|b,{CELLS[-2]},2020,PE,9,a|b,{CELLS[-1]},2020,PE,1",
    }[header].split(",")
    for position, cell in damage:
        sound[position % len(sound)] = cell
    lines = [",".join(sound[i : i + width]) for i in range(0, len(sound), width)]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text("\n".join([header, *lines]))
    with contextlib.suppress(amr.InputError):
        counts = amr.read_counts(path)
        assert counts.notna().all().all() and counts["resistant"].between(0, counts["tested"]).all()
        assert not counts.drop(columns=["tested", "resistant"]).duplicated().any()


@pytest.mark.parametrize(
    ("file", "rows", "pairs"),
    [
        ("resistancemap/resist_data.csv", 11_344, 83),
        ("glass/compiled_WHO_GLASS_2022.csv", 6_402, 63),
    ],
)
def test_real_files_equal_their_tidy_versions(shared, file, rows, pairs):
    path = shared / "data/country" / file
    counts = amr.read_counts(path).drop(columns="country")
    assert (len(counts), counts.groupby(["pathogen", "antibiotic"]).ngroups) == (rows, pairs)
    pd.testing.assert_frame_equal(counts, pd.read_csv(path.with_name("counts.csv"))[counts.columns])


def test_glass_exports(shared):
    folder = shared / "data/country/glass"
    exports = sorted((folder / "raw").glob("*.csv"))
    assert [len(amr.read_counts(path)) for path in exports] == [36, 20, 152, 120, 162]
    # The indicator's export is what shows that "Tinidazole" is a wrong name.
    both = amr.read_counts([folder / "compiled_WHO_GLASS_2022.csv", exports[2]])
    assert len(both) == 6_402 and "152 count(s), of which 0 differ" in notes(both)


def test_atlas_counts_give_its_published_percentages(shared):
    folder = shared / "data/country/ecdc"
    for file, rows in [("atlas_ecoli_fluoroquinolones.csv", 637), ("atlas_2021.csv", 855)]:
        counts, raw = amr.read_counts(folder / file), pd.read_csv(folder / file, na_values="-")
        raw = raw[raw["Indicator"].str.startswith("R - resistant isolates, p")].dropna(
            subset="NumValue"
        )
        both = counts.assign(Population=counts["pathogen"] + "|" + counts["antibiotic"]).merge(
            raw.rename(columns={"RegionName": "country", "Time": "year"})
        )
        assert (len(counts), len(both)) == (rows, len(raw))
        assert (100 * both["resistant"] / both["tested"] - both["NumValue"]).abs().max() < 1e-7
    pd.testing.assert_frame_equal(
        amr.read_counts(folder / "atlas_2021_excel_semicolon.csv"), counts
    )


@pytest.mark.parametrize(
    ("part", "first", "second", "same"),
    [
        ("pathogen", "E. coli", "Escherichia coli", True),
        ("pathogen", "Acinetobacter", "Acinetobacter spp.", True),
        ("pathogen", "E. coli O157", "Escherichia coli", False),
        ("pathogen", "MRSA", "S. aureus", False),
        ("pathogen", "Salmonella Typhi", "Salmonella", False),
        ("pathogen", "E. faecium", "Enterococcus faecalis", False),
        ("antibiotic", "CIP", "Ciprofloxacin", True),
        ("antibiotic", "Co-trimoxazole", "Trimethoprim-sulfa", True),
        ("antibiotic", "High-level gentamicin", "Gentamicin", False),
        ("antibiotic", "Fluoroquinolones", "Ciprofloxacin", False),
    ],
)
def test_spellings_are_merged_across_files_but_strains_and_classes_are_not(
    part, first, second, same
):
    files = [frame(f"{part} tested resistant", row) for row in [(first, 90, 9), (second, 50, 1)]]
    counts = amr.read_counts(files)
    assert sorted(numbers(counts)) == ([[90, 9]] if same else [[50, 1], [90, 9]])
    assert (f"read {second!r} as {first!r}" in notes(counts)) == same


def test_labels_of_one_species_that_stay_apart_are_noted_once():
    counts = amr.read_counts(frame("pathogen tested resistant", ("eco", 9, 1), ("E. coli", 5, 1)))
    assert notes(tidy_counts(counts)).count("apart, though each is Escherichia coli") == 1


def test_a_clash_between_two_spellings_names_them():
    rows = frame("antibiotic tested resistant", ("CIP", 9, 1), ("Ciprofloxacin", 5, 1))
    with pytest.raises(amr.InputError, match="We read 'Ciprofloxacin' as 'CIP'"):
        amr.read_counts(rows)
