import pickle

import numpy as np
import pytest
from helpers import assert_close, present, quick_fit
from seeds import seeded
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import porbnet_stan as pn
from porbnet_stan.sklearn import PoRBNetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.ConvergenceWarning")
REGRESSOR = PoRBNetRegressor(chains=2, cores=1, warmup=50, draws=50, random_state=seeded(1))
BRIEF = PoRBNetRegressor(chains=1, cores=1, warmup=20, draws=20, random_state=seeded(1))
INPUTS = np.linspace(0, 6, 30)[:, None]
RESPONSE = np.sin(INPUTS[:, 0]) + 0.1 * np.cos(40 * INPUTS[:, 0])


def test_it_predicts_as_the_fit_itself_does_also_after_pickling(motorcycle):
    X, y = motorcycle[["times"]], motorcycle["accel"]
    regressor = pickle.loads(pickle.dumps(clone(REGRESSOR).fit(X, y)))
    expected = quick_fit(pn.PoRBNet(), X, y, warmup=50, draws=50).predict(X, kind="observation")
    assert_close(regressor.predict(X, return_std=True), expected[["mean", "sd"]].T)
    assert_close(regressor.predict(X), expected["mean"])


def test_it_works_in_a_pipeline_and_in_cross_validation(motorcycle):
    X, y, pipeline = motorcycle[["times"]], motorcycle["accel"], make_pipeline(StandardScaler(), clone(REGRESSOR))
    assert (
        cross_val_score(pipeline, X, y, cv=KFold(3, shuffle=True, random_state=seeded(0)), error_score="raise").mean()
        > 0.6
    )
    mean, sd = present(pipeline.fit(X, y).predict(X, return_std=True))
    assert 0.9 < np.mean(np.abs(y - mean) < 2 * sd) < 1


def test_rows_far_beyond_the_data_get_the_prior_spread(motorcycle):
    X, y = motorcycle[["times"]].to_numpy(), motorcycle["accel"]
    regressor = PoRBNetRegressor(pn.PoRBNet(family=pn.Gaussian()), method="laplace", draws=4000, random_state=seeded(1))
    regressor.fit(X, y)
    mean, sd = regressor.predict([[500], [20]], return_std=True)
    posterior = regressor.fit_.to_arviz(["posterior"])["posterior"]
    variance = posterior["bias"].var() + (posterior["amplitude"] ** 2 + posterior["noise_sd"] ** 2).mean()
    assert mean[0] == pytest.approx(float(posterior["bias"].mean()), abs=4.5 * sd[0] / 4000**0.5)
    assert sd[0] ** 2 == pytest.approx(float(variance), rel=4.5 * (3 / 4000) ** 0.5)
    assert mean[1] == pytest.approx(regressor.predict([[20]])[0])


def test_bad_uses():
    with pytest.raises(NotFittedError):
        REGRESSOR.predict([[1]])
    with pytest.raises(ValueError, match="named columns"):
        PoRBNetRegressor(pn.PoRBNet(family=pn.Binomial(trials="n"))).fit([[1], [2], [3]], [0, 1, 0])


def test_a_masked_value_is_missing_wherever_it_is_given():
    regressor, fitted = clone(BRIEF), clone(BRIEF).fit(INPUTS, RESPONSE)
    np.testing.assert_array_equal(
        regressor.fit(np.ma.array(INPUTS), np.ma.array(RESPONSE, mask=False)).predict(INPUTS), fitted.predict(INPUTS)
    )
    bad_x, bad_y = np.ma.array(INPUTS, mask=INPUTS == 0), np.ma.array(RESPONSE, mask=INPUTS == 0)
    for call, arguments in [
        (regressor.fit, (bad_x, RESPONSE)),
        (regressor.fit, (INPUTS, bad_y)),
        (fitted.predict, (bad_x,)),
        (fitted.score, (INPUTS, bad_y)),
    ]:
        with pytest.raises(ValueError, match=r"has 1 missing \(masked\) value"):
            call(*arguments)


def test_an_infinite_input_is_refused_whatever_scikit_learn_assumes():
    with config_context(assume_finite=True), pytest.raises(ValueError, match="infinit"):
        clone(BRIEF).fit(INPUTS, RESPONSE).predict([[np.inf]])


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
    pipeline = make_pipeline(clone(BRIEF).set_params(model__intensity=pn.ConstantIntensity(), model__region=(-3, 9)))
    search = GridSearchCV(
        pipeline, {name: [100.0, 1.5]}, cv=KFold(2, shuffle=True, random_state=seeded(0)), error_score="raise"
    )
    assert search.fit(INPUTS, RESPONSE).best_params_ == {name: 1.5}
