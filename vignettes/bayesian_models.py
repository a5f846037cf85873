# %% [markdown]
# # Which countries will be over the line next year? Bayesian models
#
# A programme will support countries where over 25% of *Klebsiella pneumoniae* resist carbapenems.
# It must choose them for 2024 from the counts of 2020 to 2023. Some countries test a few dozen
# isolates a year, so their last share is a shaky guide. What the programme needs is each country's
# *probability* of being over the line, and a Bayesian model gives just that.
#
# The counts are **simulated**, and say nothing about the countries named.

# %%
import amrstats as amr

counts = amr.datasets.example_counts()
rows = counts.query("pathogen == 'Klebsiella pneumoniae' and antibiotic == 'Carbapenems'")
rows = rows.query("year >= 2020")

# %% [markdown]
# ## Say what is plausible
#
# The formula is that of [the first vignette](first_steps.py): a level and a trend for each
# country. Priors are optional, but writing them down makes you think. On the log-odds scale,
# these say that
#
# - a typical country had from 2% to 50% resistance in 2023;
# - its odds are unlikely to change by more than half in a year;
# - countries may differ a great deal.

# %%
formula = "resistant ~ I(year - 2023) + (1 + I(year - 2023) | country)"
priors = {
    "Intercept": amr.Normal(-2, 1),
    "I(year - 2023)": amr.Normal(0, 0.2),
    "(1 + I(year - 2023) | country)": amr.HalfNormal(1.5),
}
amr.bayes_bbglm(formula, rows, trials="tested", priors=priors, prior_only=True).plot("check")

# %% [markdown]
# The blue bars are the surveys that the priors alone would predict. They lean towards low
# resistance and rule out little, as we intended.
#
# ## Fit, and check the sampler

# %%
fit = amr.bayes_bbglm(formula, rows, trials="tested", priors=priors)
fit

# %% [markdown]
# Read the line on draws first. R-hat should be under 1.01, the effective sample size (ESS) over
# 400, and there should be no divergences. The four chains should look like one band of noise.

# %%
fit.plot("trace")

# %% [markdown]
# ## Check the model
#
# A sampler can work perfectly on a poor model. So simulate surveys again, now from the posterior.
# The bars have narrowed, and the observed points still lie in them or at their edge.

# %%
fit.plot("check")

# %% [markdown]
# Does the trend earn its place? `compare_loo` estimates how well each model would predict a row
# that it had not seen.

# %%
flat = amr.bayes_bbglm("resistant ~ (1 | country)", rows, trials="tested")
loo = amr.compare_loo({"trend": fit, "no trend": flat})
loo[["elpd_loo", "elpd_diff", "se_diff", "unreliable"]].round(1)

# %% [markdown]
# The model with no trend is worse by five or six standard errors. `unreliable` counts the rows for
# which this shortcut is doubtful. A handful of 192 will not close such a gap.
#
# ## The answer

# %%
last = rows.query("year == 2023")
next_year = last[["iso3", "country"]].assign(year=2024)
next_year["probability"] = fit.prob_exceeds(0.25, next_year)

amr.choropleth(
    next_year,
    "probability",
    breaks=[0, 0.05, 0.25, 0.75, 0.95, 1],
    title="Will over 25% of isolates be resistant in 2024?",
    label="Probability",
    simulated=True,
)

# %% [markdown]
# Most countries are clearly on one side. These are the ones nearest the line:

# %%
table = next_year.join(fit.predict(next_year, interval="prevalence"))
table = table.assign(tested_2023=last["tested"], share_2023=last["resistant"] / last["tested"])
near = table.query("0.18 < estimate < 0.32").set_index("country").sort_values("probability")
near[["tested_2023", "share_2023", "estimate", "lower", "upper", "probability"]].round(2)

# %% [markdown]
# Botswana and Colombia were both under the line in 2023, so a rule based on last year's share
# would pass over both. The model, which has all four years and the trend, makes Botswana a toss-up
# and puts Colombia's chance at about four in five. It takes Colombia's 24% for a passing dip. If
# that was a lasting change, the model is too sure: ask someone who knows the country.
#
# The programme also needs a budget. Count the countries over the line in each posterior draw, and
# you have the distribution of that number.

# %%
over = (fit.predict_draws(next_year) > 0.25).sum()
over.quantile([0.025, 0.5, 0.975]).astype(int).to_frame("countries")

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert fit.diagnostics["max_rhat"] < 1.01 and fit.diagnostics["divergences"] == 0
assert 4 < -loo.loc["no trend", "elpd_diff"] / loo.loc["no trend", "se_diff"] < 6.5
assert 0.38 < near.loc["Botswana", "probability"] < 0.62
assert 0.74 < near.loc["Colombia", "probability"] < 0.87
assert 14 <= over.median() <= 16 and over.quantile(0.975) <= 17

# %% [markdown]
# **Expect about 15 of the 48 countries to be over the line, and budget for 17.**
#
# These probabilities hold only if the model does. It supposes that every country follows a
# straight line, and that the line goes on. A country that has turned a corner, or has an outbreak,
# will surprise it. [Bayesian models](../bayes.md) has the default priors and the other options.
#
# ## With your own file
#
# Replace the first lines, and the years and the threshold where they appear:
#
# ```python
# counts = amr.read_counts("my_counts.csv")
# rows = counts.query("pathogen == 'Klebsiella pneumoniae' and antibiotic == 'Carbapenems'")
# ```
#
# With a row for each isolate, use `amr.bayes_logistic("sir ~ age + (1 | hospital)", isolates)`.
