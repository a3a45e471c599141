"""Independent draws from the prior."""

import numpy as np

from porbnet_stan.sampling.draws import Draw, Draws
from porbnet_stan.sampling.fields import NOTHING
from porbnet_stan.sampling.problem import NetworkPrior
from porbnet_stan.sampling.scales import N_SCALES, VARYING_SD
from porbnet_stan.sampling.table import draw_process


def simulate_prior(prior: NetworkPrior, count: int, rng: np.random.Generator) -> Draws:
    """`count` networks with their hyperparameters (eqs. 2 to 5, 7 and 8)."""
    draws, noise = [], prior.noise_field
    for scales in prior.scales.quantiles(rng.random((count, N_SCALES))):
        g = prior.field.g(scales, rng.normal(size=prior.field.n_coordinates))
        table = prior.field.table(scales, g)
        centers = draw_process(prior.crowding(scales, table) * table, prior.grid, rng)
        weights = rng.normal(0, prior.weight_sd(scales), len(centers))
        network = prior.network(table, scales, centers, weights, rng.normal(0, prior.bias_sd))
        h = rng.normal(0, scales[VARYING_SD], len(noise.functions)) @ noise.functions if noise else NOTHING
        draws.append(Draw(network, scales, g, {}, rng.normal(size=prior.n_coefficients), h))
    return Draws.collect(draws)
