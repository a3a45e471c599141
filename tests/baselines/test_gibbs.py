"""The error of holding the LGP's draws as networks, over lengthscales like those of its default prior."""

from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from helpers import assert_close
from seeds import seeded

from porbnet_stan.baselines import gibbs
from porbnet_stan.baselines.linear import EvenBasis

REGION, CHANGE = np.array([-0.5, 1.5]), 0.2
GRID = np.linspace(*REGION, 200)


def random_lengthscale(rng):
    basis = EvenBasis.covering(*REGION, CHANGE)
    coefficients, level = rng.normal(0, rng.gamma(6, 1 / 6), len(basis.centers)), rng.normal(-2.3, 0.7)
    return lambda x: np.exp(level + basis(x) @ coefficients)


@pytest.mark.parametrize("seed", range(12))
def test_smoothed_white_noise_has_gibbss_correlation(seed):
    lengthscale = random_lengthscale(np.random.default_rng(seeded(seed)))
    nodes, gaps = gibbs.place_nodes(lengthscale, CHANGE, REGION)
    sources, spans = gibbs.extend_nodes(nodes, gaps, 5 * lengthscale(nodes).max())
    effects = np.array([gibbs.smooth(GRID, lengthscale(GRID), sources, each) for each in np.diag(np.sqrt(spans))])
    assert_close(effects.T @ effects, oracle.gibbs(GRID, lengthscale(GRID)), atol=3e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_network_reproduces_the_conditional_mean(seed):
    rng = np.random.default_rng(seeded(seed))
    lengthscale, x = random_lengthscale(rng), rng.uniform(*REGION, 150)
    kernel = oracle.gibbs(np.append(x, GRID), lengthscale(np.append(x, GRID)))
    observed = kernel[:150, :150] + 0.01**2 * np.eye(150)
    y = rng.multivariate_normal(0 * x, observed, method="cholesky")
    network = gibbs.draw_network(
        lengthscale, CHANGE, REGION, 1.0, (x, y), 0.01, SimpleNamespace(standard_normal=np.zeros)
    )
    assert_close(network(GRID[:, None]), kernel[150:, :150] @ np.linalg.solve(observed, y), atol=3e-4)


def test_smoothing_rounds_alike_wherever_its_arrays_lie():
    rng = np.random.default_rng(seeded(0))
    parts = np.linspace(0, 1, 200), np.full(200, 0.2), np.linspace(-1, 2, 300), rng.normal(size=300)
    copies = [[each.copy() for each in parts] for _ in range(40)]
    results = []
    while copies:  # each result can take the place of arrays that have gone
        results.append(gibbs.smooth(*copies.pop(rng.integers(len(copies)))))
    assert len({each.tobytes() for each in results}) == 1
