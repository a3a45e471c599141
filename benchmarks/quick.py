"""Measure method="laplace" on one core. Run nothing else meanwhile.

mgcv    its time, error and coverage beside those of mgcv's gam and bam on the same rows, which needs Rscript
zeros   its processor time beside that of gam with ziP, tw and ocat
large   a million rows with four smooths, and 50,000 rows in 5,000 groups, each in a process of its own
limits  how far it lies from the sampler, on ordinary data and where the approximation is poor
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import curves
import numpy as np
import pandas as pd
from scipy.special import expit
from speed import MOTORCYCLE, run_chosen, timed

import porbnet_stan as pn

OPTIONS = {"seed": 1, "cores": 1, "progress": False}
FOUR = ["wave", "chirp", "peak", "line"]
PEERS = {"default gam": ("gam", False), "gam": ("gam", True), "bam": ("bam", True)}  # and whether the basis is large
FAMILIES = {"gaussian": pn.Gaussian(), "poisson": pn.Poisson(), "binomial": pn.Binomial()}
FAMILIES |= {"ziP()": pn.ZeroInflated(pn.Poisson()), "tw()": pn.Tweedie(), "ocat(R=5)": pn.Ordinal()}


class Case(NamedTuple):
    """A table with a true f, and the terms that fit it."""

    table: pd.DataFrame
    terms: list[str]
    family: str = "gaussian"

    @property
    def model(self) -> pn.Additive:
        return pn.Additive(f"y ~ {' + '.join(self.terms)}", family=FAMILIES[self.family])

    def formula_in_r(self, large: bool) -> str:
        """A `large` basis has 40 functions for a curve and 100 for a surface. mgcv's defaults are 10 and 30."""

        def term(text: str) -> str:
            size = (100 if "," in text else 40) if large else -1
            return 's(group, bs="re")' if "|" in text else f"{text[:-1]}, k={size})"

        return f"y ~ {' + '.join(map(term, self.terms))}"


def summed(names: list[str], rows: int, groups: int = 0, family: str = "gaussian") -> Case:
    table, rng = curves.sample_sum(names, rows, groups), np.random.default_rng(1)
    y = {"gaussian": table.y, "poisson": rng.poisson(np.exp(table.f)), "binomial": rng.binomial(1, expit(table.f))}
    return Case(table.assign(y=y[family]), [f"s({name})" for name in names] + ["(1 | group)"] * bool(groups), family)


def measure(case: Case, repeats: int) -> dict[str, Any]:
    """The processor time runs from the call to a fit with its draws and its checks for misfits."""
    fit = partial(case.model.fit, method="laplace", **OPTIONS)
    fit(case.table[:200])  # so that compiling and importing are not timed
    runs = [timed(partial(fit, case.table.drop(columns="f")), time.process_time) for _ in range(repeats)]
    band = runs[0][0].predict(rows := case.table[:2000], scale="link")
    return {
        "seconds": statistics.median(seconds for _, seconds in runs),
        "RMSE": np.sqrt(np.mean((band["mean"] - rows.f) ** 2)),
        "coverage": rows.f.between(band["lower"], band["upper"]).mean(),
        "converged": runs[0][0].diagnose().converged,
    }


def measure_in_r(case: Case, *names: str) -> dict[str, float]:
    """The figures of each of the named `PEERS`."""
    figures, one_thread = {}, os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        case.table.to_csv(path := Path(folder, "table.csv"), index=False)
        for name in names:
            function, large = PEERS[name]
            command = [
                "Rscript",
                Path(__file__).with_name("mgcv.R"),
                path,
                case.formula_in_r(large),
                case.family,
                function,
            ]
            printed = subprocess.run(command, env=one_thread, check=True, capture_output=True, text=True).stdout.split()
            figures |= {f"{name} {kind}": float(v) for kind, v in zip(("s", "RMSE", "coverage"), printed, strict=True)}
    return figures


