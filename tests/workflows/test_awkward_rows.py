"""Folds and groups whose own rows say little, and comparisons of fits with different inputs."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, quietly
from scipy import stats
from seeds import seeded

import porbnet_stan as pn

X = np.linspace(0, 6, 24)
LATE = X > 5
TABLE = pd.DataFrame({"x": X, "y": np.sin(X) + 0.1 * np.cos(40 * X), "log_x": np.log1p(X)})
TABLE = TABLE.assign(offer=1.0 * LATE, flag=LATE, site=np.where(LATE, "new", np.resize(["a", "b"], 24)), event=1 * LATE)
SHORT = {"chains": 2, "cores": 1, "warmup": 10, "draws": 10, "seed": seeded(1), "progress": False}
FLAT = pn.ConstantIntensity()


@pytest.mark.parametrize(
    ("model", "x", "y", "options"),
    [
        (pn.PoRBNet(intensity=FLAT, linear=["offer", "site"]), "x", "y", SHORT),
        (pn.PoRBNet(intensity=FLAT, linear="flag", family=pn.Binomial()), "x", "event", SHORT),
        (pn.PoRBNet(intensity=FLAT, family=pn.NegativeBinomial()), "x", "event", SHORT),
        (pn.PoRBNet(intensity=FLAT), ["x", "offer"], "y", SHORT),
        (pn.PoRBNet(intensity=FLAT), "x", "offer", SHORT),
        (pn.baselines.BRBFN(), "x", "offer", SHORT),
        (pn.baselines.GP(), "x", "offer", {"draws": 1}),
        (pn.RidgeRBFNet(), ["x", "offer"], "y", {}),
        (pn.FixedRBFNet(n_units=1), ["x", "offer"], "y", {"starts": 1, "draws": 50, "seed": seeded(1)}),
    ],
    ids=["covariates", "no events", "no counts", "an input", "y", "B-RBFN", "GP", "ridge", "fixed"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_row_is_scored_when_a_fold_makes_a_column_constant(model, x, y, options):
    scores = quietly(pn.cross_validate, model, x, y, data=TABLE, folds=2, split="blocked", **options)
    assert np.isfinite(scores[["log_predictive_density", "mean", "sd"]]).sum().tolist() == [24] * 3


def test_a_coefficient_that_a_fold_cannot_learn_keeps_its_prior():
    """The smooth and the bias are all but fixed, so a held-out row's prediction is the coefficient's prior."""
    fixed = {"amplitude": 1e-6, "bias_mean": 0.0, "bias_sd": 1e-6, "family": pn.Gaussian(sd=0.5)}
    model = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=20.0), linear="flag", linear_sd=2.0, **fixed)
    scores = quietly(pn.cross_validate, model, "x", "y", data=TABLE, folds=2, split="blocked", **SHORT | {"draws": 500})
    exact = stats.norm(0, np.hypot(2, 0.5))
    assert scores["mean"].iloc[-1] == pytest.approx(0, abs=4.5 * 2 / np.sqrt(1000))
    assert scores["sd"].iloc[-1] == pytest.approx(exact.std(), abs=4.5 * 2 / np.sqrt(2000))


def test_compare_scores_such_folds_too():
    table = TABLE.assign(once=1.0 * (X == 0), event=1 * (X == 6))
    fit = quick_fit(pn.PoRBNet(intensity=FLAT, linear="once", family=pn.Binomial()), "x", "event", data=table, draws=10)
    assert np.isfinite(pn.compare({"fit": fit}, folds=2)["elpd_kfold"].item())


def test_a_group_may_have_constant_covariates_and_only_one_of_two_outcomes():
    table = TABLE.assign(half=X > 3, fate=np.where(LATE, "dead", "alive"))
    model = pn.PoRBNet(intensity=FLAT, linear=["offer", "flag"], family=pn.Binomial())
    fits = quietly(pn.fit_groups, model, "x", "fate", data=table, by="half", **SHORT)
    assert (list(fits), fits.errors) == ([False, True], {})
    assert all("fit of fate = dead" in repr(fit) for fit in fits.values())
    assert fits[False].predict(table[:12])["mean"].max() < 0.3


@pytest.fixture(scope="module")
def fits():
    return {x: pn.baselines.GP().fit(x, "y", data=TABLE, draws=50, seed=seeded(1)) for x in ("x", "log_x")}


def test_fits_of_one_response_to_other_inputs_are_compared(fits):
    table = pn.compare(fits, folds=2, test=(TABLE[::5], "y"), reference="x")
    for name, fit in fits.items():
        alone = pn.compare({name: fit}, folds=2, test=(TABLE[::5], "y"))
        columns = ["elpd_loo", "elpd_kfold", "elpd_test"]
        assert table.loc[name, columns].tolist() == alone.loc[name, columns].tolist()
    assert 0 < table.loc["log_x", "mean_distance"] < 3


def test_what_needs_one_x_for_all_fits_says_so(fits):
    renamed = pn.baselines.GP().fit("x", "y", data=TABLE.assign(x=TABLE.log_x), draws=1)
    for others, test in ((fits, (X[:3], TABLE.y[:3])), (fits | {"renamed": renamed}, (TABLE, "y"))):
        with pytest.raises(ValueError, match="different inputs, so test= must be a table"):
            pn.compare(others, test=test)
    with pytest.raises(ValueError, match="cannot share an axis"):
        pn.plot_comparison(fits)


def test_other_rows_are_refused_even_if_their_ties_make_y_the_same():
    gaps = [TABLE.assign(x=TABLE.x.mask(TABLE.index == row)) for row in (2, 7)]
    for y in ("y", "offer"):
        first, second = (pn.RidgeRBFNet().fit("x", y, data=table, missing="drop") for table in gaps)
        with pytest.raises(ValueError, match="fitted to different data"):
            pn.compare({"first": first, "second": second})
    assert len(pn.compare({x: pn.RidgeRBFNet().fit(x, "offer", data=TABLE) for x in ("x", "log_x")})) == 2
