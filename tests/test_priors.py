"""The priors' own tails and quantiles, against SciPy's."""

import numpy as np
import pytest
from helpers import assert_close
from scipy import stats

from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal


@pytest.mark.parametrize("least", [0.0, 2.0])
@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (Gamma(shape=0.5, rate=0.2), stats.gamma(0.5, scale=5)),
        (LogNormal(median=3, sigma=0.7), stats.lognorm(0.7, scale=3)),
        (Normal(mean=1, sd=2), stats.norm(1, 2)),
        (HalfNormal(sd=3), stats.halfnorm(scale=3)),
    ],
)
def test_a_truncated_prior_has_its_quantiles_and_its_mean_square(prior, exact, least):
    scalar, levels = Hyperparameter("", prior, least), np.array([1e-4, 0.3, 0.5, 0.999])
    assert_close(scalar.quantile(levels), exact.isf((1 - levels) * exact.sf(least)), rtol=1e-9)
    assert scalar.mean_square() == pytest.approx(exact.expect(np.square, lb=least, conditional=True), rel=1e-6)
