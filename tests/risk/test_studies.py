"""The published data sets: gonorrhoea genomes, and a simulated copy of AMR-UTI's layout."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import amrstats as amr


@pytest.fixture(scope="module")
def metadata(shared):
    return pd.read_csv(shared / "data/isolates/gonorrhoea/metadata.csv", index_col=0)


def genomes(shared, metadata, drug, *more):
    path = shared / f"data/isolates/gonorrhoea/{drug}_sr_gwas_filtered_unitigs.Rtab.zip"
    return amr.read_unitigs(path).join(metadata[[f"{drug}_sr", *more]], how="inner")


@pytest.mark.parametrize(
    ("drug", "groups", "least"),
    [("azm", [], 0.98), ("cip", [], 0.99), ("azm", ["Country"], 0.97), ("cip", ["Country"], 0.98)],
)
@pytest.mark.filterwarnings("ignore:.* without a result")
def test_gonorrhoea_from_unitigs(shared, metadata, drug, groups, least):
    model = amr.risk_model(
        f"{drug}_sr ~ .", genomes(shared, metadata, drug, *groups), groups=groups
    )
    assert model.validation.metrics.loc["auc", "estimate"] >= least


@pytest.mark.filterwarnings("ignore:.* without a result")
def test_cefixime_has_too_few(shared, metadata):
    with pytest.raises(amr.InputError, match="Only 5 of 3,401"):
        amr.risk_model("cfx_sr ~ .", genomes(shared, metadata, "cfx"))


@pytest.mark.parametrize("drug", ["cip", "azm"])
@pytest.mark.filterwarnings("ignore:.* without a result")
def test_each_form_of_the_mic_is_refused_under_any_name(metadata, drug):
    full = {"cip": "Ciprofloxacin", "azm": "Azithromycin"}[drug]
    for leak in (f"log2_{drug}_mic", f"{drug}_mic", full):
        with pytest.raises(amr.InputError, match=f"'{leak}' is this drug's own"):
            amr.risk_model(f"{drug}_sr ~ Year + Country + {leak}", metadata)
        hidden = metadata.rename(columns={leak: "v", f"{drug}_sr": "y"})
        with pytest.raises(amr.InputError, match="'v'"):
            amr.risk_model("y ~ Year + v", hidden)


@pytest.mark.filterwarnings("ignore:.* without a result")
def test_the_amr_uti_recipe_runs_on_a_simulated_copy(cohort, tmp_path, monkeypatch):
    data, rng = cohort(900), np.random.default_rng(0)
    keys = pd.DataFrame({"example_id": rng.permutation(900), "is_train": np.arange(900) % 3 > 0})
    keys = keys.assign(uncomplicated=rng.random(900) < 0.2).astype(int)
    features = {
        "demographics - age": data["age"],
        "micro - prev resistance CIP 90": data["exposed"],
        "hosp ward - ICU": (data["ward"] == "ICU").astype(int),
        "selected micro - colonization pressure CIP 90 - overall": rng.random(900),
    }
    labels = dict.fromkeys(["NIT", "SXT", "CIP", "LVX"], data["resistant"].mask(data.index < 9))
    keys.assign(**features).to_csv(tmp_path / "all_uti_features.csv", index=False)
    keys.assign(**labels)[::-1].to_csv(tmp_path / "all_uti_resist_labels.csv", index=False)
    page = (Path(__file__).parents[2] / "docs/risk-history.md").read_text(encoding="utf-8")
    recipe = re.search(r"## AMR-UTI.*?```py\n(.*?)```", page, re.S)[1]
    monkeypatch.chdir(tmp_path)
    exec(recipe.replace("budget=20", "budget=1, folds=2"), names := {"amr": amr, "pd": pd})
    assert set(names["model"].columns) == set(features)
    assert names["later"].metrics.loc["auc", "estimate"] > 0.7


@pytest.mark.filterwarnings("ignore:.* without a result", "ignore:The AUC's interval")
def test_shuffled_outcomes_score_as_chance(shared, metadata):
    data = genomes(shared, metadata, "azm")
    data["azm_sr"] = np.random.default_rng(1).permutation(data["azm_sr"])
    auc = amr.risk_model("azm_sr ~ .", data).validation.metrics.loc["auc", "estimate"]
    assert auc == pytest.approx(0.5, abs=0.04)


def test_klebsiella_measurements_are_refused_and_mutations_kept(shared, quick):
    folder = shared / "data/isolates/klebsiella"
    genes = pd.read_csv(folder / "TableS5_genotypes_validation.tsv", sep="\t")
    results = folder / "TableS6_phenotype_metadata_validation.tsv"
    data = genes.merge(pd.read_csv(results, sep="\t", encoding="latin1"), on="strain")
    data = data.assign(resistant=data["Resistance.phenotype"], v=data["Measurement"])
    for leak in ("Measurement", "v"):  # MICs and zones, mixed
        with pytest.raises(amr.InputError, match=f"'{leak}'"):
            quick(data, f"resistant ~ ST + {leak}")
    model = quick(data, "resistant ~ ST + Flq_mutations + Flq_acquired")
    assert model.columns == ["ST", "Flq_mutations", "Flq_acquired"]


@pytest.mark.filterwarnings("ignore:Unknown drugs")
def test_a_drug_with_a_local_code_is_not_passed_over(metadata):
    assert "cfx_sr" in set(amr.describe_isolates(metadata).co_resistance["antibiotic"])
