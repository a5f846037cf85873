# %% [markdown]
# # Can this patient have ciprofloxacin? Risk from patient records
#
# A patient has a urinary infection, and the culture will take two days. The hospital already knows
# their earlier results and prescriptions. This vignette turns those records into a risk of
# resistance, and asks whether acting on it would beat treating everyone alike.
#
# The patients are **simulated**. Such a model is for research, and is not a medical device.
#
# ## Use only what was known on the day
#
# The easiest way to get a fine model is to let it see the future. `history_features` guards
# against that. Here is one invented patient, with three specimens and one prescription.

# %%
import numpy as np
import pandas as pd
from scipy.special import expit

import amrstats as amr

specimens = pd.DataFrame({"patient": "A", "date": ["2024-03-01", "2024-03-02", "2024-03-20"]})
results = specimens.assign(antibiotic="ciprofloxacin", sir="R")
orders = pd.DataFrame({"patient": ["A"], "date": ["2024-03-01"], "antibiotic": ["ciprofloxacin"]})

history = amr.history_features(specimens, results=results, prescriptions=orders, windows=[30])
known = specimens.join(history.filter(regex="prior_(resistance|exposure)"))
known

# %% [markdown]
# On 1 March nothing counts, since that day's prescription may have followed the specimen. On
# 2 March the prescription counts, but yesterday's culture is still growing. By 20 March both are
# known.
#
# The example cohort was built in this way: a row for each urine specimen, with the history of the
# 30 and 180 days before it.

# %%
patients = amr.datasets.example_patients()
patients.tail(3).T

# %% [markdown]
# ## Train on the past, test on the future
#
# We put 2023 aside. Within the earlier years, `time=` predicts each period from those before it,
# and `groups=` keeps a patient from being on both sides.

# %%
past = patients.query("date < '2023-01-01'")
later = patients[~patients["patient"].isin(past["patient"])]

split = {"groups": "patient", "time": "date"}
model = amr.risk_model("resistant ~ .", past, threshold=0.2, **split)
model

# %% [markdown]
# The AUC of 0.68 is modest. As the last line says, calling every specimen susceptible would even be
# right more often, but it would miss every resistant infection. Accuracy is the wrong measure when
# one mistake costs more than the other. The lower two panels below ask better questions.

# %%
model.validation.plot()

# %% [markdown]
# **Calibration** asks whether a risk means what it says. The points follow the diagonal: of those
# given 30%, about 30% were resistant.
#
# **The decision curve** asks whether the model is worth using. Suppose that you would switch drugs
# at a risk of 20%: you accept four needless switches to prevent one failure. At 20%, the model's
# line lies above both switching everyone and switching no one. Below about 10% it adds nothing,
# and you may as well switch everyone.
#
# ## Which records are worth collecting?
#
# `ablate` drops each group of columns in turn, and validates again on the same folds.

# %%
sources = {
    "earlier results": ["prior_resistance_*"],
    "prescriptions": ["prior_fluoroquinolone_*", "prior_nitrofurantoin_*"],
    "ward": ["ward*"],
    "age and sex": ["age", "sex"],
}
ablation = amr.ablate("resistant ~ .", past, sources, learner="logistic", **split)
ablation.plot()

# %% [markdown]
# Earlier results and prescriptions each add about 0.02 to the AUC. For the other two groups, these
# data cannot show a gain.
#
# ## Why is this patient's risk high?
#
# Here is the new patient with the highest risk. Each bar is one fact's part in it.

# %%
risk = model.predict(later)
amr.explain(model, later).plot(risk.idxmax(), top=6)

# %% [markdown]
# The bars explain the model, not the disease. Sex has no effect in the simulation, and has a bar
# only by a chance pattern among the training patients.
#
# ## What would have happened in 2023?
#
# Now use the patients put aside, once, with the threshold that we fixed beforehand.

# %%
found = amr.evaluate(later["resistant"], risk, threshold=0.2, cluster=later["patient"])
found.metrics.loc[["auc", "sensitivity", "specificity", "npv"]].round(2)

# %%
kept = risk < 0.2
failing = later.loc[kept, "resistant"].mean()
print(f"Ciprofloxacin for everyone: {later['resistant'].mean():.0%} are resistant.")
print(f"Only below a risk of 20%: {kept.mean():.0%} still get it, and {failing:.0%} are resistant.")

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
assert known.iloc[:, 2:].sum(axis=1).tolist() == [0, 1, 2]
assert abs(model.validation.metrics.loc["auc", "estimate"] - 0.68) < 0.006
assert (ablation.table["p_adjusted"].iloc[1:] < 0.05).tolist() == [True, True, False, False]
assert 0.45 < kept.mean() < 0.58 and 0.42 < failing / later["resistant"].mean() < 0.58
assert 0.7 < found.metrics.loc["sensitivity", "estimate"] < 0.8

# %% [markdown]
# **Half of the patients could still have ciprofloxacin, and among them resistance is half as
# common.** A quarter of the resistant infections would still get it, so the culture is needed as
# much as ever.
#
# ## Which drug, then?
#
# A doctor chooses among several drugs, and would rather spare ciprofloxacin. The cohort has only
# that drug, so we simulate two first-line ones, and a doctor who gives ciprofloxacin to 3 in 10
# patients at random.

# %%
rng = np.random.default_rng(0)
log_odds = {
    "NIT": -1.8 + 2.2 * patients["prior_nitrofurantoin_180d"] + patients["nursing_home"],
    "SXT": -1.2 + 1.5 * patients["prior_admission_180d"] + (patients["age"] - 58) / 25,
}
panel = patients.rename(columns={"resistant": "CIP"}).assign(
    **{drug: rng.random(len(patients)) < expit(value) for drug, value in log_odds.items()},
    given=rng.choice(["NIT", "SXT", "CIP"], len(patients), p=[0.4, 0.3, 0.3]),
)

models = amr.risk_models("~ . - date - given", panel, learner="logistic")
policy = amr.treatment_policy(models, prefer=["NIT", "SXT"], reserve=["CIP"], given="given")
policy.plot()

# %%
shown = [
    "strategy",
    "reserve_share",
    "mismatch",
    "difference",
    "difference_lower",
    "difference_upper",
]
policy.baselines[shown].round(3)

# %% tags=["remove-cell"]
# These check the text against the example's output. Delete this cell if you change the data.
mismatch = np.interp([0, 0.1, 0.3], *policy.frontier[["reserve_share", "mismatch"]].to_numpy().T)
assert mismatch.round(2).tolist() == [0.19, 0.17, 0.16]
assert policy.baselines["mismatch"].round(2).tolist() == [0.27, 0.27, 0.32, 0.22]

# %% [markdown]
# **With no ciprofloxacin at all, choosing between the two first-line drugs lowers mismatch from 27%
# to 19%.** Giving it to 1 patient in 10 brings that to 17%, and three times as much gains only one
# point more. Our doctor chooses blindly; a real one does better, so give real prescriptions.
#
# Before use, [audit the model](regions_and_fairness.py) by ward, age and sex. See also
# [the features](../risk-history.md), [validation and leaks](../risk-validation.md) and
# [the policy's rule](../risk-policy.md).
#
# ## With your own file
#
# Each table needs `patient` and `date`. Results also need `antibiotic` and `sir`, and
# prescriptions `antibiotic`.
#
# ```python
# specimens = pd.read_csv("specimens.csv")  # with age, ward and the outcome, `resistant`
# history = amr.history_features(
#     specimens, results=pd.read_csv("results.csv"), prescriptions=pd.read_csv("orders.csv")
# )
# patients = specimens.join(history)
# ```
