"""Independent draws from the prior."""

import numpy as np

from porbnet_stan.network import Network, weight_sd
from porbnet_stan.sampling.draws import Draw, Draws
from porbnet_stan.sampling.problem import NetworkPrior
from porbnet_stan.sampling.scales import AMPLITUDE
from porbnet_stan.sampling.table import draw_process, interpolate


def simulate_prior(prior: NetworkPrior, count: int, rng: np.random.Generator) -> Draws:
    """`count` networks with their hyperparameters (eqs. 2 to 5, 7 and 8)."""
    draws = []
    for scales in prior.scales.quantiles(rng.random((count, 5))):
        g = prior.field.g(scales, rng.normal(size=prior.field.n_coordinates))
        table = prior.field.table(scales, g)
        centers = draw_process(table, prior.region, rng)
        network = Network(
            centers,
            prior.s0 * interpolate(table, prior.region, centers),
            rng.normal(0, weight_sd(scales[AMPLITUDE], prior.s0), len(centers)),
            rng.normal(0, prior.bias_sd),
        )
        draws.append(Draw(network, scales, g, {}))
    return Draws.collect(draws)
