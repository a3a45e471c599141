"""Score the default fit on held-out rows, beside scikit-learn's GP.

A score is the mean log predictive density of y, after y is divided by its largest distance from the
training mean, as in Table 1 of Coker et al. (2020). Higher is better.
"""

import argparse
import time
import warnings
from pathlib import Path

import curves
import numpy as np
import pandas as pd
from peers import StationaryGP

import porbnet_stan as pn


def score(table: pd.DataFrame, seed: int) -> dict[str, object]:
    train, test = (table[table.split == part] for part in ("train", "test"))
    log_unit = np.log(np.abs(train.y - train.y.mean()).max())
    started = time.perf_counter()
    fit = pn.PoRBNet().fit("x", "y", data=train, seed=seed, progress=False)
    seconds = time.perf_counter() - started
    band = fit.predict(test, kind="observation")
    peer = StationaryGP(train.x.to_numpy(), train.y.to_numpy())
    return {
        "porbnet": fit.log_predictive_density(test, "y").mean() + log_unit,
        "gp": peer.log_predictive_density(test.x.to_numpy(), test.y.to_numpy()).mean() + log_unit,
        "coverage": test.y.between(band["lower"], band["upper"]).mean(),
        "converged": fit.diagnose().converged,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of CSV files with x, y and split; default: generate")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.folder:
        tables = {path.stem: pd.read_csv(path) for path in sorted(options.folder.rglob("*.csv"))}
        tables = {name: table for name, table in tables.items() if {"x", "y", "split"} <= set(table)}
        if not tables:
            parser.error(f"no CSV file under {options.folder} has the columns x, y and split")
    else:
        tables = {name: curves.sample(name, 150, 1000) for name in curves.CURVES}

    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    scores = pd.DataFrame({name: score(table, options.seed) for name, table in tables.items()}).T.infer_objects()
    print(scores.round(3).to_string())
    print(f"mean lead over the GP {(scores.porbnet - scores.gp).mean():+.3f}, coverage {scores.coverage.mean():.3f}")


if __name__ == "__main__":
    main()
