"""A small fit of every kind that a file can hold. Run this to keep those of `NEW` that the tests' files lack."""

import itertools
import json
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from helpers import quick_fit, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal
from porbnet_stan.sampling import runner
from porbnet_stan.storage.netcdf import FORMAT_VERSION, SAMPLER_VERSION

FILES = Path(__file__).with_name("storage") / "files"
PRESENT = FILES / f"version-{FORMAT_VERSION}.{SAMPLER_VERSION}"
# What the present version's folder keeps. Files of earlier versions cover the rest, once they are migrated.
NEW = ("parameters", "approximation", "products", "zeros", "ratings")
STEPS = np.arange(12)
TABLE = pd.DataFrame(
    {
        "x": STEPS / 4,
        "z": STEPS * 5 % 12,
        "when": pd.date_range("2024-03-25", periods=12, tz="Europe/Paris"),
        "y": [0.3, 1.1, 1.6, 1.2, 0.9, -0.2, -0.8, -1.5, -0.7, -0.4, 0.6, 0.8],
        "count": [0, 2, 5, 3, 4, 1, 0, 0, 1, 2, 4, 6],
        "n": STEPS % 3 + 6,
        "share": (STEPS % 5 + 1) / 7,
        "kind": pd.cut(STEPS % 2, 2),
        "flag": STEPS % 3 == 1,
        "age": pd.to_timedelta(STEPS**2, unit="h"),
    }
)
COX = pn.CoxIntensity(min_lengthscale=0.6, gp_lengthscale=LogNormal(median=3, sigma=0.1), gp_mean=Normal(mean=0, sd=1))
IN_TIME = pn.FixedIntensity(lengthscale=lambda t: pd.to_timedelta(2 + t.month, unit="D"))
FLAT = pn.ConstantIntensity(squared_intensity=Gamma(shape=4, rate=8))
PLAIN = pn.Smooth(intensity=pn.ConstantIntensity())
SHORT = {"draws": 4, "warmup": 10}


def porbnet(x="x", y="y", sampler="collapsed", **model):
    return partial(quick_fit, pn.PoRBNet(**model), x, y, data=TABLE, sampler=sampler, **SHORT)


def fixed(method, x="x", model=None, **options):
    model = model or pn.FixedRBFNet(n_units=2)
    return partial(quietly, model.fit, x, "y", data=TABLE, method=method, seed=seeded(1), **options)


def additive(formula, **model):
    options = {"chains": 2, "cores": 1, "seed": seeded(1), "progress": False, **SHORT}
    return partial(quietly, pn.Additive(formula, **model).fit, TABLE, **options)


def baseline(model, x="x"):
    return partial(quick_fit, model, x, "y", data=TABLE, **SHORT)


