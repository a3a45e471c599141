"""Pólya-Gamma variables at the tilts that separated data or a wide prior reach."""

import numpy as np
import pytest
from helpers import assert_agree, independent_mean, z_score

from porbnet_stan.sampling.collapsed.likelihoods.polya_gamma import draw_polya_gamma


@pytest.mark.parametrize("shape", [0.3, 1.0, 24.0, 1e6])
@pytest.mark.parametrize("tilt", [49.0, 51.0, -178.0, 1e3, 1e6])
def test_a_large_tilt_has_the_exact_mean_variance_and_laplace_transform(shape, tilt):
    values = draw_polya_gamma(np.full(10_000, shape), np.full(10_000, tilt), np.random.default_rng(0))
    mean, variance = shape * np.tanh(tilt / 2) / (2 * tilt), shape / (2 * abs(tilt) ** 3)
    z_scores = {
        "mean": z_score((values.mean(), np.sqrt(variance / len(values))), (mean, 0)),
        "variance": z_score(independent_mean((values - mean) ** 2), (variance, 0)),
    }
    if shape < 100:
        at, before = np.sqrt(tilt**2 / 4 + 1 / mean), abs(tilt) / 2
        transform = np.exp(shape * (np.logaddexp(before, -before) - np.logaddexp(at, -at)))
        z_scores["transform"] = z_score(independent_mean(np.exp(-2 * values / mean)), (transform, 0))
    assert_agree(z_scores)
