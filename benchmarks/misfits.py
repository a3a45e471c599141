"""How often the checks for misfits speak: on wrong models, with the right cure, and on sound ones at all."""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import porbnet_stan as pn

Case = tuple[Any, pd.DataFrame]


def rows(rng: np.random.Generator, count: int = 200) -> pd.DataFrame:
    """A random wave f along x, beside columns that mean nothing."""
    x = rng.random(count)
    f = rng.uniform(0.5, 1.2) * np.sin(rng.uniform(2, 14) * x ** rng.uniform(1, 2) + rng.uniform(0, 6))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(count), "D")
    return pd.DataFrame({"x": x, "f": f, "z": rng.random(count), "site": rng.integers(20, size=count), "day": days})


def series(rng: np.random.Generator, correlation: float, count: int = 200) -> np.ndarray:
    """A stationary noise with an sd of one."""
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=count + 100))[100:]


def case(model: Any, y: Callable[..., Any], count: int = 200, **columns: Any) -> Callable[[np.random.Generator], Case]:
    """A maker of a table. `y` and each further column are functions of the generator and the table so far."""

    def make(rng: np.random.Generator) -> Case:
        table = rows(rng, count)
        for name, values in (columns | {"y": y}).items():
            table[name] = values(rng, table)
        return model, table

    return make


def net(family: Any = None, **options: Any) -> pn.PoRBNet:
    """A model for which the data choose nothing, so that it stays as wrong as it is."""
    return pn.PoRBNet(family=family or pn.Gaussian(), warp=False, **options)


def additive(terms: str) -> pn.Additive:
    return pn.Additive(f"y ~ {terms}", family=pn.Gaussian())


