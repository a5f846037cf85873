import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import amrstats as amr
from amrstats.readers.counts.read import tidy_counts

KEY = {"country": "Kenya", "year": 2020, "pathogen": "E. coli", "antibiotic": "Ciprofloxacin"}


def frame(names, *rows):
    table = pd.DataFrame(rows, columns=names.split())
    return table.assign(**{name: value for name, value in KEY.items() if name not in table})


def read(tables, reader=amr.read_counts, **options):
    """Read, and require that whatever was warned of also stays with the result as a note."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", amr.DataWarning)
        counts = reader(tables, **options)
    warned = {str(w.message) for w in caught if w.category is amr.DataWarning}
    assert warned <= set(counts.attrs["notes"])
    return counts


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
        ("age code", [("0-64", 1, 60, 6), ("65+", 2, 40, 8), ("Total", 9, 105, 15)], [105, 15]),
        ("age ward", [("0-64", "a", 60, 6), ("65+", "b", 40, 8), ("Total", "c", 105, 15)], None),
        ("lab", [("A", 100, 20), ("B", 50, 20), ("National", 160, 45)], [160, 45]),
        ("lab", [("A", 100, 20), ("B", 50, 20), ("TOTAL (all sites)", 160, 45)], [160, 45]),
        ("lab", [("A", 100, 20), ("B", 50, 20), ("Kenya total", 160, 45)], [160, 45]),
        ("lab", [("A", 100, 20), ("All other sites", 150, 20)], [250, 40]),
        ("lab", [("A", 99, 9), ("B", 50, 9), ("Subtotal north", 149, 18), ("C", 50, 9)], None),
        ("specimen", [("Blood", 100, 20), ("All", 150, 40)], [100, 20]),
        ("Region", [("Coast", 100, 20), ("Rift", 50, 20), ("Kenya", 140, 35)], [140, 35]),
        ("lab region", [("A", "x", 99, 9), ("B", "y", 50, 9), ("Total", None, 140, 7)], [140, 7]),
        ("lab region", [("A", "x", 99, 9), ("B", "y", 50, 9), ("Total", "z", 140, 7)], None),
        ("lab", [("A", 100, 20), ("National Reference Lab", 50, 20)], [150, 40]),
        ("lab", [("A", 100, 20), ("B", 50, 20), ("Total", 90, 5)], None),
        ("quarter", [("Q1", 60, 6), ("Q2", 40, 8), ("Annual", 180, 20)], [180, 20]),
        ("quarter", [("Q1", 60, 6), ("H1", 90, 8)], None),
        ("AgeGroup", [("<1", 60, 6), ("01<04", 40, 8), ("85<", 5, 1)], [105, 15]),
        ("age", [("0-5", 60, 6), ("5-15 years", 40, 8), (">15", 5, 1)], [105, 15]),
        ("age", [("0-4", 60, 6), ("0-14", 90, 8)], None),
        ("age", [("18+", 60, 6), ("65+", 40, 8)], None),
        ("setting", [("Inpatient", 60, 6), ("ICU", 40, 8)], None),
        ("lab method", [("A", "disk", 60, 6), ("B", "MIC", 40, 8)], [100, 14]),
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
            "age laboratory",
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
            read(table)
    else:
        counts = read(table)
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
    assert numbers(read(table)) == [[sum(tested), 6]]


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
    counts = read(path)
    assert counts["iso3"].tolist() == ["CHN", "NAM", "TWN", "XKX"]
    assert "XKX, which is outside ISO" in notes(counts)
    counts.to_csv(path, index=False)
    pd.testing.assert_frame_equal(read(path), counts)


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
        read(frame(names, row))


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
    assert numbers(read(frame(names, row), columns=columns)) == [[1000, 5]]


def test_nothing_is_summed_across_files():
    small = frame("year tested resistant", (2019, 10, 1), (2020, 20, 2))
    large = frame("year tested resistant", (2020, 30, 3), (2021, 40, 4)).assign(pathogen="E.COLI")
    for tables in [[small, large], [large, small]]:
        counts = read(tables)
        assert numbers(counts) == [[10, 1], [30, 3], [40, 4]]
        assert "in 1 count(s), of which 1 differ" in notes(counts)


def test_specimens_are_kept_apart():
    named = frame("specimen tested resistant", ("BLOOD", 10, 1), ("URINE", 20, 2))
    counts = read([named, frame("tested resistant", (30, 3))])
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
        read(tmp_path / "a.csv")
    total = "E. coli|Carbapenems,Total tested isolates,2021,EL,400\n"
    (tmp_path / "a.csv").write_text(ATLAS + share + total + total)
    assert numbers(read(tmp_path / "a.csv")) == [[400, 2]]
    (tmp_path / "a.csv").write_text(ATLAS + share + total + total.replace("400", "7"))
    with pytest.raises(amr.InputError, match=r"row 3: 400\.0, row 4: 7\.0"):
        read(tmp_path / "a.csv")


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
    try:
        counts = read(path)
    except amr.InputError:
        assert damage
    else:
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
    counts = read(path).drop(columns="country")
    assert (len(counts), counts.groupby(["pathogen", "antibiotic"]).ngroups) == (rows, pairs)
    pd.testing.assert_frame_equal(counts, pd.read_csv(path.with_name("counts.csv"))[counts.columns])


def test_glass_exports(shared):
    folder = shared / "data/country/glass"
    exports = sorted((folder / "raw").glob("*.csv"))
    assert [len(read(path)) for path in exports] == [36, 20, 152, 120, 162]
    # The indicator's export is what shows that "Tinidazole" is a wrong name.
    both = read([folder / "compiled_WHO_GLASS_2022.csv", exports[2]])
    assert len(both) == 6_402 and "152 count(s), of which 0 differ" in notes(both)


def test_atlas_counts_give_its_published_percentages(shared):
    folder = shared / "data/country/ecdc"
    for file, rows in [("atlas_ecoli_fluoroquinolones.csv", 637), ("atlas_2021.csv", 855)]:
        counts, raw = read(folder / file), pd.read_csv(folder / file, na_values="-")
        raw = raw[raw["Indicator"].str.startswith("R - resistant isolates, p")].dropna(
            subset="NumValue"
        )
        both = counts.assign(Population=counts["pathogen"] + "|" + counts["antibiotic"]).merge(
            raw.rename(columns={"RegionName": "country", "Time": "year"})
        )
        assert (len(counts), len(both)) == (rows, len(raw))
        assert (100 * both["resistant"] / both["tested"] - both["NumValue"]).abs().max() < 1e-7
    pd.testing.assert_frame_equal(read(folder / "atlas_2021_excel_semicolon.csv"), counts)


@pytest.mark.parametrize(
    ("part", "first", "second", "same"),
    [
        ("pathogen", "E. coli", "Escherichia coli", True),
        ("pathogen", "Acinetobacter", "Acinetobacter spp.", True),
        ("pathogen", "eco", "Escherichia coli", True),
        ("pathogen", "efm", "E. faecium", True),
        ("pathogen", "hib", "H. influenzae", False),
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
    counts = read(files)
    assert sorted(numbers(counts)) == ([[90, 9]] if same else [[50, 1], [90, 9]])
    assert (f"read {second!r} as {first!r}" in notes(counts)) == same


def test_labels_of_one_species_that_stay_apart_are_noted_once():
    counts = read(frame("pathogen tested resistant", ("E. coli O157", 9, 1), ("E. coli", 5, 1)))
    assert notes(read(counts, tidy_counts)).count("apart, though each is Escherichia coli") == 1


def test_a_clash_between_two_spellings_names_them():
    rows = frame("antibiotic tested resistant", ("CIP", 9, 1), ("Ciprofloxacin", 5, 1))
    with pytest.raises(amr.InputError, match="We read 'Ciprofloxacin' as 'CIP'"):
        read(rows)


@pytest.mark.parametrize("name", ["guideline", "method", "definition", "version", "Klinikum"])
@pytest.mark.parametrize("second", [(100, 12), (100, 10)])
def test_rows_split_by_an_unknown_column_are_summed_only_on_request(name, second):
    table = frame(f"{name} tested resistant", ("a", 100, 10), ("b", *second))
    with pytest.raises(amr.InputError, match=f"differ in '{name}'") as error:
        read(table)
    assert error.value.code == "stratum"
    assert numbers(read(table, columns={"stratum": name.upper()})) == [[200, 10 + second[1]]]


@pytest.mark.parametrize(
    ("names", "rows", "expected"),
    [
        ("indicator percent tested", [("Susceptible", 95, 1000)], [1000, 50]),
        ("measure proportion N", [("% non-susceptible", 0.05, 1000)], [1000, 50]),
        ("indicator percent tested", [("Resistant", 5, 1000)], [1000, 50]),
        ("sir percent tested", [("S", 90, 1000), ("I", 4, 1000), ("R", 6, 1000)], [1000, 60]),
        ("x percent tested", [("S", 90, 1000), ("I", 4, 1000)], [1000, 60]),
        ("result count", [("S", 90), ("I", 2), ("R", 8)], [100, 8]),
        ("result count", [("S", 90), ("S", 2), ("R", 8)], None),
        ("result count", [("S", 90), ("maybe", 2), ("R", 8)], None),
        ("result count", [("R", 8)], None),
        ("sir count", [("S", 90), ("I", 2)], None),
        ("sir count", [("S", 92), ("R", 8), ("Not tested", 50)], [100, 8]),
        ("measure value tested", [("Sensitive", 95, 1000)], None),
        ("n tested percent", [(7, 2000, 0)], [2000, 7]),
        ("floor tested percent", [(7, 2000, 0)], [2000, 0]),
        ("Interpretation n", [("sensitive", 90), ("SDD", 1), ("I", 1), ("resistant", 8)], [100, 8]),
        ("result n percent", [("S", 900, 90), ("I", 40, 4), ("R", 60, 6)], [1000, 60]),
        ("result count tested", [("S", 90, 101), ("R", 8, 101)], [101, 8]),
        ("result count", [("S", 90), ("R", 8), ("Total", 101)], [101, 8]),
        ("result sex count", [("S", "F", 9), ("R", "F", 1), ("S", "M", 20)], [30, 1]),
        ("indicator value", [("Isolates tested", 90), ("Resistant isolates", 8)], [90, 8]),
        ("indicator value", [("Isolates tested", 90), ("% resistant", 8)], None),
        ("indicator percent tested", [("Coverage", 95, 1000)], None),
        ("tested %S", [(1000, 95)], [1000, 50]),
        ("tested S", [(1000, 950)], [1000, 50]),
        ("tested S percent", [(1000, 950, 95)], [1000, 50]),
        ("tested S I", [(1000, 950, 20)], [1000, 30]),
        ("tested S I R", [(1000, 90, 4, 6)], None),
        ("tested %S %I %R", [(1000, 90, 4, 6)], [1000, 60]),
        ("S NS", [(95, 5)], [100, 5]),
        ("S I R NS", [(90, 4, 6, 10)], [100, 6]),
        ("tested count %R", [(12345, 49, 0.4), (999, 500, 50)], "both"),
        ("tested n_R percent", [(12345, 1271, 10)], [12345, 1271]),
        ("total n %R", [(12345, 1271, "10%")], [12345, 1271]),
        ("tested beds %R", [(12345, 3000, 10)], [12345, 1234]),
    ],
)
def test_a_number_is_resistance_only_if_the_table_says_so(names, rows, expected):
    table = frame(names, *rows)
    if expected is None:
        with pytest.raises(
            amr.InputError, match="|".join(f"'{n}'" for n in [*names.split(), "tested"])
        ):
            read(table)
    elif expected == "both":
        assert numbers(read(table.assign(year=[2019, 2020]))) == [[12345, 49], [999, 500]]
    else:
        assert numbers(read(table)) == [expected]


def test_a_percentage_that_contradicts_its_count_is_pointed_out():
    with pytest.warns(amr.DataWarning, match="'percent' disagrees with the counts.*row 0"):
        amr.read_counts(frame("tested resistant percent", (1000, 400, 4)))


@pytest.mark.parametrize("percent", [20, "20%", "20,0"])
def test_a_total_that_the_percentage_contradicts_is_no_denominator(percent):
    table = frame("isolates examined resistant %R", (150, 100, 20, percent))
    with pytest.raises(amr.InputError, match="'isolates' may count isolates that were not tested"):
        read(table)
    assert numbers(read(table, columns={"tested": "examined"})) == [[100, 20]]
    assert numbers(read(table, columns={"tested": "isolates"})) == [[150, 20]]
    assert numbers(read(frame("N R percent", (150, 30, 80)))) == [[150, 30]]


@pytest.mark.parametrize(
    ("names", "rows", "expected"),
    [
        ("S I R", [(8, 0, 2), (89, 1, None)], [100, 2]),
        ("S R", [(8, 0), (90, None)], [8, 0]),
        ("tested S R", [(10, 8, 2), (90, 90, None)], [100, 2]),
        ("tested S R", [(10, 8, 2), (90, 87, None)], [10, 2]),
        ("tested R %R", [(10, 2, 20), (90, None, 0)], [100, 2]),
        ("tested R %R", [(10, 2, 20), (90, None, 10)], [100, 11]),
        ("tested R percent", [(100, 10, 90), (100, None, 100)], [100, 10]),
        ("tested S R percent", [(10, 5, 5, 50), (100, 95, None, 95)], [10, 5]),
        ("S R", [(8, 2), (12, "n/a")], [10, 2]),
    ],
)
def test_a_blank_count_is_worked_out_where_its_row_settles_it(names, rows, expected):
    assert numbers(read(frame(names, *rows).assign(lab=["A", "B"]))) == [expected]


@pytest.mark.parametrize("unit", ["%", "Percent", "per 100 isolates"])
def test_numbers_whose_unit_is_a_share_are_not_taken_for_counts(unit):
    table = frame("tested resistant Unit", (400, 12, unit))
    with pytest.raises(amr.InputError, match="'Unit' says that 'resistant' may be shares"):
        read(table)
    assert numbers(read(table, columns={"percent": "resistant"})) == [[400, 48]]
    assert numbers(read(table.assign(percent=3))) == [[400, 12]]
    assert numbers(read(table.assign(Unit="Shared care"))) == [[400, 12]]
    assert numbers(read(table.assign(Unit="ICU"))) == [[400, 12]]
    with pytest.raises(amr.InputError, match="may be shares"):
        read(frame("result count unit", ("S", 88, unit), ("R", 12, unit)))


def test_a_row_of_units_that_calls_a_count_a_share(tmp_path):
    text = "country,year,pathogen,drug,tested,resistant\n,,,,(n),(%)\nKenya,2020,a,b,400,12\n"
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(amr.InputError, match="row of units says that 'resistant'"):
        read(tmp_path / "a.csv")
    assert numbers(read(tmp_path / "a.csv", columns={"percent": "resistant"})) == [[400, 48]]


def test_what_is_only_not_susceptible_is_said_to_be():
    with pytest.warns(amr.DataWarning, match="all that are not susceptible"):
        amr.read_counts(frame("indicator percent tested", ("Susceptible", 95, 1000)))


@given(
    st.lists(st.tuples(st.integers(1, 500), st.floats(0, 1)), min_size=4, max_size=4),
    st.lists(st.sets(st.integers(0, 3), min_size=1), min_size=2, max_size=4),
)
def test_laboratories_give_one_sum_however_they_are_spread_over_files(labs, files):
    rows = [(f"Lab {i}", n + i / 10, int(n * p)) for i, (n, p) in enumerate(labs)]
    table = frame("laboratory tested resistant", *rows).assign(
        tested=[7**i + n for i, (n, _) in enumerate(labs)]
    )
    tables = [table.iloc[sorted(own)] for own in files]
    tables[0] = tables[0].rename(columns={"laboratory": "Lab name"})
    whole = table.iloc[sorted(set().union(*files))]
    assert numbers(read(tables)) == [whole[["tested", "resistant"]].sum().tolist()]


def test_files_are_summed_when_each_holds_its_own_isolates():
    rows = [("A", 210, 21), ("B", 200, 140), ("C", 190, 133)]
    for name in ["laboratory", "quarter", "ward"]:
        files = [frame(f"{name} tested resistant", row) for row in rows]
        assert numbers(read(files)) == [[600, 294]]
    files = [frame("laboratory tested resistant", row) for row in rows]
    national = frame("laboratory tested resistant", ("National", 590, 290))
    assert numbers(read([*files, national])) == [[590, 290]]
    assert numbers(read([*files, frame("tested resistant", (700, 7))])) == [[700, 7]]
    by_sex = frame("lab sex tested resistant", ("D", "F", 10, 1), ("D", "M", 20, 2))
    assert numbers(read([*files, by_sex])) == [[630, 297]]


def test_a_glass_submission(tmp_path):
    (tmp_path / "ris.csv").write_text(
        "COUNTRY,YEAR,SPECIMEN,PATHOGEN,GENDER,ORIGIN,AGEGROUP,ANTIBIOTIC,RESISTANT,INTERMEDIATE,"
        "NONSUSCEPTIBLE,SUSCEPTIBLE,UNKNOWN_NO_AST,UNKNOWN_NO_BREAKPOINTS,BATCHID\n"
        "KEN,2022,BLOOD,ESCCOL,F,CO,01<04,CIP,10,5,3,82,7,1,DS1\n"
        "KEN,2022,BLOOD,ESCCOL,M,HO,UNK,CIP,20,0,0,30,0,0,DS1\n"
        "KEN,2022,BLOOD,ESCCOL,M,HO,UNK,J01DD,1,0,0,9,0,0,DS1\n"
    )
    counts = read(tmp_path / "ris.csv")
    assert numbers(counts) == [[150, 33], [10, 1]]
    assert counts["antibiotic"].tolist() == ["Ciprofloxacin", "Third-generation cephalosporins"]
    assert set(counts["pathogen"]) == {"Escherichia coli"}


@pytest.mark.parametrize("copied", [["KEN"], ["KEN", "PER"]])
def test_a_year_carried_forward_is_left_out(copied):
    rows = [
        (iso3, year, drug, 100 + 7 * i + 3 * year % 11 + len(drug), 10 + year % 5)
        for i, iso3 in enumerate(["KEN", "PER", "TUR"])
        for year in [2022, 2023]
        for drug in ["a", "bb", "ccc"]
    ]
    table = frame("country year antibiotic tested resistant", *rows)
    copy = table[table["country"].isin(copied) & (table["year"] == 2023)].assign(year=2024)
    fresh = table[(table["country"] == "TUR") & (table["year"] == 2022)].assign(year=2024)
    with pytest.warns(amr.DataWarning, match="a copy of it: 2024 in 'KEN'"):
        counts = amr.read_counts(pd.concat([table, copy, fresh]))
    pd.testing.assert_frame_equal(counts, amr.read_counts(pd.concat([table, fresh])))


def test_equal_years_that_chance_or_design_explains_stay():
    table = frame("year tested resistant", *[(year, 100, 10) for year in range(2015, 2021)])
    assert len(amr.read_counts(table)) == 6


@pytest.mark.parametrize("typed", [2091, 1919, pd.Timestamp.today().year + 1])
def test_a_mistyped_year_is_refused(typed):
    table = frame("year tested resistant", *[(y, 99, 1) for y in [*range(2015, 2021), typed]])
    with pytest.raises(amr.InputError, match=f"row 6: {typed}"):
        amr.read_counts(table)


def test_the_mark_of_simulated_counts_survives_files_merges_and_filters(tmp_path):
    example = amr.datasets.example_counts()
    example.to_csv(tmp_path / "a.csv")
    merged = example.merge(amr.datasets.countries()[["iso3", "region"]]).query("year > 2020")
    for given_ in [example, tmp_path / "a.csv", merged, [frame("N R", (9, 1)), example]]:
        counts = read(given_)
        assert counts.attrs["simulated"] and counts["simulated"].all()
    assert "simulated" not in read(frame("N R", (9, 1)))


@pytest.mark.parametrize(
    ("names", "row", "expected"),
    [
        ("S SDD R", (90, 4, 6), [100, 6]),
        ("S SDD I R", (90, 10, 4, 6), [110, 6]),
        ("tested S SDD", (200, 150, 20), [200, 30]),
        ("N %S %I", (1000, 90, 4), [1000, 60]),
        ("N %S %I", (1000, 90, 0.5), [1000, 95]),
        ("total S I R", (300, 160, 10, 30), [200, 30]),
        ("tested S I R", (300, 160, 10, 30), [300, 30]),
        ("N number_with_AST R", (150, 100, 20), [100, 20]),
        ("interpretation percent tested", ("S", 95, 1000), [1000, 50]),
    ],
)
def test_every_result_counts_as_tested_and_nothing_else_does(names, row, expected):
    assert numbers(read(frame(names, row))) == [expected]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("site", ["A", "B", "Kenya (all sites)"]),
        ("site", ["A", "B", "Whole network"]),
        ("lab", ["A", "B", "National average"]),
        ("sex", ["M", "F", "Male and female"]),
        ("period", ["Q1", "Q2", "2020"]),
        ("quarter", ["Q1", "Q2", "YTD"]),
        ("month", ["Jan", "Feb", "Year to date"]),
    ],
)
def test_a_total_in_other_words_replaces_its_parts(name, labels):
    table = frame("tested resistant", (100, 20), (50, 20), (160, 45)).assign(**{name: labels})
    assert numbers(read(table)) == [[160, 45]]


@pytest.mark.parametrize(
    ("name", "apart", "overlapping"),
    [
        ("period", ["April", "Q1"], ["February", "Q1"]),
        ("period", ["Jan-Jun", "Jul-Dec"], ["Jan-Jun", "Jan-Dec"]),
        ("period", ["1-15 Jan", "16-31 Jan"], ["2020-H2", "2020-Q4"]),
        ("quarter", ["Q1", "Unknown"], ["Q1", "First half"]),
        ("quarter", ["T1", "T2"], ["T1", "YTD 2020"]),
        ("month", ["marzo", "abril"], ["3", "so far"]),
        ("month", ["april", "maj"], ["april", "year so far"]),
        ("quarter", ["Q1", "Not reported"], ["First quarter", "First half"]),
        ("period", ["2020-W01", "2020-W02"], ["Q1", "Q1-Q3"]),
        ("age", ["Adults", "65+"], ["Children", "5-14"]),
    ],
)
def test_spans_are_summed_only_if_they_do_not_overlap(name, apart, overlapping):
    table = frame("tested resistant", (100, 20), (50, 20))
    assert numbers(read(table.assign(**{name: apart}))) == [[150, 40]]
    with pytest.raises(amr.InputError, match="may hold the same isolates"):
        read(table.assign(**{name: overlapping}))


@pytest.mark.parametrize(
    ("names", "row", "cause"),
    [
        ("tested S R", (100, 80, 40), "exceeds 'tested'"),
        ("tested %S %I", (100, 90, 40), "exceeds '100%'"),
        ("category percent tested", ("Wild type", 95, 1000), "may not be resistance"),
        ("interpretation percent tested", ("S+I", 95, 1000), "may not be resistance"),
    ],
)
def test_numbers_that_cannot_give_resistance_are_refused(names, row, cause):
    with pytest.raises(amr.InputError, match=cause):
        read(frame(names, row))
