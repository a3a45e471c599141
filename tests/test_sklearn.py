import pickle

import numpy as np
import pytest
from helpers import assert_close, present, quick_fit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import porbnet_stan as pn
from porbnet_stan.sklearn import PoRBNetRegressor

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.ConvergenceWarning")
REGRESSOR = PoRBNetRegressor(chains=2, cores=1, warmup=50, draws=50, random_state=1)


def test_it_predicts_as_the_fit_itself_does_also_after_pickling(motorcycle):
    X, y = motorcycle[["times"]], motorcycle["accel"]
    regressor = pickle.loads(pickle.dumps(clone(REGRESSOR).fit(X, y)))
    expected = quick_fit(pn.PoRBNet(), X, y, warmup=50, draws=50).predict(X, kind="observation")
    assert_close(regressor.predict(X, return_std=True), expected[["mean", "sd"]].T)
    assert_close(regressor.predict(X), expected["mean"])


def test_it_works_in_a_pipeline_and_in_cross_validation(motorcycle):
    X, y, pipeline = motorcycle[["times"]], motorcycle["accel"], make_pipeline(StandardScaler(), clone(REGRESSOR))
    assert cross_val_score(pipeline, X, y, cv=KFold(3, shuffle=True, random_state=0), error_score="raise").mean() > 0.6
    mean, sd = present(pipeline.fit(X, y).predict(X, return_std=True))
    assert 0.9 < np.mean(np.abs(y - mean) < 2 * sd) < 1


def test_rows_beyond_the_region_get_the_prior_spread_and_a_warning(motorcycle):
    X, y = motorcycle[["times"]].to_numpy(), motorcycle["accel"]
    regressor = clone(REGRESSOR).fit(X, y)
    with pytest.warns(pn.EdgeWarning, match="1 rows lie outside"):
        mean, sd = regressor.predict([[500], [20]], return_std=True)
    posterior = regressor.fit_.to_arviz(["posterior"])["posterior"]
    variance = posterior["bias"].var() + (posterior["amplitude"] ** 2 + posterior["noise_sd"] ** 2).mean()
    assert_close([mean[0], sd[0] ** 2], [posterior["bias"].mean(), variance])
    assert mean[1] == pytest.approx(regressor.predict([[20]])[0])


def test_bad_uses():
    with pytest.raises(NotFittedError):
        REGRESSOR.predict([[1]])
    with pytest.raises(ValueError, match="no counts"):
        PoRBNetRegressor(pn.PoRBNet(family=pn.Binomial())).fit([[1], [2], [3]], [0, 1, 0])
