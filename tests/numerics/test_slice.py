import numpy as np
import pytest
from helpers import assert_agree, chain_mean, z_score
from seeds import seeded

from porbnet_stan.numerics.slice import slice_step


@pytest.mark.parametrize("width", [0.1, 1.0, 30.0])
def test_slice_steps_sample_a_skewed_density_at_any_width(width):
    rng, chain = np.random.default_rng(seeded(0)), [0.0]
    for _ in range(20_000):
        chain.append(slice_step(lambda value: 2 * value - np.exp(value), chain[-1], width, rng))
    gamma = np.exp(chain)
    assert_agree({"mean": z_score(chain_mean(gamma), (2, 0)), "square": z_score(chain_mean(gamma**2), (6, 0))})
