"""A small fit of every kind that a file can hold. Run this to add those of a new format version to the tests."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import quick_fit, quietly

import porbnet_stan as pn
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal
from porbnet_stan.storage.netcdf import FORMAT_VERSION

FILES = Path(__file__).with_name("storage") / "files"
STEPS = np.arange(12)
TABLE = pd.DataFrame(
    {
        "x": STEPS / 4,
        "z": STEPS * 5 % 12,
        "when": pd.date_range("2024-03-25", periods=12, tz="Europe/Paris"),
        "y": [0.3, 1.1, 1.6, 1.2, 0.9, -0.2, -0.8, -1.5, -0.7, -0.4, 0.6, 0.8],
        "count": [0, 2, 5, 3, 4, 1, 0, 0, 1, 2, 4, 6],
        "n": STEPS % 3 + 6,
        "kind": pd.cut(STEPS % 2, 2),
    }
)
COX = pn.CoxIntensity(min_lengthscale=0.6, gp_lengthscale=LogNormal(median=3, sigma=0.1), gp_mean=Normal(mean=0, sd=1))
IN_TIME = pn.FixedIntensity(lengthscale=lambda t: pd.to_timedelta(2 + t.month, unit="D"))
FLAT = pn.ConstantIntensity(squared_intensity=Gamma(shape=4, rate=8))
SHORT = {"draws": 4, "warmup": 10}


def porbnet(x="x", y="y", sampler="collapsed", **model):
    return lambda: quick_fit(pn.PoRBNet(**model), x, y, data=TABLE, sampler=sampler, **SHORT)


def fixed(method, **options):
    return lambda: quietly(pn.FixedRBFNet(n_units=2).fit, "x", "y", data=TABLE, method=method, seed=1, **options)


KEPT = {
    "student": porbnet(intensity=COX, family=pn.StudentT(varying=True, sd=HalfNormal(sd=1)), linear=["z", "kind"]),
    "paper": porbnet(sampler="paper", intensity=pn.CoxIntensity(**vars(COX) | {"kernel": "squared_exponential"})),
    "dates": porbnet("when", "count", intensity=IN_TIME, family=pn.Binomial(trials="n")),
    "surface": porbnet(["x", "z"], "count", intensity=FLAT, family=pn.NegativeBinomial(exposure="n")),
    "variational": fixed("variational", draws=8),
    "gp": lambda: pn.baselines.GP().fit("when", "y", data=TABLE, draws=8, seed=1),
    "lgp": lambda: quick_fit(pn.baselines.LGP(gp_lengthscale=3.0), "x", "y", data=TABLE, **SHORT),
    "bnn": lambda: quick_fit(pn.baselines.BNN(n_units=3), "when", "y", data=TABLE, **SHORT),
    "brbfn": lambda: quick_fit(pn.baselines.BRBFN(), "x", "y", data=TABLE, **SHORT),
}
EXAMPLES = KEPT | {
    "default dates": porbnet("when"),
    "known errors": porbnet(family=pn.Gaussian(known_sd="n", sd=0)),
    "function of two": porbnet(["x", "z"], intensity=pn.FixedIntensity(lengthscale=lambda x: 4 + x[:, 0] / 4)),
    "laplace": fixed("laplace", draws=200),
    "plug-in": lambda: fixed("laplace")().plug_in,
    "nuts": fixed("nuts", chains=2, warmup=50, draws=60),
    "ridge": lambda: pn.RidgeRBFNet().fit("when", "y", data=TABLE),
}
KEPT["ridge"] = EXAMPLES["ridge"]


def answers(fit):
    """Numbers that depend on every part of a fit."""
    y = fit._y.name
    parts = [
        fit.predict(TABLE[:3], kind="observation"),
        fit.log_predictive_density(TABLE[:3], y),
        fit.summary()["mean"],
    ]
    parts += [fit.sample_function(TABLE[:2], derivative=1, wrt=0), fit.sample_integral(scale="link")]
    if hasattr(fit.model, "region"):
        lengths = fit.sample_lengthscale(TABLE[:2]).values
        parts.append(lengths / np.timedelta64(1, "D") if lengths.dtype.kind == "m" else lengths)
    return np.concatenate([np.ravel(part) for part in parts])


if __name__ == "__main__":
    folder = FILES / f"version-{FORMAT_VERSION}"
    folder.mkdir()  # the files of a version are never written twice
    expected = {}
    for name, make in KEPT.items():
        (fit := make()).save(folder / f"{name}.nc")
        expected[name] = answers(fit).tolist()
    (folder / "answers.json").write_text(json.dumps(expected))
