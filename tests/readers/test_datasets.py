import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.readers.counts.datasets import one_label_each, repeated_rows
from amrstats.readers.counts.read import tidy_counts

APART = "ignore:The files are from different sources"


def series(pathogen="S. aureus", antibiotic="Oxacillin", tested=(300, 410), share=0.3, **more):
    rows = pd.DataFrame({"country": "India", "year": [2019, 2020], "tested": tested})
    resistant = (rows["tested"] * share).round().astype(int)
    return rows.assign(pathogen=pathogen, antibiotic=antibiotic, resistant=resistant, **more)


@pytest.mark.filterwarnings(APART)
def test_two_sources_are_never_summed_nor_spliced():
    first, second = series(), series(tested=(900, 200), share=0.6)
    stacked = pd.concat([first.assign(source="A"), second.assign(source="B")])
    for given in [{"A": first, "B": [second]}, stacked, [first, second]]:
        counts = amr.read_counts(given)
        assert counts.groupby("dataset")["resistant"].apply(list).tolist() == [
            [90, 123],
            [540, 120],
        ]
        pd.testing.assert_frame_equal(tidy_counts(counts), counts)


def test_a_revised_export_is_the_same_source():
    with pytest.warns(amr.DataWarning, match="overlaps"):
        counts = amr.read_counts([series(), series(tested=(300, 415))])
    assert "dataset" not in counts and counts["tested"].tolist() == [300, 415]


def test_columns_that_were_not_read_are_named():
    counts = amr.read_counts(series(consumption=[11.5, 12.0]))
    assert tidy_counts(counts).attrs["unread"] == ["consumption"]
    assert "Columns not read: 'consumption'" in counts.attrs["notes"][0]


def test_all_labels_of_mrsa_are_one_pair():
    glass = pd.concat([series(antibiotic=drug, specimen="BLOOD") for drug in ["FOX", "Meticillin"]])
    glass = pd.concat([glass, series(tested=(500, 100), specimen="BLOOD")])
    others = {
        name: series("Staphylococcus aureus", drug)
        for name, drug in [("ECDC", "Meticillin (MRSA)"), ("RM", "Oxacillin (MRSA)")]
    }
    with pytest.warns(amr.DataWarning, match="Across files"):
        counts = one_label_each(amr.read_counts({"GLASS": glass} | others), [], "glass")
    assert len(counts[["specimen", "pathogen", "antibiotic"]].drop_duplicates()) == 1
    assert counts.query("dataset == 'GLASS'")["tested"].tolist() == [500, 410]
    assert len(counts) == 6


def test_labels_measured_side_by_side_stay_apart():
    species = ["Acinetobacter spp.", "Acinetobacter baumannii"]
    tables = [series(name, "Meropenem", share=0.1 + i / 2) for i, name in enumerate(species)]
    assert one_label_each(amr.read_counts(pd.concat(tables)), [])["pathogen"].nunique() == 2
    assert one_label_each(amr.read_counts(dict(enumerate(tables))), [])["pathogen"].nunique() == 1


@pytest.mark.parametrize(
    ("other", "copies"),
    [
        (series("E. coli", "Ceftriaxone", (303, 410), 0.303, dataset="B"), 2),
        (series("E. coli", "Ceftriaxone", (330, 410), dataset="B"), 1),
        (series("E. coli", "Cephalosporins", (301, 411), dataset="B"), 2),
        (series("E. coli", "Cefotaxime", (300, 999), dataset="A"), 1),
        (series("E. coli", "Our own label", dataset="A"), 2),
        (series("E. coli", "Gentamicin", (300, 999), dataset="A"), 0),
        (series("K. pneumoniae", "Ceftriaxone", dataset="B"), 0),
    ],
)
def test_isolates_that_come_twice_are_found(other, copies):
    counts = tidy_counts(pd.concat([series("E. coli", "Ceftriaxone", dataset="A"), other]))
    origin = repeated_rows(counts, "A")
    assert (origin >= 0).sum() == copies
    originals = counts.iloc[origin[origin >= 0]]
    assert (originals["dataset"] == "A").all() and (origin[origin[origin >= 0]] == -1).all()
    assert originals["year"].tolist() == counts["year"][origin >= 0].tolist()


def test_a_simulated_difference_between_sources_is_covered():
    rng, runs = np.random.default_rng(3), 150
    codes = amr.datasets.countries()["iso3"][:8]
    rows = pd.MultiIndex.from_product(
        [[f"bug {i}" for i in range(runs)], codes, [2019, 2020]], names=["pathogen", "iso3", "year"]
    ).to_frame(index=False)
    logit = np.repeat(rng.normal(-1, 0.7, runs * 8), 2)
    shift = np.repeat(rng.normal(0.5, 0.3, runs * 8), 2)
    tables = {
        name: rows.assign(
            antibiotic="drug", tested=n, resistant=rng.binomial(n, 1 / (1 + np.exp(-eta)))
        )
        for name, n, eta in [("A", 400, logit), ("B", 250, logit + shift)]
    }
    table = amr.compare_datasets(amr.read_counts(tables), reference="A").table
    assert set(table["dataset"]) == {"B"} and len(table) == runs
    assert 0.9 < ((table["lower"] < np.exp(0.5)) & (np.exp(0.5) < table["upper"])).mean() < 0.995


def test_one_dataset_or_no_overlap_says_so():
    with pytest.raises(amr.InputError, match="one dataset"):
        amr.compare_datasets(series())
    apart = amr.compare_datasets(amr.read_counts({"A": series(), "B": series("E. coli")}))
    assert apart.table.empty and "No two datasets" in repr(apart)


@pytest.mark.filterwarnings("ignore:.*(left out|equal those of the year before)", APART)
def test_resistancemap_has_the_ecdcs_isolates(shared):
    folder = shared / "data/country"
    files = ["resistancemap/resist_data.csv", "ecdc/atlas_ecoli_fluoroquinolones.csv"]
    (row,) = amr.compare_datasets(amr.read_counts([folder / f for f in files])).table.itertuples()
    assert (row.dataset, row.reference, row.countries) == ("ECDC", "ResistanceMap", 30)
    assert row.same_isolates > row.rows / 2


def test_a_remark_on_a_drug_does_not_spread_to_another_pathogen():
    rows = pd.DataFrame({"iso3": ["KEN", "UGA"], "year": 2020, "tested": 50, "resistant": 5})
    counts = {
        "A": rows.assign(pathogen="Staphylococcus aureus", antibiotic="Oxacillin (MRSA)"),
        "B": rows[:1].assign(pathogen="Streptococcus pneumoniae", antibiotic="Oxacillin"),
    }
    with pytest.warns(amr.DataWarning, match="as 'Oxacillin'"):
        assert set(amr.read_counts(counts)["antibiotic"]) == {"Oxacillin"}


def test_a_label_that_we_know_is_the_original_of_its_copies():
    labels = ["A1", "Fluoroquinolones", "A2"]
    counts = tidy_counts(pd.concat([series("E. coli", label) for label in labels]))
    origin = repeated_rows(counts)
    assert counts["antibiotic"][origin < 0].tolist() == ["Fluoroquinolones"] * 2
