import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["risk", *map(str, arguments)])
    return stopped.value.code


@pytest.mark.filterwarnings("ignore:.* has learnt nothing about")
def test_train_then_predict(tmp_path):
    patients = amr.datasets.example_patients()
    data, new = patients.head(600).replace("Emergency", "<b>A&E</b>"), patients.tail(200)
    data.to_csv(tmp_path / "old.csv", index=False, sep=";", decimal=",")
    new.rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    out = tmp_path / "out"
    assert run(tmp_path / "old.csv", "--out", out, "--learner", "logistic", "--folds", 2) == 0
    card = (out / "model_card.html").read_text(encoding="utf-8")
    for text in ("not a medical device", "Calibration", "Decision curve", "majority", "&lt;b&gt;A"):
        assert text in card
    assert "<b>A" not in card
    assert data["patient"].iloc[0] not in card

    assert run(tmp_path / "new.csv", "--out", out, "--model", out / "model.amr") == 0
    found = pd.read_csv(out / "predictions.csv")
    assert found["PATIENT"].tolist() == new["patient"].tolist()
    assert np.allclose(found["risk"], amr.load(out / "model.amr").predict(new))
    assert (out / "outside_card.html").exists()


def test_unitigs_are_joined_and_a_leak_exits_with_two(tmp_path, capsys):
    rng = np.random.default_rng(0)
    names = [f"{i:03d}" for i in range(120)]
    present = pd.DataFrame(rng.integers(0, 2, (2, 120)), ["ACGTACGTAC", "TTGATTGATT"], names)
    present.rename_axis("pattern_id").to_csv(tmp_path / "u.Rtab", sep="\t")
    results = pd.DataFrame({"name": names, "cip_sr": present.iloc[0].to_numpy()})[::-1]
    results.assign(cip_mic=0.5 + 8 * results["cip_sr"]).to_csv(tmp_path / "r.csv", index=False)
    given = tmp_path / "r.csv", "--unitigs", tmp_path / "u.Rtab", "--out", tmp_path / "out"
    assert run(*given, "--formula", "cip_sr ~ .") == 2
    message = capsys.readouterr().err
    assert "'cip_mic'" in message and "--allow" in message and "allow=" not in message
    assert run(*given, "--formula", "cip_sr ~ . - cip_mic", "--learner", "logistic") == 0
    assert pd.read_csv(tmp_path / "out/metrics.csv", index_col=0).loc["auc", "estimate"] == 1


def test_a_model_per_drug(tmp_path):
    isolates = amr.datasets.example_isolates().query("antibiotic == 'Ampicillin'").head(400)
    isolates.to_csv(file := tmp_path / "isolates.csv", index=False)
    options = "--learner", "logistic", "--folds", 2, "--by", "sex"
    assert run(file, "--out", tmp_path, "--formula", "~ organism + age", *options) == 0
    assert len(list((tmp_path / "model_cards").glob("*.html"))) == 1
    assert run(file, "--out", tmp_path, "--model", tmp_path / "model.amr") == 0
    assert len(pd.read_csv(tmp_path / "ranking.csv")) == 400


def test_a_learner_that_cannot_be_saved_is_refused_before_any_work(tmp_path, capsys):
    assert run(tmp_path / "unread.csv", "--out", tmp_path / "out", "--learner", "svm") == 2
    assert "svm cannot be saved" in capsys.readouterr().err


def test_three_classes_by_site_with_named_unitigs(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"ACGTACGTAA": rng.integers(0, 2, 300), "site": rng.choice(list("ABC"), 300)}
    )
    data["sir"] = np.where(
        rng.random(300) < 0.1 + 0.6 * data["ACGTACGTAA"], "R", rng.choice(list("SI"), 300)
    )
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "names.csv").write_text("unitig,gene\nACGTACGTAA,gyrA\n")
    options = (
        "--intermediate separate --metric f1_weighted --groups site --folds each --learner logistic"
    )
    given = tmp_path / "data.csv", "--formula", "sir ~ .", "--annotations", tmp_path / "names.csv"
    assert run(*given, "--out", tmp_path / "out", *options.split()) == 0
    card = (tmp_path / "out/model_card.html").read_text(encoding="utf-8")
    assert "left out in turn" in card and "Majority F1" in card
