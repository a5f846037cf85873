# %% [markdown]
# # Did resistance fall, or did the source change?
#
# A network of referral hospitals reported from many countries until 2019. National surveillance
# then took over in some of them, with many more district hospitals. Join the two into one series,
# and resistance seems to fall overnight. This vignette estimates from both at once.
#
# The counts are **simulated**: we give the referral hospitals twice the odds of resistance.

# %%
import numpy as np
import pandas as pd

import amrstats as amr

rng = np.random.default_rng(0)
counts = amr.datasets.example_counts()
late = counts["iso3"].isin(counts["iso3"].unique()[::2])  # these countries start in 2019
national = counts[~late | (counts["year"] >= 2019)]

referral = counts[late & (counts["year"] <= 2019)]
share = referral["resistant"] / referral["tested"]
referral = referral.assign(tested=400, resistant=rng.binomial(400, 2 * share / (1 + share)))

# %% [markdown]
# ## Read them side by side
#
# Give each source a name. Their rows stay apart, in the column `dataset`. Where both measured a
# country in one year, `compare_datasets` shows how well they agree.

# %%
both = amr.read_counts({"National": national, "Referral": referral})
amr.compare_datasets(both).plot()

# %% [markdown]
# The points lie off the diagonal: the referral hospitals report more resistance.
#
# ## One estimate from both
#
# The estimates stand on the scale of one source, the reference. `effects` says how far the others
# lie from it. Here the odds ratios are near the 2 that we put in.

# %%
estimates = amr.estimate_prevalence(both, reference="National")
estimates.effects.drop(columns="simulated").round(2)

# %% [markdown]
# ## What happened in the countries that changed source?

# %%
rows = estimates.table.query("antibiotic == 'Fluoroquinolones' and source == 'measured'")
rows = rows[rows["iso3"].isin(referral.query("year == 2014")["iso3"])]
rows = rows.assign(reported=rows["resistant"] / rows["tested"])
course = rows.groupby("year")[["reported", "estimate"]].mean()
course.plot(ylabel="Resistant isolates", ylim=(0, 0.7), title="Mean of the countries, simulated")

# %% [markdown]
# **The reported share falls by over ten points in 2019, but resistance did not fall.** On one
# scale, it rises slowly throughout.
#
# ## Add what you know about the countries
#
# A covariate, such as antibiotic use, is a table by country, or by country and year. It may have
# gaps. Ours is made up at random, so it should show no association, and it shows none.

# %%
countries = amr.datasets.countries().query("economy")["iso3"]
use = pd.DataFrame({"iso3": countries, "use": rng.normal(15, 4, len(countries))})
with_use = amr.estimate_prevalence(both, reference="National", covariates=use)
effect = with_use.effects.query("term == 'use'").drop(columns="simulated")
effect.round(2)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert estimates.effects["odds_ratio"].between(1.7, 2.3).all()
assert course["reported"][2018] - course["reported"][2019] > 0.1
assert (
    course["estimate"].diff().min() > -0.015 and course["estimate"][2023] > course["estimate"][2014]
)
assert effect.eval("lower < 1 < upper").all()

# %% [markdown]
# ## With your own files
#
# ```python
# counts = amr.read_counts({"GLASS": "glass.csv", "ECDC": ["atlas_2021.csv", "atlas_2022.csv"]})
# estimates = amr.estimate_prevalence(counts, covariates=pd.read_csv("consumption.csv"))
# estimates.outliers  # rows that the rest contradict: check them
# estimates.save("estimates.amr")
# ```
#
# Or, [with no Python](../country-sources.md):
#
# ```sh
# amrstats estimate GLASS=glass.csv ECDC=atlas.csv --covariates consumption.csv --out results
# ```
