"""Time fits on one core. Compare figures within a run, and run nothing else meanwhile.

converge  the cost of a converged default fit, in fits of scikit-learn's GP to the same data
surface   converged fits of a smooth surface and of a rough one
additive  converged fits of three smooths, and of two smooths with group effects
series    a converged fit of a long daily series, for which the data choose a serial noise
samplers  effective draws a second of the slowest quantity, for each sampler and engine
rows      the cost of a fixed number of sweeps as the rows grow
large     a converged fit of 10,000 rows, on all cores
choosing  the share of a default fit's time that goes on choosing its noise and warps
varying   the cost of a converged fit with a noise that varies, in fits with a constant one
counts    how well the chains mix for each family, from rare events to large counts
zeros     the same for the families with zeros, of ratings and of times
"""

import argparse
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import curves
import numpy as np
import pandas as pd
from peers import StationaryGP
from threadpoolctl import threadpool_limits

import porbnet_stan as pn

MOTORCYCLE = pn.datasets.motorcycle().set_axis(["x", "y"], axis=1)


def timed(action: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> tuple[Any, float]:
    started = clock()
    return action(), clock() - started


def timed_fit(
    table: pd.DataFrame, model: pn.PoRBNet | None = None, clock: Callable[[], float] = time.perf_counter, **options: Any
) -> tuple[pn.Fit, float]:
    fit = partial((model or pn.PoRBNet()).fit, "x", "y", progress=False, **{"seed": 1, "cores": 1} | options)
    fit(data=table[:300], chains=1, warmup=1, draws=8)  # so that compiling and importing are not timed
    return timed(partial(fit, data=table), clock)


def gp_seconds(table: pd.DataFrame) -> float:
    peer = partial(StationaryGP, table.x.to_numpy(), table.y.to_numpy())
    return statistics.median(timed(peer)[1] for _ in range(7))


def converge() -> Iterator[dict[str, Any]]:
    for name, table in {"motorcycle": MOTORCYCLE, "chirp": curves.sample("chirp", 150)}.items():
        peer_seconds = gp_seconds(table)
        for seed in (1, 2, 3):
            fit, seconds = timed_fit(table, seed=seed)
            converged = fit.diagnose().converged
            yield {
                "data": name,
                "seed": seed,
                "seconds": seconds,
                "GP fits": seconds / peer_seconds,
                "converged": converged,
            }


def surface() -> Iterator[dict[str, Any]]:
    for name, count in {"hill": 200, "crater": 800}.items():
        table = curves.sample_surface(name, count)
        yield {"data": name} | against_truth(partial(pn.PoRBNet().fit, ["u", "v"], "y"), table)


def additive() -> Iterator[dict[str, Any]]:
    for formula, table in {
        "y ~ s(wave) + s(peak) + s(line)": curves.sample_sum(["wave", "peak", "line"], 500),
        "y ~ s(wave) + s(line) + (1 | group)": curves.sample_sum(["wave", "line"], 5000, groups=500),
    }.items():
        yield {"formula": formula} | against_truth(pn.Additive(formula).fit, table)


def series() -> Iterator[dict[str, Any]]:
    yield against_truth(pn.Additive('y ~ s(day) + s(day, period="year")').fit, curves.sample_series(10_000))


def against_truth(fit: Callable[..., pn.Fit], table: pd.DataFrame) -> dict[str, Any]:
    """The cost of a default fit, in seconds and in fits of the GP to 150 rows of the chirp, and its error."""
    fit, peer_seconds = (
        partial(fit, data=table, seed=1, cores=1, progress=False),
        gp_seconds(curves.sample("chirp", 150)),
    )
    fit(chains=1, warmup=1, draws=8)
    result, seconds = timed(fit)
    return {
        "rows": len(table),
        "seconds": seconds,
        "GP fits": seconds / peer_seconds,
        "converged": result.diagnose().converged,
        "RMSE / noise sd": (result.predict(table)["mean"] - table.f).pow(2).mean() ** 0.5 / (table.y - table.f).std(),
    }


def samplers() -> Iterator[dict[str, Any]]:
    model = pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=2.0), family=pn.Gaussian())
    for sampler in ("collapsed", "paper"):
        for engine in ("resident", "cmdstanpy"):
            fit, seconds = timed_fit(MOTORCYCLE, model, sampler=sampler, engine=engine, chains=2, warmup=200, draws=500)
            least = fit.diagnose().table["ess_bulk"].min()
            yield {
                "sampler": sampler,
                "engine": engine,
                "ms a sweep": seconds / 1.4,
                "least ESS": least,
                "ESS a second": least / seconds,
            }


