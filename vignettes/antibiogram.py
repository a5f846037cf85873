# %% [markdown]
# # What should we give before the result is back? From an export to an antibiogram
#
# A blood culture grows Gram-negative rods that look like Enterobacterales. The species and its
# susceptibility will take another day or two, and treatment cannot wait. The laboratory's past
# results say which regimen is likeliest to work. This vignette goes from its export to that answer.
#
# The results are **simulated**, and are no guide to treating anyone. First we lay them out as a
# laboratory would export them: a row for each isolate, a column of MICs for each drug, and no
# S, I or R.

# %%
import amrstats as amr

example = amr.datasets.example_isolates()
about = ["isolate", "patient", "date", "ward", "specimen", "organism"]
export = example.pivot(index=about, columns="antibiotic", values="mic")
export = export.rename(columns=str).reset_index().rename_axis(columns=None)
export[[*about, "Ceftriaxone", "Ciprofloxacin"]].head()

# %% [markdown]
# ## Read it
#
# `read_isolates` takes such a table, or the path of a text or Excel file. It finds the drugs among
# the columns, and returns a row for each result.

# %%
isolates = amr.read_isolates(export)
isolates.attrs["simulated"] = True  # so that the figures say so
isolates[["isolate", "organism", "antibiotic", "mic"]].head()

# %% [markdown]
# ## Turn MICs into calls
#
# Breakpoints change over the years. Interpreting every MIC by one guideline keeps a change of rules
# from looking like a change in resistance.

# %%
isolates = amr.interpret_isolates(isolates, "EUCAST 2026")
isolates["sir"].value_counts().to_frame()

# %% [markdown]
# An MIC is often a range. `>0.25` below may be I or R, so it gets NI (not interpretable). It
# counts only where I and R would give the same answer.

# %%
calls = amr.interpret_mic(["<=0.25", "0.5", "1", ">0.25"], "E. coli", "ciprofloxacin", details=True)
calls[["mic", "sir"]]

# %% [markdown]
# ## Count each patient once
#
# Patients with resistant infections are cultured again and again. Counting all their isolates
# makes a drug look worse than it is for the next new patient. So `antibiogram` keeps each
# patient's first isolate of a species in a year, unless you pass `rule=None`.
#
# Under EUCAST, I means susceptible at increased exposure, and so it counts as susceptible.

# %%
ceftriaxone = isolates.query("organism == 'Escherichia coli' and antibiotic == 'Ceftriaxone'")
every = amr.antibiogram(ceftriaxone, rule=None).table.iloc[0]
first = amr.antibiogram(ceftriaxone).table.iloc[0]

print(f"Every isolate:  {every['estimate']:.0%} of {every['tested']:,} susceptible")
print(f"First isolates: {first['estimate']:.0%} of {first['tested']:,} susceptible")

# %% [markdown]
# ## The antibiogram

# %%
result = amr.antibiogram(isolates)
result.plot()

# %% [markdown]
# R marks resistance by nature, and an empty cell a drug that was not tested. ° marks a share that
# follows from another drug: oxacillin tells how *S. aureus* fares with other beta-lactams. ‡ marks
# one of EUCAST's limits in brackets, for a drug that is not to be used alone. The warning is about
# the dagger: only some *E. coli* were tested against nitrofurantoin. Here they are simply the
# urinary ones. Had they been tested because other drugs failed, that figure would be biased.
#
# ## Which regimen?
#
# The antibiogram has a row for each species, and we do not know the species yet. Nor can it judge
# a combination, since resistance to one drug often comes with resistance to another. `wisca`
# weights each species by how often it causes this infection, and counts an isolate as covered if
# any drug of the regimen is active against it.

# %%
species = ["Escherichia coli", "Klebsiella pneumoniae", "Proteus mirabilis", "Enterobacter cloacae"]
blood = isolates[(isolates["specimen"] == "Blood") & isolates["organism"].isin(species)]
regimens = [
    "ceftriaxone",
    "ampicillin + gentamicin",
    "piperacillin/tazobactam",
    "meropenem",
    "ceftriaxone + amikacin",
]
cover = amr.wisca(blood, regimens)
amr.forest_plot(cover, title="Enterobacterales from blood that are covered (simulated)")

# %% [markdown]
# **Ceftriaxone alone would miss more than one infection in five. With amikacin it covers 98%,
# which is more than meropenem does.** One figure for the whole hospital can hide a great deal,
# though:

# %%
by_ward = amr.wisca(blood, ["ceftriaxone", "ceftriaxone + amikacin"], by="ward")
amr.forest_plot(by_ward.sort_values(["regimen", "estimate"]), title="Cover by ward (simulated)")

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert calls["sir"].tolist() == ["S", "I", "R", "NI"]
assert first["estimate"] > every["estimate"] + 0.03
covered = cover.set_index("regimen")["estimate"]
assert covered["Ceftriaxone"] < 0.8 and round(covered["Ceftriaxone + Amikacin"], 2) == 0.98
assert covered.idxmax() == "Ceftriaxone + Amikacin"
assert by_ward.loc[by_ward["estimate"].idxmin(), "ward"] == "ICU"

# %% [markdown]
# Ceftriaxone does worst in intensive care. Cover here means activity in the laboratory: toxicity,
# the site of infection and the need to spare a drug are for the prescriber to weigh.
#
# [Phenotypes, alerts and MICs](../laboratory-phenotypes.md) come from the same table.
# [The laboratory pages](../laboratory.md) give the other rules for first isolates, the
# [layouts that are read](../laboratory-files.md), and how to use
# [CLSI's breakpoints](../laboratory-breakpoints.md).
#
# ## With your own file
#
# ```python
# isolates = amr.read_isolates("export.xlsx")
# isolates.attrs["notes"]  # what was left out or not understood
# isolates = amr.interpret_isolates(isolates, "EUCAST 2026")  # skip it to keep your own calls
# amr.antibiogram(isolates).write("antibiogram.xlsx")
# ```
#
# Or, with no Python (your own calls are kept unless you add `--guideline "EUCAST 2026"`):
#
# ```sh
# amrstats antibiogram export.xlsx --by ward --out results
# ```
