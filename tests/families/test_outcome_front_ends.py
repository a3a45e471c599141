"""Files, scikit-learn and the command take the families with zeros, of ratings and of times."""

import pandas as pd
import pytest
from helpers import (
    assert_close,
    assert_same_table,
)
from outcomes import FAMILIES, GRADES, TABLE, fitted, model_of
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.sklearn import PoRBNetRegressor


@pytest.mark.parametrize("y", FAMILIES)
def test_a_saved_fit_gives_the_same_answers(y, tmp_path):
    fitted(y).save(tmp_path / "fit.nc")
    again = pn.load(tmp_path / "fit.nc")
    assert (again.model, repr(again)) == (fitted(y).model, repr(fitted(y)))
    assert_same_table(again.predict(TABLE[:3]), fitted(y).predict(TABLE[:3]))
    assert_close(again.log_predictive_density(TABLE[:9], y), fitted(y).log_predictive_density(TABLE[:9], y))


@pytest.mark.filterwarnings("ignore::porbnet_stan.MisfitWarning")
def test_scikit_learn_predicts_the_mean_of_y():
    regressor = PoRBNetRegressor(pn.PoRBNet(family=FAMILIES["clumps"]), method="laplace", draws=100, random_state=1)
    regressor.set_params(model__family__counts__dispersion=2.0).fit(TABLE[["x"]], TABLE.clumps)
    assert "dispersion" not in regressor.fit_.summary().index
    assert_close(regressor.predict(TABLE[["x"]]), regressor.fit_.predict(TABLE.x.to_numpy())["mean"])


@pytest.mark.parametrize(
    ("y", "flags"),
    [
        ("counts", ["--family", "poisson", "--exposure", "e", "--zeros", "inflated", "--probability", "~ z + x"]),
        ("grade", ["--family", "ordinal", "--categories", *GRADES]),
    ],
)
def test_the_command_gives_the_librarys_fit(y, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)
    settings = ["--method=laplace", "--draws=600", f"--seed={seeded(1)}", "--cores=1", "--save=fit.nc"]
    assert main(["fit", "data.csv", "--formula", model_of(y).formula, *flags, *settings]) == 0
    assert main(["predict", "fit.nc", "data.csv", "--output", "out.csv"]) == 0
    written = pd.read_csv("out.csv")
    assert_close(written["mean"], fitted(y).predict(TABLE)["mean"], rtol=1e-3)
    if y == "grade":
        assert_close(written.filter(like="probability_"), fitted(y).predict_probabilities(TABLE), rtol=1e-3)
