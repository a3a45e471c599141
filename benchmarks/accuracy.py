"""Score the default fit on held-out rows, beside scikit-learn's GP.

A score is the mean log predictive density of y, after y is divided by its largest distance from the
training mean, as in Table 1 of Coker et al. (2020). Higher is better. Each file has the columns x (or x1, x2
and perhaps x3), y, and split, which is "train" or "test".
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

# The noise variances that the paper fixes, on the scale of the score.
PAPERS_VARIANCE = {"sin": 0.02, "inc_gap": 0.02, "inc": 0.02, "stat_gap": 0.02, "motorcycle": 0.04}


def score(name: str, table: pd.DataFrame, noise: str, seed: int) -> dict[str, object]:
    train, test = (table[table.split == part] for part in ("train", "test"))
    inputs, unit = inputs_of(table), np.abs(train.y - train.y.mean()).max()
    sd = unit * np.sqrt(PAPERS_VARIANCE[name]) if noise == "paper" else None
    model = pn.PoRBNet(family=pn.Gaussian(sd=sd, varying=noise == "varying"))
    started = time.perf_counter()
    fit = model.fit(inputs, "y", data=train, seed=seed, progress=False)
    seconds = time.perf_counter() - started
    band = fit.predict(test, kind="observation")
    peer = StationaryGP(train[inputs].to_numpy(), train.y.to_numpy())
    return {
        "porbnet": fit.log_predictive_density(test, "y").mean() + np.log(unit),
        "gp": peer.log_predictive_density(test[inputs].to_numpy(), test.y.to_numpy()).mean() + np.log(unit),
        "coverage": test.y.between(band["lower"], band["upper"]).mean(),
        "converged": fit.diagnose().converged,
        "seconds": seconds,
    }


def inputs_of(table: pd.DataFrame) -> list[str]:
    return [name for name in ("x", "x1", "x2", "x3") if name in table]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of CSV files; default: generate the data")
    parser.add_argument("--noise", choices=("constant", "varying", "paper"), default="constant")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.folder:
        tables = {path.stem: pd.read_csv(path) for path in sorted(options.folder.rglob("*.csv"))}
        tables = {name: table for name, table in tables.items() if inputs_of(table) and {"y", "split"} <= set(table)}
    else:
        tables = {name: curves.sample(name, 150, 1000) for name in curves.CURVES}
    if options.noise == "paper":
        tables = {name: table for name, table in tables.items() if name in PAPERS_VARIANCE}
    if not tables:
        parser.error("there is no CSV file with the columns x, y and split that suits these options")

    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    scores = pd.DataFrame(
        {name: score(name, table, options.noise, options.seed) for name, table in tables.items()}
    ).T.infer_objects()
    print(scores.round(3).to_string())
    print(f"mean lead over the GP {(scores.porbnet - scores.gp).mean():+.3f}, coverage {scores.coverage.mean():.3f}")


if __name__ == "__main__":
    main()
