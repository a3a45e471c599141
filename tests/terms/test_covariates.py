from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import MOST_Z, assert_close, flat, quick_fit
from scipy.special import expit
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models.reading import Reading

EFFECTS = {"age": 0.03, "site=north": -0.6, "site=south": 0.4, "smoker=True": 0.8}


def simulate(rows=400):
    rng = np.random.default_rng(seeded(0))
    x = rng.random(rows)
    table = pd.DataFrame(
        {
            "x": x,
            "age": rng.normal(40 + 20 * x, 10),  # correlated with the input, so the two must be fitted together
            "site": rng.choice(["east", "north", "south"], rows),
            "smoker": rng.random(rows) < 0.3,
        }
    )
    f = np.sin(8 * x) + 0.03 * (table.age - 50) + table.site.map({"east": 0, "north": -0.6, "south": 0.4})
    f += 0.8 * table.smoker
    return table.assign(y=rng.normal(f, 0.3), k=rng.binomial(20, expit(f)))


TABLE, LINEAR = simulate(), ["age", "site", "smoker"]


@cache
def fitted(y):
    family = {"y": pn.Gaussian(), "k": pn.Binomial(trials=20)}[y]
    return quick_fit(pn.PoRBNet(family=family, linear=LINEAR), "x", y, data=TABLE, warmup=100, draws=200)


@pytest.fixture(scope="module")
def fit():
    return fitted("y")


@pytest.mark.parametrize("y", ["y", pytest.param("k", marks=pytest.mark.slow)])
def test_effects_are_recovered(y):
    summary = fitted(y).summary()
    for name, truth in EFFECTS.items():
        mean, sd = summary.loc[f"coefficient[{name}]", ["mean", "sd"]]
        assert abs(mean - truth) < MOST_Z * sd < abs(truth)


def test_a_prediction_is_the_smooth_plus_each_term(fit):
    new = pd.DataFrame({"smoker": [False, True], "site": ["east", "south"], "x": 0.5, "age": TABLE.age.mean() + 10})
    each = fit.to_arviz(["posterior"])["posterior"]["coefficient"]
    assert list(each["term"].values) == list(EFFECTS)
    terms = each.values.reshape(-1, 4) @ [[10, 10], [0, 0], [0, 1], [0, 1]]
    smooth = flat(fit.sample_function([0.5, 0.5], terms="smooth"))
    assert_close(flat(fit.sample_function(new)), smooth + terms)


def test_pandas_categories_set_the_reference(no_stan):
    table = TABLE.assign(site=pd.Categorical(TABLE.site, ["south", "unused", "north", "east"]))
    prior = pn.PoRBNet(linear="site").sample_prior("x", "y", data=table, draws=1)
    assert list(prior.ensemble.bound.terms[-1].labels) == ["site=north", "site=east"]


def test_linear_sd_is_in_the_users_units(no_stan):
    prior = pn.PoRBNet(linear=["age"], linear_sd=0.02).sample_prior("x", "y", data=TABLE, draws=4000, seed=seeded(1))
    young, old = flat(prior.sample_function(pd.DataFrame({"x": 0.5, "age": [30, 80]}))).T
    assert np.std(old - young) == pytest.approx(50 * 0.02, abs=4.5 / np.sqrt(8000))


@pytest.mark.slow
def test_folds_keep_each_rows_own_columns():
    model = pn.PoRBNet(family=pn.Binomial(trials="n"), linear=LINEAR)
    table = TABLE.assign(n=20).set_index(TABLE.index[::-1])
    scores = pn.compare({"fit": quick_fit(model, "x", "k", data=table, warmup=60, draws=100)}, folds=3).iloc[0]
    assert abs(scores["elpd_kfold"] - scores["elpd_loo"]) < scores["loo_se"]


@pytest.mark.parametrize(
    ("new", "error", "message"),
    [
        (TABLE.assign(site="west"), ValueError, "'site'.* category 'west'.* not seen.*'east', 'north', 'south'"),
        (TABLE.drop(columns="age"), ValueError, "no column 'age'"),
        (TABLE.assign(age=np.nan), ValueError, "'age'.* missing"),
        ([0.5], TypeError, "'age', 'site', 'smoker'.* terms=\"smooth\""),
    ],
)
def test_bad_new_rows(fit, new, error, message):
    with pytest.raises(error, match=message):
        fit.predict(new)


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ({"linear": ["y"]}, TABLE, "y itself"),
        ({"linear": ["age", "age"]}, TABLE, "twice"),
        ({"linear": ["height"]}, TABLE, "no column 'height' for linear="),
        ({"linear": ["age"]}, TABLE.assign(age=3), "'age'.* constant"),
        ({"linear": ["site"]}, TABLE.assign(site="east"), "'site'.* constant"),
        ({"linear": ["age"]}, TABLE.astype({"age": str}), "'age'.* too many.*pd.to_numeric"),
        ({"linear": ["age"], "linear_sd": [1, 2]}, TABLE, "linear_sd has 2 values"),
        ({"linear_sd": 1}, TABLE, "linear="),
    ],
)
def test_bad_covariates(no_stan, options, table, message):
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(**options).fit("x", "y", data=table)


def test_a_line_along_the_input_leaves_the_smooths_defaults_as_they_are():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": (x := rng.random(80)), "y": rng.normal(np.sin(5 * x), 0.5)})
    alone, lined = (pn.PoRBNet(linear=each).sample_prior("x", "y", data=table, draws=1).model for each in (None, "x"))
    assert (lined.amplitude.median, *lined.region) == pytest.approx((alone.amplitude.median, *alone.region))


def test_a_covariate_that_is_constant_in_a_group_has_a_prior_in_the_whole_tables_unit():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.random(40), "y": rng.normal(size=40), "pay": [2e4, 4e4] * 20})
    model, own = pn.PoRBNet(linear="pay"), table[::2]
    design = model.read("x", "y", own, Reading(like=model.read("x", "y", table, Reading()).codings))
    assert model.stated(design).linear_sd == pytest.approx([2.5 * own.y.std(ddof=0) / 1e4])
