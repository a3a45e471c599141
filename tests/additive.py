"""Small tables and fully stated additive models that tests share."""

import numpy as np
import pandas as pd
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal

# w is constant within g, g is nested in k, and h crosses both.
ROWS = pd.DataFrame(
    {
        "u": [0.05, 0.2, 0.35, 0.7, 0.9, 0.6, 0.2, 1.0],
        "v": [3.0, 7.5, 1.0, 9.0, 4.5, 6.0, 5.0, 0.5],
        "w": [0.0, 0.0, 0.4, 0.4, 0.4, 1.0, 1.0, 0.7],
        "g": list("aabbbccd"),
        "k": list("pppppqqq"),
        "h": [1, 2, 1, 2, 3, 3, 1, 2],
        "n": [1, 3, 12, 2, 1, 5, 2, 4],
        "y": [1, 0, 1, 0, 1, 1, 0, 0],
    }
)
NOISE = Gamma(shape=10, rate=14)


def smooth(length=1.0, learned=False, **options):
    """The prior of a smooth with a handful of units, for an input that spans about `length`."""
    intensity = pn.ConstantIntensity(lengthscale=LogNormal(median=0.4 * length, sigma=0.3))
    if learned:
        intensity = pn.CoxIntensity(
            min_lengthscale=0.2 * length,
            gp_mean=Normal(mean=-0.3, sd=0.7),
            gp_sd=LogNormal(median=1.2, sigma=0.3),
            gp_lengthscale=Gamma(shape=12, rate=30 / length),
        )
    return pn.Smooth(intensity=intensity, amplitude=Gamma(shape=8, rate=10), **options)


def stated(priors, family=None):
    """The model whose terms are the keys."""
    family = family or pn.Gaussian(sd=NOISE)
    return pn.Additive("y ~ " + " + ".join(priors), family=family, priors=priors, bias_mean=0.2, bias_sd=0.5)


MODELS = {
    "two learned smooths": stated({"s(u)": smooth(learned=True, slope_sd=0.8), "s(v, period=4)": smooth(4, True)}),
    "slopes and crossed groups": stated(
        {"k": 0.6, "(1 + u | g)": [HalfNormal(sd=0.9), Gamma(shape=4, rate=2)], "(1 | h)": HalfNormal(sd=0.7)}
    ),
    "smooth of the groups": stated(
        {"s(w, by=k)": smooth(slope_sd=0.5), "(s(u) | g)": Gamma(shape=4, rate=5), "(1 | h)": 0.5},
        pn.StudentT(sd=NOISE, df=4, varying=True, varying_sd=Gamma(shape=3, rate=6)),
    ),
    "coefficients and seasons": stated(
        {"w:s(u)": smooth(learned=True, slope_sd=0.8), "w": 0.7, "(s(v, period=4) | g)": Gamma(shape=4, rate=5)}
    ),
    "counts": stated(
        {"s(log(v))": smooth(3), "s(u)": smooth(), "(1 | g)": HalfNormal(sd=1), "(1 | h)": HalfNormal(sd=0.7)},
        pn.Binomial(trials="n"),
    ),
}


def growth(children=16, seed=0):
    """Repeated heights, whose curve differs by sex, with an intercept and a slope for each child."""
    rng = np.random.default_rng(seeded(seed))
    table = pd.DataFrame({"child": np.repeat(np.arange(children), 6), "age": rng.uniform(1, 10, 6 * children)})
    table["sex"] = np.where(table.child % 2, "M", "F")
    table["f"] = 80 + 12 * np.log(table.age) + (table.sex == "M") * 4 * np.sin(table.age / 2)
    own = rng.normal(0, 3, children)[table.child] + rng.normal(0, 0.4, children)[table.child] * (table.age - 5)
    return table.assign(height=rng.normal(table.f + own, 0.6))