def rows() -> Iterator[dict[str, Any]]:
    for count in (1000, 10_000, 100_000, 1_000_000, 10_000_000):
        _, seconds = timed_fit(curves.sample("chirp", count), chains=1, warmup=200, draws=200)
        yield {
            "rows": count,
            "seconds": seconds,
            "peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }


def large() -> Iterator[dict[str, Any]]:
    table = curves.sample("chirp", 10_000)
    fit, seconds = timed_fit(table, cores=None)
    error = np.sqrt(np.mean((fit.predict(table)["mean"] - table.f) ** 2))
    yield {
        "seconds": seconds,
        "converged": fit.diagnose().converged,
        "RMSE / noise sd": error / curves.CURVES["chirp"][1],
    }


def choosing() -> Iterator[dict[str, Any]]:
    """Both fits sample the same model for as long, but the second is told what the first has chosen."""
    for name, table in {"motorcycle": MOTORCYCLE, "chirp": curves.sample("chirp", 150)}.items():
        fit, seconds = timed_fit(table)
        _, told = timed_fit(table, fit.model)
        yield {"data": name, "seconds": seconds, "added by choosing": seconds / told - 1}


def varying() -> Iterator[dict[str, Any]]:
    for seed in (1, 2, 3):
        _, constant = timed_fit(MOTORCYCLE, pn.PoRBNet(family=pn.Gaussian()), seed=seed)
        fit, seconds = timed_fit(MOTORCYCLE, pn.PoRBNet(family=pn.Gaussian(varying=True)), seed=seed)
        yield {"seed": seed, "constant fits": seconds / constant, "converged": fit.diagnose().converged}


def counts() -> Iterator[dict[str, Any]]:
    rng, table = np.random.default_rng(1), curves.sample("wave", 300)
    odds = np.exp(table.f.to_numpy())
    shares = rng.beta(15 * odds / (1 + odds), 15 / (1 + odds))
    cases = {
        "Gaussian, for scale": (pn.Gaussian(), table.y),
        "Binomial, binary, even odds": (pn.Binomial(), rng.binomial(1, odds / (1 + odds))),
        "Binomial, binary, 3% events": (pn.Binomial(), rng.binomial(1, odds / (40 + odds))),
        "Binomial, 0.1% of 10,000": (pn.Binomial(trials=10_000), rng.binomial(10_000, odds / (1200 + odds))),
        "NegativeBinomial, Poisson counts": (pn.NegativeBinomial(), rng.poisson(4 * odds)),
        "NegativeBinomial, mean 5": (pn.NegativeBinomial(), rng.negative_binomial(3, 3 / (3 + 4 * odds))),
        "NegativeBinomial, mean 1,000": (pn.NegativeBinomial(), rng.negative_binomial(3, 3 / (3 + 800 * odds))),
        "Poisson, mean 5": (pn.Poisson(), rng.poisson(4 * odds)),
        "Poisson, mean 0.05": (pn.Poisson(), rng.poisson(0.04 * odds)),
        "LogNormal": (pn.LogNormal(), np.exp(table.y)),
        "Gamma, shape 2": (pn.Gamma(), rng.gamma(2, odds / 2)),
        "Beta, precision 15": (pn.Beta(), shares),
        "BetaBinomial, 50 trials": (pn.BetaBinomial(trials=50), rng.binomial(50, shares)),
    }
    return mixing(table, cases)


def zeros() -> Iterator[dict[str, Any]]:
    table = curves.sample("wave", 300)
    y = curves.awkward_responses(table.f.to_numpy())
    cases = {
        "Gaussian, for scale": (pn.Gaussian(), table.y),
        "ZeroInflated Poisson": (pn.ZeroInflated(pn.Poisson()), y["counts"]),
        "ZeroInflated NegativeBinomial": (pn.ZeroInflated(pn.NegativeBinomial()), y["clumps"]),
        "Hurdle Gamma": (pn.Hurdle(pn.Gamma()), y["costs"]),
        "Hurdle NegativeBinomial": (pn.Hurdle(pn.NegativeBinomial()), y["clumps"]),
        "Tweedie": (pn.Tweedie(), y["claims"]),
        "Ordinal, five categories": (pn.Ordinal(), y["ratings"]),
        "Gaussian, on the same ratings": (pn.Gaussian(), y["ratings"]),
        "Weibull, censored at 2": (pn.Weibull(censored="alive"), y["times"].clip(max=2)),
    }
    return mixing(table.assign(alive=y["times"] > 2), cases)


def mixing(table: pd.DataFrame, cases: dict[str, tuple[Any, Any]]) -> Iterator[dict[str, Any]]:
    """Each family's effective draws a second of processor time, for its own y. The first case is the Gaussian."""
    gaussian, options = None, {"clock": time.process_time, "chains": 2, "draws": 600}
    for name, (family, y) in cases.items():
        runs = [timed_fit(table.assign(y=y), pn.PoRBNet(family=family), seed=n, **options) for n in (1, 2, 3)]
        least = statistics.median(fit.diagnose().table["ess_bulk"].min() for fit, _ in runs)
        rate = least / statistics.median(seconds for _, seconds in runs)
        gaussian = gaussian or rate
        yield {"data": name, "least ESS of 1,200": least, "ESS a second": rate, "of the Gaussian's": rate / gaussian}


def run_chosen(description: str | None, *choices: Callable[[], Iterator[dict[str, Any]]], digits: int) -> None:
    """Run the benchmark that the command line names, on one thread, and print its table."""
    benchmarks = {benchmark.__name__: benchmark for benchmark in choices}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmark = benchmarks[parser.parse_args().benchmark]
    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    warnings.simplefilter("ignore", pn.MisfitWarning)
    with threadpool_limits(1):
        print(pd.DataFrame(benchmark()).round(digits).to_string(index=False))


def main() -> None:
    fits = converge, surface, additive, series, large
    run_chosen(__doc__, *fits, samplers, rows, choosing, varying, counts, zeros, digits=2)


if __name__ == "__main__":
    main()
