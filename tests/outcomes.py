"""A table of zeros, ratings and times, and a fit of each by its own family."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from seeds import seeded
from tables import laplace_fit

import porbnet_stan as pn

GRADES = ["_none", "$5 or $6", "<fair>", "good"]


def simulate(rows=400):
    rng = np.random.default_rng(seeded(0))
    x, z, e = rng.random(rows), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    mean, kept, ends = np.exp(np.sin(6 * x)), rng.random(rows) > expit(z - 0.5), rng.exponential(3, rows)
    times, codes = mean * rng.weibull(1.5, rows), np.digitize(rng.logistic(2 * np.log(mean)), [-1, 0, 1.5])
    return pd.DataFrame({"x": x, "z": z, "e": e, "g": rng.choice(["$a", "_b"], rows), "alive": times > ends}).assign(
        counts=kept * rng.poisson(2 * e * mean),
        clumps=(rng.random(rows) > 0.3) * rng.negative_binomial(2, 1 / (1 + 2 * mean)),
        costs=kept * rng.lognormal(np.log(mean), 0.5),
        claims=1e5 * rng.gamma(rng.poisson(2 * mean**0.5), mean**0.5 / 2),
        grade=pd.Categorical.from_codes(codes, GRADES, ordered=True),
        time=np.minimum(times, ends),
    )


TABLE = simulate()
FAMILIES = {
    "counts": pn.ZeroInflated(pn.Poisson(exposure="e"), probability="~ z + x"),
    "clumps": pn.ZeroInflated(pn.NegativeBinomial()),
    "costs": pn.Hurdle(pn.LogNormal(), probability="~ z"),
    "claims": pn.Tweedie(dispersion="~ z"),
    "grade": pn.Ordinal(),
    "time": pn.Weibull(censored="alive"),
}


def model_of(y):
    return pn.Additive(f"{y} ~ s(x) + g", family=FAMILIES[y])


@cache
def fitted(y):
    return laplace_fit(model_of(y), TABLE, draws=600)


@cache
def warped(y):
    return laplace_fit(pn.PoRBNet(family=FAMILIES[y], warp=(0, 1)), np.sinh(9 * TABLE.x), TABLE[y], draws=100)