def mgcv() -> Iterator[dict[str, Any]]:
    for name, case in {
        "A chirp": summed(["chirp"], 300),
        "Four smooths": summed(FOUR, 500),
        "Four smooths, more rows": summed(FOUR, 10_000),
        "Two smooths and 100 groups": summed(["wave", "line"], 1000, groups=100),
        "Two smooths of counts": summed(["wave", "peak"], 1000, family="poisson"),
        "Two smooths of a binary y": summed(["wave", "peak"], 1000, family="binomial"),
        "A crater": Case(curves.sample_surface("crater", 800), ["s(u, v)"]),
    }.items():
        yield {"data": name, "rows": len(case.table)} | measure(case, 3) | measure_in_r(case, *PEERS)


def zeros() -> Iterator[dict[str, Any]]:
    """mgcv's f has another origin or meaning in these families, so only the times are compared."""
    for names, rows in ((["wave"], 300), (["wave", "peak"], 1000)):
        case = summed(names, rows)
        responses = curves.awkward_responses(case.table.f.to_numpy())
        for family, y in {"ziP()": "counts", "tw()": "claims", "ocat(R=5)": "ratings"}.items():
            own = Case(case.table.assign(y=responses[y]), case.terms, family)
            figures = measure(own, 3) | measure_in_r(own, "default gam", "gam")
            yield {"family": family, "rows": rows} | {
                n: figures[n] for n in ("seconds", "converged", "default gam s", "gam s")
            }


def measure_alone(*arguments: Any) -> dict[str, Any]:
    return measure(summed(*arguments), 1) | {"peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def large() -> Iterator[dict[str, Any]]:
    for names, rows, groups in (
        (FOUR, 100_000, 0),
        (FOUR, 1_000_000, 0),
        (FOUR[::3], 5000, 500),
        (FOUR[::3], 50_000, 5000),
    ):
        with ProcessPoolExecutor(1) as pool:
            own = pool.submit(measure_alone, names, rows, groups).result()
        peer = {} if groups else measure_in_r(summed(names, rows), "bam")  # mgcv's cost is cubic in the groups
        yield {"smooths": len(names), "rows": rows, "groups": groups} | own | peer


def limits() -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(1)
    x, curve = rng.random(400), partial(pn.Additive, "y ~ s(x)")

    def binary_groups(size: int) -> tuple[pn.Additive, pd.DataFrame]:
        groups = np.arange(len(x)) // size
        y = rng.binomial(1, expit(x + rng.normal(0, 2, len(x))[groups]))
        return pn.Additive("y ~ x + (1 | g)", family=pn.Binomial()), pd.DataFrame({"x": x, "g": groups, "y": y})

    for name, (model, table) in {
        "The motorcycle data": (curve(family=pn.Gaussian()), MOTORCYCLE),
        "The same, with a formula for the sd": (curve(family=pn.Gaussian(sd="~ s(x)")), MOTORCYCLE),
        "A narrow peak": (curve(family=pn.Gaussian()), curves.sample("peak", 150)),
        "A steep step": (curve(family=pn.Gaussian()), curves.sample("step", 150)),
        "A binary y with 3% events": (
            curve(family=pn.Binomial()),
            pd.DataFrame({"x": x, "y": rng.binomial(1, 0.06 * x)}),
        ),
        "A binary y that x separates": (
            pn.Additive("y ~ x", family=pn.Binomial()),
            pd.DataFrame({"x": x, "y": x > 0.5}),
        ),
        "Groups of ten binary rows": binary_groups(10),
        "Groups of two binary rows": binary_groups(2),
    }.items():
        fits = {method: model.fit(table, method=method, **OPTIONS) for method in ("laplace", "mcmc")}
        quick, exact = (each.predict(table, scale="link") for each in fits.values())
        sds = [each.summary().filter(like="group_sd", axis=0)["mean"].mean() for each in fits.values()]
        yield {
            "data": name,
            "distance": np.sqrt(np.mean(((quick["mean"] - exact["mean"]) / exact["sd"]) ** 2)),
            "width": np.median(quick["sd"] / exact["sd"]),
            "group sd": sds[0] / sds[1],
            "has a note": any("mcmc" in note for note in fits["laplace"].diagnose().notes),
        }


def main() -> None:
    run_chosen(__doc__, mgcv, zeros, large, limits, digits=3)


if __name__ == "__main__":
    main()
