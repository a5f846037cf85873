import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.risk.fit.study import prepare
from amrstats.tables.notes import Notes

N = 600
rng = np.random.default_rng(0)
STEP = np.where(rng.random(N) < 0.35, rng.integers(0, 6, N), rng.integers(-6, 0, N))
Y = (STEP >= 0).astype(int)
MIC = 2.0**STEP


def flipped(share):
    return np.where(rng.random(N) < share, 1 - Y, Y)


def blurred(values, share):
    return np.where(rng.random(N) < share, rng.permutation(values), values)


def check(outcome, name, values, formula=None, **options):
    data = pd.DataFrame({outcome: Y, "age": rng.integers(18, 95, N), name: values})
    return prepare(formula or f"`{outcome}` ~ .", data, Notes(), **options)


LEAKS = [
    ("cip_sr", "log2_cip_mic", rng.permutation(STEP)),
    ("cip_sr", "Ciprofloxacin", blurred(MIC, 0.5)),
    ("Ciprofloxacin_I", "CIP_ND5", blurred(20 - 2 * STEP, 0.6)),
    ("cip_resistant", "cipMIC", blurred(MIC, 0.6)),
    ("xyz_sr", "xyz_mic", blurred(MIC, 0.6)),
    ("resistant", "MIC (mg/L)", blurred(MIC, 0.6)),
    ("resistant", "cip_zone", blurred(20 - 2 * STEP, 0.1)),
    ("resistant", "v1", blurred(MIC, 0.1)),
    ("resistant", "v2", blurred(STEP, 0.02)),
    ("resistant", "v3", (22 - 2 * STEP + rng.normal(0, 1.5, N)).round()),
    ("resistant", "v4", blurred(np.where(STEP > 4, ">16", [f"{m:.3g}" for m in MIC]), 0.05)),
    ("resistant", "v5", np.where(flipped(0.02), "Resistant", "Susceptible")),
    ("resistant", "v6", 1 - Y),
    ("resistant", "v7", np.where(rng.random(N) < 0.7, np.nan, Y)),
    ("resistant", "v8", Y + rng.normal(0, 0.1, N)),
    ("resistant", "v9", (STEP - STEP.mean()) / STEP.std()),
    ("resistant", "v10", np.digitize(STEP, [-1, 0])),
    ("resistant", "v11", np.where(rng.random(N) < 0.5, np.nan, MIC)),
    ("resistant", "v12", np.where(STEP < -3, "trace", np.where(Y, "switch", "keep"))),
    ("resistant", "confirmed_on", np.where(Y, rng.normal(size=N), np.nan)),
    ("resistant", "resistant_copy", flipped(0.02)),
    ("cip_sr", "cip_nonsusceptible", STEP >= -1),
    ("resistant", "cipR", Y),
    ("resistant", "v13", np.where(np.arange(N) % 2, MIC, 19 - 2 * STEP)),
    ("resistant", "Measurement", blurred(np.where(np.arange(N) % 2, MIC, 19 - 2 * STEP), 0.3)),
    ("cip_sr", "cip_halo", blurred(20 - 2 * STEP, 0.15)),
    ("cip_sr", "cip_vitek2", np.where(flipped(0.1), "R", "S")),
    ("cip_sr", "cip_wt", np.where(flipped(0.1), "NWT", "WT")),
    ("cip_sr", "cip_res_clsi_m100", flipped(0.1)),
    ("cip_sr", "fluoroquinolone_resistance", flipped(0.1)),
    ("cip_sr", "fq_mic", MIC),
    ("resistant", "cip_mic", blurred(MIC, 0.05)),
    ("resistant", "v14", [f"{20 - 2 * step} mm" for step in blurred(STEP, 0.02)]),
    ("resistant", "v15", np.where(np.arange(N) % 50, Y, 1 - Y)),
    ("cip_sr", "switched", np.where(np.where(np.arange(N) % 50, Y, 1 - Y), "no", "yes")),
    ("resistant", "Sample_ID", rng.permutation(N) * 7),
    ("resistant", "patient_id", rng.integers(0, 150, N)),
    ("resistant", "Last name", ["x" * i for i in rng.integers(1, 19, N)]),
    ("resistant", "MRN", rng.integers(0, 150, N).astype(str)),
    ("resistant", "Unnamed: 0", np.arange(N)),
    ("resistant", "w1", rng.permutation(N) + 1000),
    ("resistant", "w2", [f"{rng.integers(1 << 40):x}" for _ in range(N)]),
    ("resistant", "w3", [f"H{i:05d}" for i in rng.integers(0, 120, N)]),
    ("resistant", "w4", rng.integers(10**8, 10**9, N)),
    ("resistant", "w5", 10**9 + np.arange(N)),
]
REAL = [
    ("cip_sr", "gyrA_S83L", Y),
    ("resistant", "mecA", Y == 1),
    ("resistant", "gyrA_83", np.where(Y, rng.choice(["L", "F"], N), "S")),
    ("resistant", "gyrA_codon_87", np.where(Y, rng.choice(["I", "R"], N), "S")),
    ("resistant", "ACGTTGCATGCA", Y),
    ("resistant", "marker", flipped(0.01)),
    ("resistant", "qrdr_mutations", Y * rng.integers(1, 5, N)),
    ("resistant", "hits", flipped(0.02) * rng.integers(1, 5, N)),
    ("resistant", "biomarker", Y * 2.5 + rng.normal(size=N)),
    ("cip_sr", "prior_cip_result", np.where(flipped(0.03), "R", "S")),
    ("cip_sr", "cip_last_90d", flipped(0.1)),
    ("cip_sr", "ciprofloxacin", flipped(0.4)),
    ("resistant", "ST", [f"ST{i}" for i in rng.integers(100, 400, N)]),
    ("resistant", "hospital_id", rng.integers(0, 25, N)),
    ("resistant", "genome_length", rng.integers(4_000_000, 5_000_000, N)),
    ("resistant", "AST", rng.integers(10, 200, N)),
    ("resistant", "ED", flipped(0.1)),
    ("resistant", "x_1", flipped(0.05)),
    ("resistant", "OXA-48", Y),
    ("cip_sr", "meropenem", rng.integers(0, 15, N)),
    ("cip_sr", "cip_prescribed", flipped(0.1)),
    ("cip_sr", "cipro_prediction", np.where(flipped(0.05), "R", "S")),
    ("resistant", "weight", rng.normal(70, 10, N)),
    ("resistant", "zone", rng.choice(["north", "south", "east"], N)),
    ("resistant", "patient", rng.choice(["Inpatient", "Outpatient"], N)),
    ("resistant", "collected", pd.date_range("2020-01-01", periods=N).astype(str)),
]


