import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import amrstats as amr

DRUGS = ["Nitrofurantoin", "Trimethoprim/sulfamethoxazole", "Ciprofloxacin"]
LISTS = {"prefer": ["NIT", "SXT"], "reserve": ["CIP"]}


def simulate(rows, seed):
    """Return simulated specimens and their true risks."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    risks = expit(np.c_[-1 + a + 0.5 * c, -0.7 + b + 0.5 * c, -2.2 + 0.7 * c - 0.5 * a])
    calls = pd.DataFrame(
        np.where(rng.random(risks.shape) < risks, "R", "S"), columns=["NIT", "SXT", "CIP"]
    )
    given = rng.choice(["nitrofurantoin", "SXT", "Ciprofloxacin 500 mg"], rows)
    return calls.assign(a=a, b=b, c=c, given=given), risks


POPULATION, RISKS = simulate(200_000, 99)
GAINS = np.sort(RISKS[:, :2].min(axis=1) - RISKS[:, 2])[::-1]


def best(shares):
    saved = np.r_[0, GAINS.cumsum()] / len(GAINS)
    return RISKS[:, :2].min(axis=1).mean() - saved[(np.asarray(shares) * len(GAINS)).astype(int)]


def models_of(data, formula="~ a + b + c", **options):
    quick = {"learner": "logistic", "folds": 2, "settings": {"penalty": 1e-4}}
    return amr.risk_models(formula, data, **quick, **options)


def policy_of(models, **options):
    return amr.treatment_policy(models, **LISTS, folds=2, **options)


@pytest.fixture(scope="module")
def specimens():
    return simulate(12_000, 0)[0]


@pytest.fixture(scope="module")
def policy(specimens):
    return amr.treatment_policy(models_of(specimens), **LISTS, given="given")


def test_the_frontier_is_the_best_there_is(policy):
    frontier, truth = policy.frontier, best(policy.frontier["reserve_share"])
    assert np.abs(frontier["mismatch"] - truth).max() < 0.01
    assert ((frontier["lower"] < truth) & (truth < frontier["upper"])).all()
    assert frontier["reserve_share"].iloc[:15].to_numpy() == pytest.approx(
        frontier["target"].iloc[:15], abs=0.005
    )
    assert policy.enough and "research" in repr(policy)


@pytest.mark.parametrize("share", [0, 0.1, 0.4])
def test_choices_for_new_patients_keep_the_share_and_the_mismatch(policy, share):
    new = POPULATION[["a", "b", "c"]].head(50_000)
    chosen = policy.choose(new, reserve_share=share)
    assert (chosen == DRUGS[2]).mean() == pytest.approx(share, abs=0.015)
    risk = RISKS[np.arange(len(new)), pd.Index(DRUGS).get_indexer(chosen)].mean()
    assert risk == pytest.approx(best(share), abs=0.004)
    assert policy.choose(new.iloc[7].to_dict(), reserve_share=share).item() == chosen[7]


def test_baselines_are_plain_counts(policy, specimens):
    table = policy.baselines.set_index("strategy")
    failed = (specimens[["NIT", "SXT", "CIP"]] == "R").to_numpy()
    assert table.loc[DRUGS, "mismatch"].to_numpy() == pytest.approx(failed.mean(axis=0))
    given = specimens["given"].str[0].map({"n": 0, "S": 1, "C": 2})
    theirs = table.loc["clinicians"]
    assert theirs["mismatch"] == pytest.approx(failed[specimens.index, given].mean())
    assert theirs["reserve_share"] == pytest.approx((given == 2).mean())
    expected = best(theirs["reserve_share"]) - RISKS.mean()
    assert theirs["difference_lower"] < expected < theirs["difference_upper"] < 0
    assert len(policy.plot().legends[0].texts) == 5


def test_shuffled_outcomes_gain_nothing(specimens):
    data = specimens.head(4000).copy()
    data[["a", "b", "c"]] = specimens[["a", "b", "c"]].tail(4000).to_numpy()
    policy = policy_of(models_of(data))
    fixed, frontier = policy.baselines["mismatch"], policy.frontier
    blind = np.interp(frontier["reserve_share"], [0, 1], [fixed[:2].min(), fixed[2]])
    assert (frontier["upper"] > blind).all()


def test_untested_drugs_are_counted_and_do_not_bias(specimens):
    # The reserve drug is tested mostly where resistance is likely.
    rng = np.random.default_rng(1)
    data = specimens.assign(
        CIP=specimens["CIP"].where(rng.random(12_000) < expit(2 * specimens["c"]))
    )
    with pytest.warns(amr.DataWarning, match="chosen drug was not tested"):
        policy = amr.treatment_policy(models_of(data), **LISTS)
    assert (data["CIP"].dropna() == "R").mean() > RISKS[:, 2].mean() + 0.03
    always = policy.baselines.iloc[-1]
    assert always["untested"] == pytest.approx(data["CIP"].isna().mean())
    assert always["lower"] < RISKS[:, 2].mean() < always["upper"]
    assert (
        np.abs(policy.frontier["mismatch"] - best(policy.frontier["reserve_share"])).max() < 0.012
    )
    assert policy.risks.notna().all(axis=None) and policy.risks.index.equals(data.index)


def test_cascade_testing_widens_the_interval_to_the_truth(specimens):
    data, rng = specimens.head(1500), np.random.default_rng(2)
    failed = data["SXT"] == "R"
    resistant = rng.random(1500) < np.where(failed, 0.4, 0.05)
    data = data.assign(CIP=pd.Series(np.where(resistant, "R", "S")).where(failed))
    with pytest.warns(amr.DataWarning, match="not tested|where other drugs had failed"):
        policy = policy_of(models_of(data))
    always = policy.baselines.iloc[-1]
    assert always["lower"] < resistant.mean() < always["mismatch"] - 0.1
    assert "where other drugs had failed" in repr(policy)


def test_a_drug_must_cover_every_organism_of_a_specimen(specimens):
    data = specimens.head(1600).assign(
        patient=np.arange(1600) // 2, date="2024-01-01", organism=["E. coli", "K. oxytoca"] * 800
    )
    policy = policy_of(models_of(data.sample(frac=1, random_state=0)))
    failed = (data[["NIT", "SXT", "CIP"]] == "R").groupby(data["patient"]).any()
    assert policy.baselines["mismatch"].tolist() == pytest.approx(failed.mean().tolist())
    assert len(policy.risks) == 800


def test_a_drug_that_does_not_reach_the_infection_is_a_mismatch(specimens):
    policy = policy_of(models_of(specimens.head(800).assign(specimen="Blood")))
    assert policy.baselines["mismatch"][0] == 1
    assert policy.choose({"a": -3, "b": 3, "c": 0}, reserve_share=0).item() == DRUGS[1]


def test_the_models_own_rows_are_never_scored_as_new(specimens):
    data = specimens.head(800).sample(frac=1, random_state=0).set_axis(np.arange(800) // 2)
    models = models_of(data)
    held_out = policy_of(models, given=data["given"])
    assert policy_of(models, data=data).risks.equals(held_out.risks)
    assert np.corrcoef(held_out.risks[DRUGS[0]], data["a"])[0, 1] > 0.8
    with pytest.raises(amr.InputError, match="trained on these"):
        policy_of(models, data=data.head(700))


def test_orders_of_several_drugs_are_not_taken_for_the_first(specimens):
    orders = ["cipro + meropenem", "Ciprofloxacin eye drops", "trimethoprim/sulfamethoxazole 960"]
    data = specimens.head(900).assign(given=orders * 300)
    with pytest.warns(amr.DataWarning, match="leaves out 600"):
        theirs = policy_of(models_of(data), given="given").baselines.iloc[0]
    assert theirs["mismatch"] == pytest.approx((data["SXT"][2::3] == "R").mean())


def test_the_policy_does_not_peek_at_the_organism(specimens):
    proteus = np.arange(3000) % 3 == 0
    data = specimens.head(3000).assign(organism=np.where(proteus, "Proteus mirabilis", "E. coli"))
    data["NIT"] = data["NIT"].mask(proteus)
    blind, told = (
        policy_of(models_of(data, formula)) for formula in ("~ a + b + c", "~ a + b + c + organism")
    )
    risk = blind.risks["Nitrofurantoin"]
    assert risk[proteus].mean() == pytest.approx(risk[~proteus].mean(), abs=0.02)
    assert (told.risks["Nitrofurantoin"][proteus] == 1).all()
    assert told.frontier["mismatch"][0] < blind.frontier["mismatch"][0] - 0.02
    for policy in (blind, told):
        for new in (data, data.drop(columns="organism")):
            assert (policy.choose(new, 0.2) == DRUGS[2]).mean() == pytest.approx(0.2, abs=0.005)


def test_loaded_models_are_judged_on_other_isolates(policy, tmp_path):
    policy.models.save(tmp_path / "models.amr")
    models = amr.load(tmp_path / "models.amr")
    with pytest.raises(amr.InputError, match="data="):
        amr.treatment_policy(models, **LISTS)
    later = amr.treatment_policy(models, **LISTS, data=POPULATION.head(30_000), margin=0.5)
    assert (later.choose(POPULATION.head(500), reserve_share=0) == DRUGS[0]).mean() > 0.9
    assert later.frontier["mismatch"][0] > policy.frontier["mismatch"][0] + 0.05


def test_a_patients_specimens_count_once_in_the_interval(specimens):
    once = specimens.head(1000).assign(patient=np.arange(1000))
    widths = []
    for data in (once, pd.concat([once] * 4)):
        frontier = policy_of(models_of(data)).frontier
        widths.append((frontier["upper"] - frontier["lower"])[0])
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reserve": ["NIT"]}, "each drug once"),
        ({"reserve": []}, "one or more"),
        ({"reserve": "Ciprofloxacn"}, "Did you mean 'Ciprofloxacin'"),
        ({"given": "gven"}, "Did you mean 'given'"),
        ({"given": "NIT"}, "None of the clinicians"),
        ({"margin": 5}, "proportion"),
    ],
)
def test_bad_arguments(policy, options, message):
    with pytest.raises(amr.InputError, match=message):
        amr.treatment_policy(policy.models, **LISTS | options)


@pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")  # a real file has many notes
def test_the_mimic_demonstration_is_too_small(shared):
    isolates = amr.read_isolates(shared / "data/isolates/ehr/microbiologyevents.csv.gz")
    models = models_of(isolates, "~ specimen", drugs=["NIT", "SXT", "CIP", "MEM"])
    policy = amr.treatment_policy(models, prefer=["NIT", "SXT"], reserve=["CIP", "MEM"], folds=2)
    assert not policy.enough and "too few to choose a policy" in repr(policy)
    assert policy.choose({"specimen": "BLOOD CULTURE"}, 0).item() == DRUGS[1]