EXAMPLES = {
    "student": porbnet(intensity=COX, family=pn.StudentT(varying=True, sd=HalfNormal(sd=1)), linear=["z", "kind"]),
    "paper": porbnet(sampler="paper", intensity=pn.CoxIntensity(**vars(COX) | {"kernel": "squared_exponential"})),
    "dates": porbnet("when", "count", intensity=IN_TIME, family=pn.Binomial(trials="n")),
    "surface": porbnet(["x", "z"], "count", intensity=FLAT, family=pn.NegativeBinomial(exposure="n")),
    "durations": porbnet("age"),
    "known-errors": porbnet(intensity=pn.ConstantIntensity(), family=pn.Gaussian(known_sd="n", sd=0), linear="flag"),
    "function-of-two": porbnet(["x", "z"], intensity=pn.FixedIntensity(lengthscale=lambda x: 4 + x[:, 0] / 4)),
    "binary": porbnet(y="flag", intensity=pn.ConstantIntensity(lengthscale=1.0), family=pn.Binomial()),
    "outcomes": porbnet(y="kind", intensity=FLAT, family=pn.Binomial(), linear="x"),
    "additive": additive(
        "y ~ s(log1p(x), by=flag) + s(when, period='5D') + z:kind + (1 + z | n)",
        family=pn.Gaussian(varying=True),
        priors={"s(log1p(x), by=flag)": pn.Smooth(intensity=COX), "s(when, period='5D')": pn.Smooth(intensity=IN_TIME)},
    ),
    "mixed": additive("count ~ (s(x) | kind) + (1 | n:flag)", family=pn.NegativeBinomial()),
    "serial": porbnet(intensity=FLAT, family=pn.Gaussian(correlation=pn.AR1(time="when", by="kind"), weights="n")),
    "censored": porbnet(y="n", intensity=FLAT, family=pn.LogNormal(censored="flag")),
    "gamma": additive("n ~ x", family=pn.Gamma()),
    "beta": additive("share ~ x", family=pn.Beta()),
    "beta-binomial": additive("count ~ x", family=pn.BetaBinomial(trials="n")),
    "poisson": additive("count ~ x", family=pn.Poisson(exposure="n")),
    "parameters": porbnet(
        intensity=FLAT,
        family=pn.Gaussian(sd=pn.Formula("~ flag + s(z) + (1 | n)", priors={"s(z)": PLAIN})),
        linear="kind",
    ),
    "approximation": lambda: quietly(
        pn.Additive("y ~ s(x)", priors={"s(x)": PLAIN}).fit, TABLE, method="laplace", draws=8, seed=seeded(1)
    ),
    "zeros": additive("count ~ x", family=pn.ZeroInflated(pn.Poisson(), probability="~ flag")),
    "ratings": additive("n ~ x", family=pn.Ordinal()),
    "products": lambda: quietly(
        pn.Additive(
            "y ~ s(x) + z:s(x) + (s(x, period=2) | kind)",
            priors={"s(x)": pn.Smooth(intensity=pn.ConstantIntensity(), warp=(1, 2)), "z:s(x)": PLAIN},
        ).fit,
        TABLE,
        method="laplace",
        draws=4,
        seed=seeded(1),
    ),
    "variational": fixed("variational", draws=8),
    "ranked": fixed("variational", ["x", "z"], pn.FixedRBFNet(n_units=[1, 2], standardize=False), draws=8),
    "laplace": fixed("laplace", draws=200),
    "plug-in": lambda: fixed("laplace")().plug_in,
    "nuts": fixed("nuts", chains=2, warmup=50, draws=60),
    "pathfinder": fixed("pathfinder", model=pn.FixedRBFNet(centers=[0.5, 2], center_sd=0.3), draws=100),
    "ridge": lambda: pn.RidgeRBFNet().fit("when", "y", data=TABLE),
    "gp": lambda: pn.baselines.GP().fit("when", "y", data=TABLE, draws=8, seed=seeded(1)),
    "lgp": baseline(pn.baselines.LGP(gp_lengthscale=3.0)),
    "bnn": baseline(pn.baselines.BNN(n_units=3), "when"),
    "brbfn": baseline(pn.baselines.BRBFN()),
}
# Each call, and the sweep of all its chains at which it was stopped. The first twenty are warm-up.
CHECKPOINTS = {
    "in-warm-up": (porbnet(intensity=COX, family=pn.Gaussian(varying=True), linear=["z", "kind"]), 14),
    "in-sampling": (EXAMPLES["dates"], 26),
    "additive-in-warm-up": (additive("y ~ s(x) + s(z) + (1 | n)", priors=dict.fromkeys(["s(x)", "s(z)"], PLAIN)), 14),
    "paper-in-warm-up": (porbnet(sampler="paper", intensity=FLAT), 14),
    "brbfn-in-warm-up": (baseline(pn.baselines.BRBFN(), "when"), 14),
}


@cache
def example(name):
    return EXAMPLES[name]()


def answers(fit):
    """Numbers that depend on every part of a fit, and the words that describe it."""
    summary, y = fit.summary(), repr(fit).split()[3]
    parts = [
        fit.predict(TABLE[:3], kind="observation"),
        fit.log_predictive_density(TABLE[:3], y),
        summary[["mean", "sd", "lower", "upper"]],
        fit.sample_function(TABLE[:2], derivative=1, wrt=0)[:, :4],
        fit.sample_integral(scale="link", **{"wrt": 0} if isinstance(fit.model, pn.Additive) else {})[:, :4],
    ]
    if hasattr(fit.model, "region"):
        lengths = fit.sample_lengthscale(TABLE[:2]).values[:, :4]
        parts.append(lengths / np.timedelta64(1, "D") if lengths.dtype.kind == "m" else lengths)
    statistics = fit.to_arviz(["sample_stats"])["sample_stats"]
    parts += [statistics[name][:, :4] for name in sorted(statistics.data_vars)]
    words = [repr(fit).splitlines()[0], *summary.index, *fit.diagnose().table.index]
    return {"numbers": np.concatenate([np.ravel(part) for part in parts]).tolist(), "words": words}


def write_checkpoint(call, sweep, path):
    run_part, counter = runner._run_part, itertools.count(1)

    def stopping(*arguments):
        if next(counter) == sweep:
            raise KeyboardInterrupt
        return run_part(*arguments)

    with patch.multiple(runner, _SECONDS_PER_PART=-1, _run_part=stopping), suppress(KeyboardInterrupt):
        call(checkpoint=path)


if __name__ == "__main__":
    PRESENT.mkdir(exist_ok=True)
    kept = json.loads(text.read_text()) if (text := PRESENT / "answers.json").exists() else {}
    for name in [name for name in NEW if name not in kept]:  # no file is ever written twice
        example(name).save(PRESENT / f"{name}.nc")
        kept[name] = answers(example(name))
    text.write_text(json.dumps(kept))
