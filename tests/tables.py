"""One table with a column for every kind of term and family, and a fit by Laplace's method."""

import numpy as np
import pandas as pd
from helpers import quietly
from scipy.special import expit
from seeds import seeded


def every_column(rows=240, seed=0):
    """f is a wave in x plus an intercept for each of the 60 groups g, which are nested in h and crossed with c."""
    rng = np.random.default_rng(seeded(seed))
    table = pd.DataFrame(rng.random((rows, 3)), columns=["x", "z", "w"])
    table = table.assign(a=rng.choice(["p", "q"], rows), g=np.arange(rows) % 60, c=rng.integers(7, size=rows))
    table = table.assign(h=table.g // 6, time=np.arange(rows) + rng.random(rows), weight=rng.uniform(0.5, 2, rows))
    f = np.sin(6 * table.x) + rng.normal(0, 0.5, 60)[table.g]
    y, trials = rng.normal(f, 0.3), rng.integers(0, 9, rows)
    sides = rng.choice(["none", "left", "right"], rows, p=[0.7, 0.15, 0.15])
    responses = {"y": y, "count": rng.poisson(np.exp(f)), "size": np.exp(y), "share": expit(y)}
    return table.assign(f=f, side=sides, trials=trials, successes=rng.binomial(trials, expit(y)), **responses)


def laplace_fit(model, *columns, **options):
    return quietly(model.fit, *columns, **{"method": "laplace", "seed": seeded(1), "progress": False} | options)
