"""A formula for a family's parameter has the prior that it states."""

import numpy as np
import pandas as pd
import pytest
from seeds import seeded

import porbnet_stan as pn

RNG = np.random.default_rng(seeded(0))
TABLE = pd.DataFrame({"x": RNG.random(60), "a": ["p", "q"] * 30, "g": list("abcdef") * 10, "y": RNG.normal(size=60)})


def test_observations_scatter_with_the_sd_of_their_own_row():
    sd = pn.Formula("~ a", priors={"a": 0.5}, bias_mean=np.log(3), bias_sd=1e-9)
    model = pn.Additive("y ~ 1", family=pn.Gaussian(sd=sd), bias_mean=0, bias_sd=1e-9)
    found = model.sample_prior(TABLE, draws=20_000, seed=seeded(1)).predict(TABLE[:2], kind="observation")["sd"]
    assert found.tolist() == pytest.approx([3, 3 * np.exp(0.5**2)], rel=0.03)
