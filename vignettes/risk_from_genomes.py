# %% [markdown]
# # Will this isolate be resistant? Metadata against genomes
#
# Surveillance records say who the patient was and where. A genome says what the bacterium carries.
# This vignette asks how well each predicts resistance, and shows a common mistake that makes
# genomes look better than they are.
#
# The isolates are **simulated**, and so are their genomes, which we make up below.

# %%
import numpy as np
import pandas as pd

import amrstats as amr

isolates = amr.first_isolates(amr.datasets.example_isolates())
isolates = isolates.query("organism in ('Escherichia coli', 'Klebsiella pneumoniae')")

# %% [markdown]
# ## From metadata
#
# `risk_models` fits one model for each drug. It chooses between a logistic model and boosted
# trees, and scores the whole procedure on patients that it held out.

# %%
drugs = ["Ceftriaxone", "Ciprofloxacin", "Gentamicin", "Meropenem"]
models = amr.risk_models("~ organism + age + ward + country", isolates, drugs=drugs)
models.table.round(2)

# %% [markdown]
# The AUC is the chance that a resistant isolate gets a higher risk than a susceptible one: 0.5 is
# guessing. Three drugs reach about 0.7. Meropenem does better, as resistance to it is mostly in
# *Klebsiella*. None beats plain logistic regression (`logistic_auc`).
#
# That is too weak to stand in for a test, but enough to tell very different patients apart.

# %%
new = pd.DataFrame(
    {
        "organism": ["E. coli", "K. pneumoniae"],
        "age": [30, 75],
        "ward": ["Outpatient", "ICU"],
        "country": ["Netherlands", "India"],
    }
)
new.join(models.predict(new)).round(2)

# %% [markdown]
# ## Would it work in another country?
#
# Part of that skill is knowing each country's level, which is no help in a new one. `groups=`
# holds out whole countries. From here on we follow *E. coli* and ciprofloxacin.

# %%
ecoli = isolates.query("organism == 'Escherichia coli' and antibiotic == 'Ciprofloxacin'")
ecoli = ecoli.set_index("isolate")[["sir", "age", "ward", "country"]]

abroad = {"groups": "country", "folds": 4}
metadata = amr.risk_model("sir ~ age + ward", ecoli, **abroad)
metadata.validation.metrics.loc[["auc"]].round(2)

# %% [markdown]
# ## From genomes
#
# A unitig is a stretch of DNA that a genome has or lacks. We simulate 3,000 that mean nothing, and
# two that mark resistance imperfectly, as mutations in *gyrA* and *parC* might.

# %%
rng = np.random.default_rng(0)
resistant = ecoli["sir"] == "R"

present = rng.random((len(ecoli), 3000)) < rng.uniform(0.05, 0.5, 3000)
noise = pd.DataFrame(present, index=ecoli.index).add_prefix("unitig_")
unitigs = noise.assign(
    marker_a=rng.random(len(ecoli)) < np.where(resistant, 0.8, 0.03),
    marker_b=rng.random(len(ecoli)) < np.where(resistant, 0.4, 0.02),
)

# %% [markdown]
# The dot stands for every other column. Each fold keeps the 50 most telling unitigs, judged on its
# own training isolates.

# %%
outcome = ecoli[["sir", "country"]]
genomes = unitigs.join(outcome)
genomic = amr.risk_model("sir ~ .", genomes, max_features=50, **abroad)
genomic.validation.plot()

# %% [markdown]
# Among 3,002 unitigs, the model has found the two that we planted.

# %%
why = amr.explain(genomic, genomes)
why.plot(top=6)

# %% [markdown]
# The small bars below them are noise. In real genomes a large bar may also mark a resistant
# lineage and cause nothing, so hold out lineages with `groups=` before you believe it.
#
# ## The mistake
#
# Genomic tables are large, so it is tempting to keep the unitigs most associated with resistance,
# and then to cross-validate. Try that on the 3,000 that mean nothing.

# %%
chosen = noise.corrwith(resistant).abs().nlargest(50).index
options = {"learner": "logistic", "max_features": 50, **abroad}

filtered_first = amr.risk_model("sir ~ .", noise[chosen].join(outcome), **options)
filtered_inside = amr.risk_model("sir ~ .", noise.join(outcome), **options)

# %%
fits = {
    "Age and ward": metadata,
    "Genomes": genomic,
    "Noise, filtered first": filtered_first,
    "Noise, filtered in each fold": filtered_inside,
}
auc = pd.DataFrame({name: fit.validation.metrics.loc["auc"] for name, fit in fits.items()}).T
auc.rename_axis(columns="AUC").round(2)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert models.table["auc"].iloc[:3].between(0.65, 0.75).all()
assert (models.table["auc"] - models.table["logistic_auc"]).max() < 0.01
assert why.importance.index[:2].tolist() == ["marker_a", "marker_b"]
assert auc["estimate"].round(1).tolist()[:3] == [0.6, 0.9, 0.8]
assert auc["lower"].iloc[3] < 0.5 < auc["upper"].iloc[3]

# %% [markdown]
# Pure noise scores nearly 0.8, because the held-out isolates helped to choose it. Filtered inside
# each fold, it is no better than guessing, and the model warns of that. No later check can undo a
# filter that saw the outcomes, so **give `risk_model` the unfiltered table**.
#
# **In a new country, age and ward reach an AUC of about 0.6, and these genomes over 0.9.** The
# second figure is only as good as the markers that we planted. For real gonococcal genomes, see
# [the benchmarks](../benchmarks/risk.md). [Risk models](../risk.md) lists the learners and how to
# tune and compare them.
#
# ## With your own file
#
# For metadata, replace the first lines:
#
# ```python
# isolates = amr.first_isolates(amr.read_isolates("surveillance.csv"))
# ```
#
# For genomes, join an Rtab file to the laboratory's results by the sample's name:
#
# ```python
# results = pd.read_csv("metadata.csv", index_col="sample", dtype={"sample": str})
# genomes = amr.read_unitigs("unitigs.Rtab").join(results[["sir", "country"]], how="inner")
# genomic = amr.risk_model("sir ~ .", genomes, groups="country")
# ```
