# %% [markdown]
# # Is resistance rising? First steps with `bbglm`
#
# You have yearly counts of carbapenem-resistant *Klebsiella pneumoniae* from many countries, and
# are asked how fast resistance is rising. The obvious analysis gives half the right answer, with
# great confidence. This vignette shows why, and what to fit in its place.
#
# The counts are **simulated**, so we know the truth: in a typical country the odds of resistance
# rise by 10.5% a year. The numbers say nothing about the countries named.

# %%
import pandas as pd

import amrstats as amr

counts = amr.datasets.example_counts()
rows = counts.query("pathogen == 'Klebsiella pneumoniae' and antibiotic == 'Carbapenems'")
rows.head()

# %% [markdown]
# ## Look first
#
# A row is one country in one year. Start with the share of all isolates that were resistant.
# Isolates from one country are alike, and `cluster=` makes the intervals allow for that.

# %%
crude = amr.prevalence(rows, "resistant", trials="tested", by="year", cluster="country")
amr.forest_plot(crude, title="Resistant isolates, all countries pooled")

# %% [markdown]
# The share goes from 8% to 14%, with a dip in 2020. Look at the denominators: they jump in 2016,
# 2018 and 2020, when new countries joined. The pooled share mixes a change in resistance with a
# change in who reports.
#
# ## The obvious model
#
# Formulas are R's, written as text. `trials=` names the number tested, and `dispersion=None` asks
# for ordinary logistic regression, as from `glm(family = binomial)`.

# %%
binomial = amr.bbglm("resistant ~ I(year - 2018)", rows, trials="tested", dispersion=None)
binomial.tidy(exponentiate=True)[["term", "estimate", "lower", "upper"]].round(3)

# %% [markdown]
# The odds rise by 5.4% a year, give or take 0.6. That interval is far from the truth, and the
# residuals say why. They should lie in the grey band, at top right.

# %%
binomial.plot()

# %% [markdown]
# ## Let rows differ
#
# The binomial model supposes that all countries share one prevalence, and differ only by the luck
# of sampling. The beta-binomial gives each row a prevalence of its own. It is `bbglm`'s default.

# %%
spread = amr.bbglm("resistant ~ I(year - 2018)", rows, trials="tested")
spread

# %% [markdown]
# `rho` is the correlation between two isolates of one row. At 0.12, a row of 500 isolates says as
# much about the world as 500 / (1 + 499 × 0.12), or about 8, independent ones. The standard error
# of the trend has grown more than fivefold.
#
# But this model still takes a country's ten years for ten unrelated places.
#
# ## Compare each country with itself
#
# `(1 + year | country)` gives each country a lasting level and a trend of its own. The overall
# trend then comes from change within countries, and a country that joins late no longer bends it.
# With `(1 | country)` alone, countries that drift apart would make the model too sure of it.

# %%
formula = "resistant ~ I(year - 2018) + (1 + I(year - 2018) | country)"
fit = amr.bbglm(formula, rows, trials="tested")
amr.anova(binomial, spread, fit)[["model", "n_params", "aic"]].round()

# %%
fit.plot()

# %% [markdown]
# AIC falls by hundreds or more at each step, and the residuals now follow the band.
#
# As a check, give each country a fixed level, and ask for standard errors that allow any pattern
# within a country.

# %%
robust = amr.bbglm("resistant ~ I(year - 2018) + country", rows, trials="tested", cluster="country")

fits = {"Binomial": binomial, "Beta-binomial": spread, "Own trends": fit, "Clustered": robust}
trends = pd.concat({name: each.tidy(exponentiate=True) for name, each in fits.items()})
trends = trends.query("term == 'I(year - 2018)'").droplevel(1).reset_index(names="model")
trends = trends.rename(columns={"estimate": "odds_ratio"})
trends[["model", "odds_ratio", "lower", "upper"]].round(3)

# %% [markdown]
# ## The answer
#
# **Within a country, the odds of resistance rise by about 11% a year.** The last two models agree
# on that, and both intervals hold the true 1.105.
#
# Few readers think in odds. Here is the mean prevalence in these countries, had all of them
# reported in every year. It doubles, from 10% to 20%.

# %%
fit.plot("effect", by="year")

# %% [markdown]
# The model also predicts. For a country that it knows, the interval is narrow. For one that it has
# never seen, it can only say that countries differ a great deal.

# %%
new = pd.DataFrame({"country": ["Germany", "Kenya"], "year": 2023})
new.join(fit.predict(new, interval="prevalence")).round(3)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
ratio = trends.set_index("model")
assert ratio["odds_ratio"].round(2).tolist()[::2] == [1.05, 1.11]
assert (ratio["lower"].iloc[2:] < 1.105).all() and (ratio["upper"].iloc[2:] > 1.105).all()
assert round(spread.rho, 2) == 0.12 and spread.bse.iloc[1] > 5 * binomial.bse.iloc[1]

# %% [markdown]
# [The next vignette](country_maps.py) does better for such a country. See also
# [every option](../models.md), and [the translations](../r-users.md) from glmmTMB, VGAM and gamlss.
#
# ## With your own file
#
# Replace the first lines. [`read_counts`](../input-files.md) takes a tidy table, or a download
# from ResistanceMap, WHO GLASS or the ECDC Atlas.
#
# ```python
# counts = amr.read_counts("my_counts.csv")
# counts.value_counts(["pathogen", "antibiotic"])  # the names that your file uses
# rows = counts.query("pathogen == 'Klebsiella pneumoniae' and antibiotic == 'Carbapenems'")
# ```
#
# For hospitals or farms in place of countries, any DataFrame with a count and a total will do.
