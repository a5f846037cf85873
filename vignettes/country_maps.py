# %% [markdown]
# # How much resistance is there where nobody measures it?
#
# Suppose that Kenya reports nothing on *Escherichia coli* and third-generation cephalosporins, and
# that a planner there needs a figure. Countries that are alike in wealth, health care and place
# tend to be alike in resistance. This vignette uses that to fill in the world's map, and to say
# how rough each figure is.
#
# The counts are **simulated**, and so is the choice of which countries report. The World Bank
# indicators are real.

# %%
import pandas as pd

import amrstats as amr

counts = amr.datasets.example_counts()
pair = ("Escherichia coli", "Third-generation cephalosporins")
rows = counts[(counts["pathogen"] == pair[0]) & (counts["antibiotic"] == pair[1])]

# %% [markdown]
# ## What was measured

# %%
measured = amr.prevalence(rows.query("year == 2023"), "resistant", trials="tested", by="iso3")
amr.choropleth(
    measured, "estimate", title="Measured in 2023", label="Resistant isolates", simulated=True
)

# %% [markdown]
# Most of the map is grey, including most of Africa. The mean of the coloured countries would
# be a poor guess for the others, because richer countries report more often.
#
# ## What we know of every country
#
# The package carries a profile of 217 economies: hundreds of World Bank indicators, boiled down
# to 30 principal components. The first runs from the richest countries to the poorest. Split the
# reporting countries into quarters along it, and resistance climbs from one end to the other.

# %%
profiled = amr.add_components(rows.query("year == 2023"))
profiled["quarter"] = pd.qcut(profiled["pc1"], 4, ["Richest", "Second", "Third", "Poorest"])

steps = amr.prevalence(profiled, "resistant", trials="tested", by="quarter", cluster="iso3")
amr.forest_plot(steps, title="Resistance by quarter of the first component")

# %% [markdown]
# ## Estimate every country
#
# One call does the rest. Give it all your counts, not one pair's: a country with much resistance
# to one drug tends to have much to others, and [the model](../country-methods.md) uses that too.

# %%
estimates = amr.estimate_prevalence(counts)
estimates.map(*pair, 2023, show="both")

# %% [markdown]
# Read the two maps together. Above, solid countries were measured and hatched ones are estimated.
# Dotted ones are unlike any measured country, so trust them least. Below, darker means less sure.
#
# ## The answer for Kenya

# %%
table = estimates.table
latest = table[(table["pathogen"] == pair[0]) & (table["antibiotic"] == pair[1])]
latest = latest.query("year == 2023").set_index("country")

columns = ["estimate", "lower", "upper", "tested", "source", "extrapolated"]
latest.loc[["Kenya", "Tanzania", "Uganda", "Somalia"], columns].round(2)

# %% [markdown]
# **About half of Kenya's isolates would be resistant, and anything from three in ten to three in
# four is plausible.** That is enough to doubt these drugs as a first choice. It is not enough to
# rank Kenya against Uganda.
#
# Tanzania tested only 54 isolates that year. Even so, its interval is a third as wide as Kenya's.
# Across the world, the typical interval is about 45 points wide without a measurement, and 7 with:

# %%
width = (latest["upper"] - latest["lower"]).groupby(latest["source"]).median()
width.round(2).to_frame("median width")

# %% [markdown]
# ## How many people now have a figure?

# %%
coverage = estimates.coverage().set_index(["pathogen", "antibiotic"])
coverage[["measured", "population_measured", "population_covered"]].round(3)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
kenya, tanzania = latest.loc["Kenya"], latest.loc["Tanzania"]
assert abs(kenya[["estimate", "lower", "upper"]] - [0.52, 0.3, 0.75]).max() < 0.05
assert 2.5 < (kenya["upper"] - kenya["lower"]) / (tanzania["upper"] - tanzania["lower"]) < 3.5
assert abs(width["estimated"] - 0.45) < 0.05 and abs(width["measured"] - 0.07) < 0.01
assert steps["estimate"].is_monotonic_increasing
assert coverage["population_measured"].max() < 0.5 < 0.99 < coverage["population_covered"].min()

# %% [markdown]
# For each pair, under half of the world's people live in a country with a measurement. With the
# estimates, over 99% have a figure.
#
# These are estimates of what surveillance would report. Where only the sickest patients are
# cultured, that overstates resistance in the community, and no interval here allows for it. Before
# you publish a map, [test it](trust_and_trends.py).
#
# ## With your own file
#
# ```python
# counts = amr.read_counts("my_counts.csv")  # or ResistanceMap, GLASS or ECDC, as downloaded
# estimates = amr.estimate_prevalence(counts)
# estimates.coverage()  # the pairs, as your file names them
# estimates.map("E. coli", "Fluoroquinolones", show="both").savefig("map.pdf")
# ```
#
# Or, with no Python, get [every map, the table and a report](../country-estimates.md):
#
# ```sh
# amrstats estimate my_counts.csv --out results
# ```
