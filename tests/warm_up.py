"""Fill numba's cache before the tests start. Otherwise each worker and each subprocess compiles the same loops."""

import numpy as np
from helpers import quick_fit

import porbnet_stan as pn

if __name__ == "__main__":
    x = np.random.default_rng(0).random((400, 2))
    y = np.sin(5 * x[:, 0]) + x[:, 1]
    for family, inputs in [(pn.StudentT(varying=True), x[:, 0]), (pn.Gaussian(), x[:20])]:
        fit = quick_fit(pn.PoRBNet(family=family), inputs, y[: len(inputs)], chains=1, warmup=5, draws=5)
        fit.predict(inputs[:2], kind="observation")
        fit.sample_maximum()
    pn.baselines.LGP().sample_prior(x[:5, 0], draws=1).sample_function([0.5])