def steps(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return np.arange(len(table))


def plain(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return rng.normal(table.f, 0.3)


def by_site(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return plain(rng, table) + rng.normal(0, 0.2, 20)[table.site]


def shares(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return rng.beta(30 * expit(table.f), 30 * expit(-table.f))


def counts(rng: np.random.Generator, table: pd.DataFrame, mean: float, dispersion: float = 1e9) -> np.ndarray:
    return rng.negative_binomial(dispersion, dispersion / (dispersion + mean * np.exp(table.f)))


def kept(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    """False for three rows in ten, which become zeros."""
    return rng.random(len(table)) > 0.3


def costs(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return kept(rng, table) * rng.gamma(2, 50 * np.exp(table.f))


def scores(rng: np.random.Generator, table: pd.DataFrame) -> np.ndarray:
    return 1 + np.digitize(rng.logistic(table.f), [-2, -0.5, 0.5, 2])


# Each wrong model, with words that its cure must have.
WRONG = {
    "Shares with twice the variance": (
        case(net(pn.Binomial(trials=32)), lambda r, t: r.binomial(32, shares(r, t))),
        "BetaBinomial",
    ),
    "Counts with twice the variance": (
        case(net(pn.Poisson()), lambda r, t: r.poisson(r.gamma(6, np.exp(t.f)))),
        "NegativeBinomial",
    ),
    "Sites with 30% of the variance": (case(net(), by_site), "(1 | site)"),
    "Serial noise of 0.4": (case(net(), lambda r, t: t.x / 100 + series(r, 0.4), x=steps), "AR1"),
    "Serial noise of 0.8": (case(net(), lambda r, t: t.x / 100 + series(r, 0.8), x=steps), "AR1"),
    "Serial noise of 0.5 along unused dates": (
        case(net(), lambda r, t: t.f + 0.3 * series(r, 0.5)[t.day.argsort().argsort()]),
        "AR1(time='day')",
    ),
    "Log-normal, with a sigma of 0.5": (case(net(), lambda r, t: r.lognormal(t.f / 2, 0.5)), "LogNormal"),
    "Counts fitted as Gaussian": (
        case(net(), lambda r, t: r.negative_binomial(1, expit(-t.f - 1))),
        "NegativeBinomial",
    ),
    "Poisson counts with 30% extra zeros": (
        case(net(pn.Poisson()), lambda r, t: kept(r, t) * counts(r, t, 4)),
        "ZeroInflated(",
    ),
    "Overdispersed counts with 30% extra zeros": (
        case(net(pn.NegativeBinomial()), lambda r, t: kept(r, t) * counts(r, t, 12, 4)),
        "ZeroInflated(NegativeBinomial())",
    ),
    "Poisson on a negative binomial with a low mean": (
        case(net(pn.Poisson()), lambda r, t: counts(r, t, 1, 0.5)),
        "family=NegativeBinomial()",
    ),
    "Costs with zeros, fitted as Gaussian": (case(net(), costs), "Hurdle(Gamma())"),
    "Five scores, fitted as Gaussian": (case(net(), scores), "Ordinal()"),
    "Zeros whose share changes along x": (
        case(net(pn.Hurdle(pn.Gamma())), lambda r, t: (r.random(len(t)) > t.x) * r.gamma(2, np.exp(t.f))),
        "probability='~ s(x)'",
    ),
    "A noise that triples along x": (case(net(), lambda r, t: r.normal(t.f, 0.2 + 0.4 * t.x)), "sd='~ s(x)'"),
    "Student's t with 2 degrees": (case(net(), lambda r, t: t.f + 0.2 * r.standard_t(2, len(t))), "StudentT"),
    "Two smooths of nearly one input": (
        case(additive("s(x) + s(z)"), plain, z=lambda r, t: r.normal(t.x, 0.005)),
        "s(z)",
    ),
    "A line that should bend": (case(additive("x"), lambda r, t: r.normal(4 * (t.x - 0.5) ** 2, 0.3)), "s(x)"),
    "A coefficient that varies": (
        case(additive("s(x) + z"), lambda r, t: plain(r, t) + 2 * (t.z - 0.5) * np.cos(6 * t.x)),
        "z:s(x)",
    ),
    "One x a thousand ranges away": (
        case(net(), plain, x=lambda r, t: np.r_[1000, t.x[1:]], f=lambda r, t: np.sin(8 * t.x)),
        "Row 0",
    ),
    "Tenfold doses": (
        case(net(), lambda r, t: r.normal(t.x / (t.x + 10), 0.1), 42, x=lambda r, t: 10.0 ** (t.index % 6)),
        "s(log(x))",
    ),
    "A cycle of seven rows": (
        case(net(), lambda r, t: r.normal(t.x / 100 + np.sin(2 * np.pi * t.x / 7), 1.5), 1000, x=steps),
        "period=7",
    ),
    "A spike of five rows and four sds": (
        case(net(), lambda r, t: r.normal(4 * (abs(t.x - 603) < 3), 1), 2000, x=steps),
        "Near x = 60",
    ),
}
SOUND = {
    "Five terms that add up": case(
        additive("s(x) + s(z) + w + a + b"),
        lambda r, t: plain(r, t) + t.z**2 + t.w + (t.a == "p"),
        w=lambda r, t: r.normal(t.x, 0.3),
        a=lambda r, t: r.choice(list("pqr"), len(t)),
        b=lambda r, t: t.z + r.normal(0, 0.3, len(t)) > 0.5,
    ),
    "Gaussian, 30 rows": case(net(), plain, 30),
    "Gaussian, positive": case(net(), lambda r, t: 3 + plain(r, t)),
    "Gaussian, 20,000 rows and faint sites": case(
        net(), lambda r, t: plain(r, t) + r.normal(0, 0.03, 20)[t.site], 20_000
    ),
    "Varying noise": case(net(pn.Gaussian(varying=True)), lambda r, t: r.normal(t.f, 0.1 + 0.5 * t.x)),
    "Serial noise": case(
        net(pn.Gaussian(correlation=pn.AR1(time="x"))), lambda r, t: t.x / 100 + series(r, 0.8), x=steps
    ),
    "Student's t": case(net(pn.StudentT()), lambda r, t: t.f + 0.2 * r.standard_t(3, len(t))),
    "Censored log-normal": case(
        net(pn.LogNormal(censored="cut")),
        lambda r, t: t.v.clip(upper=1.5),
        v=lambda r, t: r.lognormal(t.f, 0.6),
        cut=lambda r, t: t.v > 1.5,
    ),
    "Gamma": case(net(pn.Gamma()), lambda r, t: r.gamma(2, np.exp(t.f))),
    "Beta": case(net(pn.Beta()), shares),
    "Binary": case(net(pn.Binomial()), lambda r, t: r.binomial(1, expit(t.f))),
    "Poisson": case(net(pn.Poisson()), lambda r, t: r.poisson(2 * np.exp(t.f))),
    "Negative binomial with a low mean": case(net(pn.NegativeBinomial()), lambda r, t: counts(r, t, 0.5, 0.7)),
    "Inflated": case(net(pn.ZeroInflated(pn.NegativeBinomial())), lambda r, t: kept(r, t) * counts(r, t, 4, 3)),
    "Hurdle": case(net(pn.Hurdle(pn.Gamma())), costs),
    "Tweedie": case(net(pn.Tweedie()), lambda r, t: r.gamma(r.poisson(2 * np.exp(t.f / 2)), np.exp(t.f / 2))),
    "Ordinal": case(net(pn.Ordinal()), scores),
    "Weibull": case(net(pn.Weibull()), lambda r, t: np.exp(t.f) * r.weibull(1.5, len(t))),
    "Two smooths and sites": case(additive("s(x) + s(z) + (1 | site)"), by_site, z=lambda r, t: r.normal(t.x, 0.2)),
}


def diagnose(make: Callable[[np.random.Generator], Case], seed: int, **options: Any) -> pn.Diagnosis:
    model, table = make(np.random.default_rng(seed))
    columns = () if isinstance(model, pn.Additive) else ("x", "y")
    options = {"cores": 1, "seed": seed, "progress": False} | (options or {"method": "laplace"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pn.ConvergenceWarning)
        warnings.simplefilter("ignore", pn.MisfitWarning)
        return model.fit(*columns, data=table, **options).diagnose()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds, started = range(parser.parse_args().seeds), time.perf_counter()
    for name, (make, cure) in WRONG.items():
        found = [diagnose(make, seed) for seed in seeds]
        first = sum(cure in "".join(each.misfits[:1]) for each in found)
        noted = sum(cure in "".join(each.notes) and not each.misfits for each in found)
        print(f"{name:42} the first misfit names the cure in {first} of {len(seeds)}, a note in {noted}", flush=True)
    for name, make in SOUND.items():
        alarms = [each for seed in seeds for each in diagnose(make, seed).misfits[:1]]
        print(f"{name:42} {len(alarms)} false alarms in {len(seeds)}", *alarms, sep="\n  ", flush=True)
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
