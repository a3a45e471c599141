"""How often 90% intervals cover the truth in simulations.

serial    a trend under serial and independent noise, fitted with and without AR1
uneven    a trend under a noise that is both serial and uneven, by Laplace's method, with each noise and the default
subjects  a treatment that varies only between subjects, fitted with and without their intercepts
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from misfits import series

import porbnet_stan as pn

OPTIONS: dict[str, Any] = {"chains": 1, "cores": 1, "warmup": 200, "draws": 400, "progress": False}


def serial(seed: int) -> Iterator[dict[str, Any]]:
    rng, t = np.random.default_rng(seed), np.arange(300)
    trend = t / 300 + np.sin(t / 300 * rng.uniform(3, 9) + rng.uniform(0, 6))
    for correlation in (0.8, 0.0):
        table = pd.DataFrame({"t": t, "y": trend + 0.5 * series(rng, correlation, len(t))})
        for name, noise in {"independent": None, "AR1": pn.AR1(time="t")}.items():
            band = pn.PoRBNet(family=pn.Gaussian(correlation=noise)).fit("t", "y", data=table, seed=seed, **OPTIONS)
            yield {"case": f"correlation {correlation}, fitted as {name}", **judge(band.predict(t), trend)}


def uneven(seed: int) -> Iterator[dict[str, Any]]:
    rng, t, noise = np.random.default_rng(seed), np.arange(1000), pn.AR1(time="t")
    trend, sd = np.sin(t / 150 + rng.uniform(0, 6)), 0.3 * np.exp(0.8 * np.sin(t / 120 + rng.uniform(0, 6)))
    table = pd.DataFrame({"t": t, "y": trend + sd * series(rng, 0.7, len(t))})
    for name, family in {
        "varying": pn.Gaussian(varying=True),
        "serial": pn.Gaussian(correlation=noise),
        "the default": None,
    }.items():
        fit = pn.Additive("y ~ s(t)", family=family).fit(table, method="laplace", draws=400, seed=seed, progress=False)
        yield {"case": name, **judge(fit.predict(table), trend), "units": fit.summary()["mean"].iloc[0]}


def subjects(seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"subject": np.repeat(np.arange(24), 6), "t": rng.random(144)})
    table["treated"] = table.subject % 2 == 1
    table["y"] = rng.normal(np.sin(5 * table.t) + 0.5 * table.treated + rng.normal(0, 0.6, 24)[table.subject], 0.3)
    for formula in ("y ~ s(t) + treated", "y ~ s(t) + treated + (1 | subject)"):
        summary = pn.Additive(formula, family=pn.Gaussian()).fit(table, seed=seed, **OPTIONS).summary()
        yield {"case": formula, **judge(summary.filter(like="coefficient", axis=0), 0.5)}


def judge(band: pd.DataFrame, truth: Any) -> dict[str, float]:
    covered = (band["lower"] <= truth) & (truth <= band["upper"])
    return {"coverage": covered.mean(), "width": np.mean(band["upper"] - band["lower"])}


def main() -> None:
    studies = {"serial": (serial, 30), "uneven": (uneven, 30), "subjects": (subjects, 100)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    study, seeds = studies[parser.parse_args().study]
    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    warnings.simplefilter("ignore", pn.MisfitWarning)
    table = pd.DataFrame([row for seed in range(seeds) for row in study(seed)])
    print(table.groupby("case", sort=False).agg(["mean", "sem"]).round(3).to_string())


if __name__ == "__main__":
    main()
