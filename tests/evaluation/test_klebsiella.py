"""The KlebNET-GSP study's ciprofloxacin predictions, against its own table of error rates."""

from contextlib import nullcontext

import pandas as pd
import pytest

import amrstats as amr
from amrstats.reference.countries import country_table

DEFINITIONS = {"R": "susceptible", "NWT": "resistant", "R_excludeI": "drop"}
pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data/isolates/klebsiella"


@pytest.fixture(scope="module")
def isolates(folder):
    genes, results = (
        pd.read_csv(folder / name, sep="\t", encoding="latin1")
        for name in (
            "TableS5_genotypes_validation.tsv",
            "TableS6_phenotype_metadata_validation.tsv",
        )
    )
    data = genes.merge(results, on="strain", validate="one_to_one")
    country = data["Country"].mask(data["Country"].isin(["Infection", "Zurich"]), data["City"])
    return data.assign(
        result=data["Resistance.phenotype"],
        call=data["cipro_prediction"].str[-1],
        region=amr.country_codes(country).map(country_table()["region"]),
    )


@pytest.mark.parametrize("definition", DEFINITIONS)
def test_error_rates_agree_with_the_study(folder, isolates, definition):
    table = pd.read_csv(folder / "TableS11_extValidation_evalMetrics_all.tsv", sep="\t")
    table = table[table["Prediction"] == definition].set_index("Dataset")
    compared = 0
    for (name, alias), rows in isolates.groupby(["Dataset", "Dataset_alias"]):
        # The study's table leaves out the testing platform: "C (EUCAST, V/P)" is "C (EUCAST)".
        names = (
            alias,
            alias.split(",")[0] + ")",
            name,
            name.replace("BrazilPacheco", "PachecoBrazil"),
        )
        published = table.loc[next(n for n in names if n in table.index)]
        # Without the I results, the study counts a predicted I as not resistant.
        call = rows["call"].replace("I", "S") if definition == "R_excludeI" else rows["call"]
        results = set(rows["result"])
        dropped = definition == "R_excludeI" and "I" in results
        none = not results & ({"I", "R"} if definition == "NWT" else {"R"})
        expected = pytest.warns(amr.DataWarning, match="were left out|No isolate is R")
        with expected if dropped or none else nullcontext():
            found = amr.evaluate(rows["result"], call, intermediate=DEFINITIONS[definition])
        # The files of predictions lack one isolate from each of these two collections.
        short = name in ("IZSAM", "Oxfordshire")
        assert found.n == published["N"] - short
        if short:
            continue
        ours = 100 * found.metrics["estimate"][["accuracy", "major_error", "very_major_error"]]
        theirs = published[["Categorical agreement", "ME", "VME"]].str.rstrip("%")
        theirs = pd.to_numeric(theirs, errors="coerce").tolist()
        assert ours.tolist() == pytest.approx(theirs, abs=0.0051, nan_ok=True), name
        compared += 1
    assert compared == 17


def test_audit_by_region(isolates):
    audit = amr.fairness_audit(isolates["result"], isolates["call"], isolates["region"])
    resistant = isolates[isolates["result"] == "R"]
    missed = (resistant["call"] != "R").groupby(resistant["region"]).sum()
    assert audit.by_group.set_index("group")["missed"].to_dict() == missed.to_dict()
    assert (audit.verdict, audit.gaps["worst"][0]) == ("unfair", "Sub-Saharan Africa")
    by_study = amr.fairness_audit(
        isolates["result"], isolates["call"], isolates["region"], cluster=isolates["Dataset"]
    )
    assert by_study.verdict == "too few cases to tell"
