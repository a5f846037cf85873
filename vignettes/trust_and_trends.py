# %% [markdown]
# # Can the maps be trusted, and where should we survey next?
#
# A model will colour every country whether or not it knows anything. This vignette tests
# [the maps](country_maps.py), uses one that passes to follow a trend, and then picks five
# countries for a small survey.
#
# The counts are **simulated**, with a trap. For four pathogens, resistance depends on a country's
# development. For *Streptococcus pneumoniae* it does not, and a sound test should say so.

# %%
import amrstats as amr

estimates = amr.estimate_prevalence(amr.datasets.example_counts())

# %% [markdown]
# ## Hide countries, then estimate them
#
# `validate` hides a fifth of the countries, with all their years and drugs, estimates them from
# the rest, and compares. It does so for each fifth in turn. One round will do here; the default is
# five.

# %%
validation = estimates.validate(repeats=1)
validation.plot()

# %% [markdown]
# Start with the blue dots.
#
# - **Left: how much of the variation is explained?** Compare each dot with its black tick, which is
#   what you get by guessing the drug's mean everywhere. *E. coli*'s q² of 0.85 is less than it
#   seems: just knowing that carbapenem resistance is rare earns most of it.
# - **Middle: is the model better than that guess?** Left of the line, it is. For four pathogens it
#   removes over half of the squared error. For the pneumococcus it removes none: the trap is found.
# - **Right: are the intervals honest?** About 95% of the hidden measurements should lie inside
#   them, and they do.
#
# The orange diamonds are a harder test, and nearer to real use. The model sees only high-income
# countries, and must estimate the poorer ones.

# %%
metrics = validation.metrics.set_index("pathogen")
metrics[["beats_mean", "mae", "mae_poorer", "coverage", "coverage_poorer"]].round(2)

# %% [markdown]
# The mean error (`mae`) grows for every pathogen; for *Klebsiella*, from about 7 points to 17, and
# the intervals widen to match. **Trust the broad pattern of four pathogens' maps, and expect
# errors of 8 to 17 points in countries much poorer than those measured.**
#
# So the pneumococcal map carries a caution. Each estimate also has a grade, `trust`, which the map
# shows as a texture. Here no country without counts of its own is graded usable.

# %%
estimates.map("S. pneumoniae", "Penicillins")

# %% [markdown]
# ## Too high, or too low?
#
# Where a belt lies below the diagonal, the model overestimates. Four belts follow the line.

# %%
validation.plot("calibration")

# %% [markdown]
# ## Where is resistance rising?
#
# *E. coli* passed, so we go on with it. A trend weights each country by its population, and uses
# the same countries in every year, whether they reported or not.

# %%
pair = ("E. coli", "Third-generation cephalosporins")
trend = estimates.trend(*pair, by="income")
trend.plot()

# %%
ends = trend.table.query("year in (2014, 2023)").set_index(["group", "year"])
ends.round(2)

# %% [markdown]
# The estimate rises in every class, and is over three times as high in low-income countries as in
# high-income ones. But read `population_measured`. In 2023, 5% of the people of low-income
# countries lived where this was measured, and in 2014 none did. Their line is borrowed from other
# countries, and is no evidence of a rise there. `change` gives each rise with its interval. Most
# people of the upper middle class live in China, which is unlike the countries measured, so that
# figure is graded "do not use".

# %%
change = estimates.change(*pair, 2014, 2023, by="income").set_index("group")
change.round(2)

# %% [markdown]
# ## Where would 30 isolates help most?
#
# A new survey tells us about the country itself, and a little about those that resemble it.
# `priorities` works out how much of the world's uncertainty each would remove.

# %%
priorities = estimates.priorities(*pair, by_population=True)
priorities.plot()

# %% [markdown]
# Countries are arranged by the likeness of their profiles, and the black marks show those with
# data. Two similar countries would partly tell us the same thing, so `best` chooses each one given
# those before it.

# %%
best = priorities.best(5)
best.round(3)

# %% [markdown]
# With no pair named, there is one list for all of them.

# %%
overall = estimates.priorities().best(5)
overall.round(3)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
passed = metrics.drop("Streptococcus pneumoniae")
assert metrics["beats_mean"].tolist() == [True] * 4 + [False]
assert (passed["error_ratio"] < 0.5).all() and (metrics["mae_poorer"] > metrics["mae"]).all()
assert passed["mae_poorer"].between(0.07, 0.19).all()
assert metrics["coverage"].between(0.92, 0.995).all()
assert metrics["coverage_poorer"].min() > 0.92
alone = estimates.table.query("antibiotic == 'Penicillins' and last_measured.isna()")
assert "usable" not in set(alone["trust"]) and len(alone)
assert change.loc["Upper middle income", "trust"] == "do not use"
assert overall["iso3"].iloc[0] == "CHN"
level = ends["estimate"].unstack()
assert (level[2023] > level[2014]).all()
assert level.loc["Low income", 2023] > 3 * level.loc["High income", 2023]
assert best["iso3"].iloc[0] == "CHN" and {"PAK", "NGA"} == set(best["iso3"].iloc[1:3])

# %% [markdown]
# **In this simulated world, survey China first, then Nigeria and Pakistan.** They are large, and
# have no data on this pair. Without `by_population=True`, every country counts alike, and the list
# changes. Neither list knows what a survey would cost.
#
# [Validating country estimates](../country-validation.md) defines each score,
# [From estimates to decisions](../decisions.md) the grades, and
# [the benchmarks](../benchmarks/estimates.md) give the scores for real surveillance data.
#
# ## With your own file
#
# ```python
# estimates = amr.estimate_prevalence(amr.read_counts("my_counts.csv"))
# validation = estimates.validate()
# pair = ("E. coli", "Fluoroquinolones")  # one that passed
# estimates.report("report.html")  # all of the above, in one page
# estimates.brief("Kenya").write("kenya.pdf")  # two pages on one country
# ```
