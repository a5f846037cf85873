"""Lists of genes as sets, and names for unitigs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import amrstats as amr
from amrstats.risk.data.genes import holds_lists

GENES = np.array(["GyrA-83I", "ParC-80I", "qnrS1", "aac(6')-Ib-cr", "sul1"])


@pytest.fixture(scope="module")
def genomes():
    rng = np.random.default_rng(0)
    held = rng.random((600, 5)) < 0.4
    resistant = rng.random(600) < expit(held @ [3, 2, 1, 0, 0] - 2.5)
    return pd.DataFrame({"found": [list(GENES[row]) for row in held], "resistant": resistant})


def written(genomes, joint, seed=0):
    rng = np.random.default_rng(seed)
    return genomes.assign(
        found=[joint(list(rng.permutation(own).tolist())) for own in genomes["found"]]
    )


@pytest.mark.parametrize(
    "joint",
    [
        ", ".join,
        " | ".join,
        "+".join,
        "/".join,
        " and ".join,
        lambda own: "; ".join(f"{gene.upper()}^" for gene in own * 2) or "none",
        str,
        list,
    ],
)
def test_order_and_notation_change_nothing(quick, genomes, joint, tmp_path):
    plain = written(genomes, lambda own: ";".join(own) or "-")
    model, other = quick(plain), written(genomes, joint, seed=1)
    model.save(tmp_path / "model.amr")
    for fit in (amr.load(tmp_path / "model.amr"), quick(other)):
        pd.testing.assert_series_equal(fit.predict(other), model.predict(plain))


def test_a_new_allele_counts_by_its_family(quick, genomes):
    model = quick(written(genomes, ";".join))
    with pytest.warns(amr.DataWarning, match="'gyra-83f' count only by family"):
        risk = model.predict({"found": ["sul1", "GyrA-83F", "GyrA-83I"]})
    assert risk[0] + 0.1 < risk[1] < risk[2]


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        (["Korea, South", "Kenya"], False),
        (["STAPH, COAG NEG", "Ward 3, East"], False),
        (["gyrA S83L", "parC S80I"], False),
        (["blaKPC-2 blaTEM-1", "blaTEM-1"], True),
        (["GyrA-83I+ParC-80I", "GyrA-83I"], True),
        (["KPC-2/NDM-1", "N/A"], True),
        (["mecA+", "mecA-", "N/A"], False),
        (["Ampicillin+sulbactam", "A&E", "ICU/HDU"], False),
        (["diabetes,renal", "renal,diabetes"], True),
    ],
)
def test_what_is_a_list(cells, found):
    assert holds_lists(pd.Series(cells, name="x")) == found


def test_each_gene_can_be_explained(quick, genomes):
    data = written(genomes, ";".join)
    model = quick(data)
    whole, each = (amr.explain(model, data, genes=genes) for genes in (False, True))
    assert np.allclose(each.values.sum(axis=1), whole.values["found"])
    assert "found: GyrA-83I" in each.importance.index[:3]
    assert each.patient(0).loc["found: sul1", "value"] == ("sul1" in data["found"][0])


def test_unitigs_are_named(quick, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        rng.integers(0, 2, (300, 3)), columns=["AACCGGTTA", "GGGTTTAAAC,ACACACACA", "TTTTTTTTG"]
    )
    model = quick(data.assign(resistant=rng.random(300) < 0.1 + 0.4 * data.iloc[:, :2].sum(axis=1)))
    table = pd.DataFrame(
        {"gene": "gyrA", "mutation": "S91F", "sequence": ["taaccggtt", "ACACACACA"]}
    )
    table.to_csv(tmp_path / "names.csv", index=False)
    plain = amr.explain(model, data).values
    for given in (
        table,
        table.set_index("sequence"),
        tmp_path / "names.csv",
        dict.fromkeys(table["sequence"], "gyrA S91F"),
    ):
        why = amr.explain(model, data, annotations=given)
        assert list(why.values) == ["gyrA S91F", "TTTTTTTTG"]
        assert np.allclose(why.values["gyrA S91F"], plain.iloc[:, :2].sum(axis=1))
    assert why.plot().axes[0].get_yticklabels()[0].get_text() == "gyrA S91F"
    with pytest.raises(amr.InputError, match="name none"):
        amr.explain(model, data, annotations={"CCCC": "x"})


def test_raw_klebsiella_lists_do_as_well_as_counts(shared, quick):
    genes, results = (
        pd.read_csv(shared / "data/isolates/klebsiella" / name, sep="\t", encoding="latin1")
        for name in (
            "TableS5_genotypes_validation.tsv",
            "TableS6_phenotype_metadata_validation.tsv",
        )
    )
    data = genes.merge(results, on="strain")
    lists = data[["Flq_mutations", "Flq_acquired", "AGly_acquired"]]
    counts = lists.apply(lambda cells: cells.str.count(";") + (cells != "-"))
    counts["AGly_acquired"] = lists["AGly_acquired"].str.contains("Ib-cr")
    raw, counted = (
        quick(x.assign(resistant=data["Resistance.phenotype"])) for x in (lists, counts)
    )
    assert (
        raw.validation.metrics.loc["auc", "estimate"]
        >= counted.validation.metrics.loc["auc", "estimate"]
    )
    new = lists.loc[[0, 0]].assign(Flq_mutations=["GyrA-83I;ParC-80I", "ParC-80I;GyrA-83I"])
    assert raw.predict(new).nunique() == 1
