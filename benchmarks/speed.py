"""Time fits on one core. Compare figures within a run, and run nothing else meanwhile.

converge  the cost of a converged default fit, in fits of scikit-learn's GP to the same data
samplers  effective draws a second of the slowest quantity, for each sampler and engine
rows      the cost of a fixed number of sweeps as the rows grow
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
import pandas as pd
from peers import StationaryGP
from threadpoolctl import threadpool_limits

import porbnet_stan as pn

MOTORCYCLE = pn.datasets.motorcycle().set_axis(["x", "y"], axis=1)


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def timed_fit(table: pd.DataFrame, model: pn.PoRBNet | None = None, **options: Any) -> tuple[pn.Fit, float]:
    fit = partial((model or pn.PoRBNet()).fit, "x", "y", cores=1, progress=False, **{"seed": 1} | options)
    fit(data=table[:20], chains=1, warmup=1, draws=8)  # so that compiling and importing are not timed
    return timed(partial(fit, data=table))


def converge() -> Iterator[dict[str, Any]]:
    for name, table in {"motorcycle": MOTORCYCLE, "chirp": curves.sample("chirp", 150)}.items():
        peer = partial(StationaryGP, table.x.to_numpy(), table.y.to_numpy())
        peer_seconds = statistics.median(timed(peer)[1] for _ in range(7))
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


def samplers() -> Iterator[dict[str, Any]]:
    model = pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=2.0))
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
    for count in (1000, 10_000, 100_000, 1_000_000):
        _, seconds = timed_fit(curves.sample("chirp", count), chains=1, warmup=200, draws=200)
        yield {
            "rows": count,
            "seconds": seconds,
            "peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (converge, samplers, rows)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmark = benchmarks[parser.parse_args().benchmark]
    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    with threadpool_limits(1):
        print(pd.DataFrame(benchmark()).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
