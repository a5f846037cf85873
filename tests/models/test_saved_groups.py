"""What a saved fit keeps of the groups of its random terms."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import amrstats as amr
from amrstats.storage import Saved


def isolates(column, labels, each):
    rng = np.random.default_rng(0)
    share = np.repeat(special.expit(rng.normal(0, 1.5, len(labels))), each)
    data = pd.DataFrame({column: np.repeat(labels, each), "x": rng.normal(size=len(share))})
    return data.assign(y=rng.random(len(share)) < share)


def saved(fit, path, **options):
    fit.save(path, **options)
    with zipfile.ZipFile(path) as file:
        return amr.load(path), b"".join(map(file.read, file.namelist())).decode("latin-1")


@pytest.mark.parametrize(("column", "each"), [("patient", 3), ("code", 3), ("PatientID", 30)])
@pytest.mark.parametrize("kind", [int, "MRN{}".format])
def test_people_leave_neither_labels_nor_effects(column, each, kind, tmp_path):
    labels = [kind(7_310_400 + i) for i in range(60)]
    data = isolates(column, labels, each)
    fit = amr.logistic(f"y ~ x + (1 | {column})", data)
    loaded, text = saved(fit, tmp_path / "fit.amr")
    assert not any(str(label) in text for label in labels)
    assert not Saved.read(tmp_path / "fit.amr").arrays["effect_mode"].any()
    with pytest.warns(amr.DataWarning, match="groups=True"):
        predicted = loaded.predict(data, "confidence")
    assert_allclose(predicted, fit.predict(data, "confidence", population=True))
    with pytest.warns(amr.DataWarning, match="groups=True"):
        assert_allclose(amr.anova(loaded, data=data)["llf"], amr.anova(fit)["llf"])
    whole, _ = saved(fit, tmp_path / "whole.amr", groups=True)
    assert_allclose(whole.predict(data), fit.predict())
    assert list(whole.random_effects.index) == labels


def test_places_are_predicted_as_before_without_their_names(tmp_path):
    labels = [f"Saint Olga {i}" for i in range(12)]
    data = isolates("hospital", labels, 40)
    data.loc[0, "hospital"] = "SAINT OLGA 0"
    with pytest.warns(amr.DataWarning, match="joined a group"):
        fit = amr.logistic("y ~ x + (1 | hospital)", data)
    loaded, text = saved(fit, tmp_path / "fit.amr")
    again, _ = saved(loaded, tmp_path / "again.amr")
    assert "olga" not in text.lower()
    for one in (loaded, again):
        assert_allclose(one.predict(data, "confidence"), fit.predict(data, "confidence"))


def test_countries_get_their_codes_back(tmp_path):
    data = isolates("iso3", ["AUT", "BEL", "HRV", "KEN"], 50)
    fit = amr.logistic("y ~ x + (1 | iso3)", data)
    loaded, _ = saved(fit, tmp_path / "fit.amr")
    pd.testing.assert_series_equal(loaded.random_effects, fit.random_effects)
    assert_allclose(saved(loaded, tmp_path / "again.amr")[0].predict(data), fit.predict())
