"""The estimator as scikit-learn's own tools call it."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import porbnet_stan as pn
from porbnet_stan.sklearn import PoRBNetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.ConvergenceWarning")
X = np.linspace(0, 6, 30)[:, None]
Y = np.sin(X[:, 0]) + 0.1 * np.cos(40 * X[:, 0])
REGRESSOR = PoRBNetRegressor(chains=1, cores=1, warmup=20, draws=20, random_state=1)


def test_a_masked_value_is_missing_wherever_it_is_given():
    regressor, fitted = clone(REGRESSOR), clone(REGRESSOR).fit(X, Y)
    np.testing.assert_array_equal(
        regressor.fit(np.ma.array(X), np.ma.array(Y, mask=False)).predict(X), fitted.predict(X)
    )
    bad_x, bad_y = np.ma.array(X, mask=X == 0), np.ma.array(Y, mask=X == 0)
    for call, arguments in [
        (regressor.fit, (bad_x, Y)),
        (regressor.fit, (X, bad_y)),
        (fitted.predict, (bad_x,)),
        (fitted.score, (X, bad_y)),
    ]:
        with pytest.raises(ValueError, match=r"has 1 missing \(masked\) value"):
            call(*arguments)


def test_an_infinite_input_is_refused_whatever_scikit_learn_assumes():
    with config_context(assume_finite=True), pytest.raises(ValueError, match="infinity"):
        clone(REGRESSOR).fit(X, Y).predict([[np.inf]])


def test_the_parts_of_the_model_can_be_set_and_read_and_no_other_estimator_changes():
    shared = pn.PoRBNet(amplitude=pn.priors.LogNormal(median=1, sigma=1))
    changes = {
        "model__family__varying_sd": 0.5,
        "model__family__varying": True,
        "model__family": pn.StudentT(df=4),
        "model__amplitude__sigma": 0.2,
        "draws": 7,
    }
    regressor = PoRBNetRegressor(shared).set_params(**changes)
    family = pn.StudentT(df=4, varying=True, varying_sd=0.5)
    assert regressor.model == pn.PoRBNet(family=family, amplitude=pn.priors.LogNormal(median=1, sigma=0.2))
    assert regressor.get_params().items() >= (changes | {"model__family": family}).items()
    assert (shared.amplitude.sigma, clone(regressor).model) == (1, regressor.model)
    assert PoRBNetRegressor().set_params(**regressor.get_params()).model == regressor.model
    assert PoRBNetRegressor().set_params(**PoRBNetRegressor().get_params()).get_params()["model__s0"] is None
    for name, message in {
        "model__s1": "Invalid parameter 'model__s1'",
        "model__s0__x": "Invalid",
        "model__s0": "s0",
    }.items():
        with pytest.raises(ValueError, match=message):
            regressor.set_params(**{name: -1})


def test_a_grid_search_finds_the_better_lengthscale():
    name = "porbnetregressor__model__intensity__lengthscale"
    pipeline = make_pipeline(
        clone(REGRESSOR).set_params(model__intensity=pn.ConstantIntensity(), model__region=(-3, 9))
    )
    search = GridSearchCV(
        pipeline, {name: [100.0, 1.5]}, cv=KFold(2, shuffle=True, random_state=0), error_score="raise"
    )
    assert search.fit(X, Y).best_params_ == {name: 1.5}
