# %% [markdown]
# # Does a model serve every region equally?
#
# A network of laboratories wants one model to flag likely ciprofloxacin resistance in all its
# countries. A resistant isolate that goes unflagged means a drug that fails. This vignette
# measures how resistance differs between regions, then asks where the model's misses fall.
#
# The isolates are **simulated**, and say nothing about the places named.

# %%
import pandas as pd

import amrstats as amr

isolates = amr.first_isolates(amr.datasets.example_isolates())
cipro = isolates.query("antibiotic == 'Ciprofloxacin'")

regions = amr.datasets.countries().set_index("iso3")["region"]
cipro = cipro.assign(region=amr.country_codes(cipro["country"]).map(regions))

# %% [markdown]
# ## How much resistance is in each region?
#
# Take one species, so that a different mix of species cannot pass for a difference in resistance.
# The outcome may be S/I/R as it stands; I counts as susceptible unless you say otherwise.

# %%
ecoli = cipro.query("organism == 'Escherichia coli'")
by_region = amr.prevalence(ecoli, "sir", by="region")
amr.forest_plot(by_region, title="Ciprofloxacin-resistant E. coli")

# %%
comparison = amr.compare_groups(ecoli, "sir", by="region", reference="Europe & Central Asia")
comparison

# %% [markdown]
# The South Asian isolates are resistant more than twice as often as the European ones. Of the ten
# pairs of regions, three differ after Bonferroni's correction.
#
# That is a finding about these laboratories. To speak of whole regions, name the unit that was
# sampled in `cluster=`. Four of our regions have one country each, and the intervals then admit
# how little one country says about its neighbours.

# %%
clustered = amr.prevalence(ecoli, "sir", by="region", cluster="country")
clustered[["region", "clusters", "estimate", "lower", "upper"]].round(2)

# %% [markdown]
# ## A model that looks better with region in it
#
# Fit two models to the first three years, and judge them on the next three.

# %%
past, later = cipro.query("date < '2022-01-01'"), cipro.query("date >= '2022-01-01'")

aware = amr.logistic("sir ~ organism + age + ward + region", past).predict(later)
blind = amr.logistic("sir ~ organism + age + ward", past).predict(later)

gain = amr.compare_auc(later["sir"], aware, blind, cluster=later["patient"])
gain[["auc_a", "auc_b", "difference", "lower", "upper"]].round(3)

# %% [markdown]
# Knowing the region lifts the AUC from 0.65 to 0.69. Most reports would stop here.
#
# ## Whose resistant isolates does it miss?
#
# The audit finds each region's sensitivity: the share of its resistant isolates that get a flag.
# We try flagging from a risk of 20%, 25% and 30%.

# %%
options = {"thresholds": [0.2, 0.25, 0.3], "cluster": later["patient"]}
audit = amr.fairness_audit(later["sir"], aware, later["region"], **options)
audit.plot()

# %%
at_25 = audit.by_group.query("threshold == 0.25").set_index("group")
at_25[["positives", "missed", "sensitivity", "specificity"]].round(2)

# %% [markdown]
# **The model does not serve the regions equally. At 25%, it misses 7 in 10 resistant isolates in
# Europe, and almost none in South Asia.** It has learnt that Europe is safer, so few Europeans
# reach the threshold. South Asia pays in another way: nearly all its susceptible isolates are
# flagged too.
#
# ## Is the model without region fair?

# %%
blind_audit = amr.fairness_audit(later["sir"], blind, later["region"], **options)
blind_audit

# %% [markdown]
# Its gaps are smaller, but still over the 10 points tolerated. With some 50 resistant isolates in
# a region, chance alone makes wide gaps, and the intervals run from about nothing to 30 or 40
# points. The verdict is "too few cases to tell", which is not "fair".
#
# ## A threshold for each region
#
# Another remedy keeps the model and moves the thresholds. `equalise` sets them on half of the
# patients, and judges them on the other half.

# %%
remedy = audit.equalise(0.25)
remedy

# %% [markdown]
# Each half holds only some 25 resistant isolates of a small region, so much depends on who falls in
# which. Try many splits before you believe one.

# %%
audits = [
    amr.fairness_audit(later["sir"], aware, later["region"], seed=seed, **options)
    for seed in range(60)
]
splits = pd.DataFrame([each.equalise(0.25).gaps.set_index("rule")["gap"] for each in audits])
splits.quantile([0.1, 0.5, 0.9]).round(2)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert comparison.pairwise["significant"].sum() == 3
assert gain[["auc_a", "auc_b"]].round(2).iloc[0].tolist() == [0.69, 0.65]
assert (audit.verdict, blind_audit.verdict) == ("unfair", "too few cases to tell")
assert round(at_25.loc["Europe & Central Asia", "sensitivity"], 1) == 0.3
assert abs(splits.median() - [0.7, 0.3]).max() < 0.06 and abs(remedy.specificity_cost) < 0.06

# %% [markdown]
# In a typical split, the gap falls from about 70 points to about 30, and specificity hardly
# changes. The price is that two patients with the same risk are now treated differently,
# according to where they live. The audit can measure that trade; it cannot choose for you.
#
# ## A model for each region
#
# A third remedy gives each region its own model. `compare_regions` tries it on the same folds as
# one global model and as regional thresholds. Each threshold aims at a sensitivity of 80%.

# %%
formula = "sir ~ organism + age + ward + region"
strategies = amr.compare_regions(formula, cipro, by="region", learner="logistic")
strategies.plot()

# %%
strategies.table[["strategy", "auc", "p_value", "specificity", "gap", "verdict"]].round(3)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
table = strategies.table
assert table["gap"][0] > 0.35 and table["gap"][1] < 0.1 and table["difference_upper"][2] < 0
assert 0.05 < table["specificity"][0] - table["specificity"][1] < 0.13

# %% [markdown]
# **Here regional thresholds are the better remedy.** They close a gap of 40 points to under 10,
# and cost about 9 points of specificity. Regional models rank isolates worse: in this simulation
# the causes are the same everywhere, so each model only has fewer isolates. They pay where the
# causes differ, as when each region has its own genes.
#
# See [models by region](../risk-regions.md),
# [prevalence](../prevalence.md) for weights and standardisation, and
# [fairness audits](../fairness.md) for the rules of the verdict and an audit of real predictions.
#
# ## With your own file
#
# Any model's held-out scores will do, and any grouping: hospital, sex or age band.
#
# ```python
# scored = pd.read_csv("predictions.csv")
# amr.prevalence(scored, "result", by="region", cluster="hospital")
# audit = amr.fairness_audit(scored["result"], scored["risk"], scored["region"])
# ```
#
# Or, for a report:
#
# ```sh
# amrstats audit predictions.csv --truth result --score risk --by region --out results
# ```