@pytest.mark.parametrize(("outcome", "name", "values"), LEAKS, ids=[case[1] for case in LEAKS])
@pytest.mark.filterwarnings("ignore:The dot leaves out", "ignore:.*MRN")
def test_a_leak_is_named_and_can_be_allowed(outcome, name, values):
    with pytest.raises(amr.InputError) as refusal:
        check(outcome, name, values)
    assert f"allow={[name]}" in str(refusal.value)
    assert name in check(outcome, name, values, allow=name)[1].columns


@pytest.mark.parametrize(("outcome", "name", "values"), REAL, ids=[case[1] for case in REAL])
@pytest.mark.filterwarnings("ignore:.* alone predict")
def test_a_real_predictor_passes(outcome, name, values):
    assert name in check(outcome, name, values)[1].columns


@pytest.mark.parametrize(
    "formula", ["y ~ log2(v)", "y ~ age:v", "y ~ bs(v, df=4)", "y ~ I(v > 4)", "I(v > 1) ~ v + age"]
)
def test_a_leak_inside_a_term(formula):
    with pytest.raises(amr.InputError, match="'v'"):
        check("y", "v", MIC, formula)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("levofloxacin_mic", blurred(MIC, 0.05)),
        ("Levofloxacin", blurred(MIC, 0.05)),
        ("cfx_mic", blurred(MIC, 0.35)),
        ("MFX", np.where(flipped(0.02), "R", "S")),
        ("gentamicin_resistant", flipped(0.2)),
    ],
)
@pytest.mark.filterwarnings("ignore:.* alone predict")
def test_the_rest_of_the_panel_enters_only_by_name(name, values):
    with pytest.warns(amr.DataWarning, match=f"The dot leaves out '{name}'"):
        assert check("cip_sr", name, values)[1].columns == ["age"]
    with pytest.warns(amr.DataWarning, match=f"only once '{name}' has been reported"):
        assert name in check("cip_sr", name, values, f"cip_sr ~ . + {name}")[1].columns


@pytest.mark.parametrize(
    "name",
    [
        *("rapid_test", "PCR positive", "pbp2a_latex", "Xpert", "Carba NP", "nitrocefin"),
        *("known_carrier", "gram_stain", "tet(M)", "aph(3')-Ia", "IMP-4", "cfr", "group_1234"),
    ],
)
def test_a_rapid_test_or_gene_that_is_nearly_always_right_passes(name):
    with pytest.warns(amr.DataWarning, match="alone predict"):
        check("resistant", name, np.where(np.arange(N) % 80, Y, 1 - Y))


@pytest.mark.parametrize(("stem", "refused"), [("u", False), ("prior_event", True)])
def test_a_near_copy_passes_only_within_a_genotype(stem, refused):
    data = pd.DataFrame({f"{stem}_{i}": flipped(0.5) for i in range(60)})
    data = data.assign(y=Y, u_60=np.where(np.arange(N) % 50, Y, 1 - Y))
    with pytest.raises(amr.InputError) if refused else pytest.warns(match="'u_60' alone"):
        prepare("y ~ .", data, Notes())


@pytest.mark.filterwarnings("ignore:Rows that share", "ignore:The AUC's interval")
def test_the_patient_column_is_a_group_and_never_a_predictor(quick, tmp_path):
    patients = rng.integers(0, 100, N).astype(str).astype(object) + "x"
    roles, predictors, *_ = check("y", "patient", patients)
    assert (roles.groups, predictors.columns) == (["patient"], ["age"])
    with pytest.raises(amr.InputError, match="'patient' is an identifier"):
        check("y", "patient", patients, "y ~ age + patient")
    allowed = quick(pd.DataFrame({"resistant": Y, "patient": patients}), allow="patient")
    with pytest.raises(amr.InputError, match="name no patient"):
        allowed.save(tmp_path / "model.amr")
