"""Effective draws a second of f and of the lengthscale, for the default PoRB-Net and the LGP, as the rows grow.

Each model runs one chain on one core, with as much warm-up as sampling, and the rates count both. A run is stopped at
the time cap. Lengths go from 50 draws up to 1,000, as far as the last run says will fit, and the longest that finished
is reported. Run nothing else meanwhile.
"""

import argparse
import multiprocessing
import time
import warnings
from typing import Any

import curves
import pandas as pd
import psutil

import porbnet_stan as pn

MODELS = {"PoRB-Net": pn.PoRBNet(family=pn.Gaussian(), warp=False), "LGP": pn.baselines.LGP()}
SHORTEST, LONGEST = 50, 1000


def run(name: str, rows: int, draws: int) -> dict[str, Any]:
    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    options = {"chains": 1, "cores": 1, "warmup": draws, "draws": draws, "seed": 1, "progress": False}
    table, started = curves.sample("chirp", rows), time.perf_counter()
    fit = MODELS[name].fit("x", "y", data=table, **options)
    seconds, ess = time.perf_counter() - started, fit.diagnose().table["ess_bulk"]
    rates = {
        f"{each} a second": ess[ess.index.str.startswith(f"{each}[")].median() / seconds
        for each in ("f", "lengthscale")
    }
    return {"draws": draws, "seconds": seconds} | rates


def longest_within(cap: float, name: str, rows: int) -> dict[str, Any]:
    best, draws = {"draws": 0, "seconds": cap}, SHORTEST
    others = set(psutil.Process().children(recursive=True))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(run, (name, 20, 8))  # so that compiling and importing are not timed
        while draws > 1.5 * best["draws"]:
            try:
                best = pool.apply_async(run, (name, rows, draws)).get(cap)
            except multiprocessing.TimeoutError:
                for process in set(psutil.Process().children(recursive=True)) - others:
                    if process.ppid() != psutil.Process().pid:  # Stan, which would outlive the worker
                        process.kill()
                break
            draws = min(LONGEST, int(0.9 * draws * cap / best["seconds"]))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cap", type=float, default=120, help="seconds for one run")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 300, 1000])
    options = parser.parse_args()
    results = [
        {"rows": rows, "model": name} | longest_within(options.cap, name, rows)
        for rows in options.rows
        for name in MODELS
    ]
    print(pd.DataFrame(results).round(2).to_string(index=False, na_rep="-"))
    print("Each rate is the median bulk ESS over 21 points. With no draws, even the shortest run passed the cap.")


if __name__ == "__main__":
    main()
