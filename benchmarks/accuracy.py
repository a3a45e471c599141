"""Score the default fit on held-out rows, beside scikit-learn's GP.

scoring.py describes the files and the score. Higher is better.
"""

import argparse
import time
import warnings
from pathlib import Path

import curves
import numpy as np
import pandas as pd
from peers import StationaryGP
from scoring import Split, inputs_of, is_scorable

import porbnet_stan as pn


def score(table: pd.DataFrame, noise: str, method: str, seed: int) -> dict[str, object]:
    split, inputs = Split.of(table), inputs_of(table)
    train, test = split
    model = pn.PoRBNet(family=None if noise == "chosen" else pn.Gaussian(varying=noise == "varying"))
    started = time.perf_counter()
    fit = model.fit(inputs, "y", data=train, method=method, seed=seed, progress=False)
    seconds = time.perf_counter() - started
    band = fit.predict(test, kind="observation")
    peer = StationaryGP(train[inputs].to_numpy(), train.y.to_numpy())
    return {
        "porbnet": split.score(fit),
        "gp": peer.log_predictive_density(test[inputs].to_numpy(), test.y.to_numpy()).mean() + np.log(split.unit),
        "coverage": test.y.between(band["lower"], band["upper"]).mean(),
        "converged": fit.diagnose().converged,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of CSV files; default: generate the data")
    parser.add_argument("--noise", choices=("chosen", "constant", "varying"), default="chosen")
    parser.add_argument("--method", choices=("mcmc", "laplace"), default="mcmc")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.folder:
        tables = {path.stem: pd.read_csv(path) for path in sorted(options.folder.rglob("*.csv"))}
        tables = {name: table for name, table in tables.items() if is_scorable(table)}
    else:
        tables = {name: curves.sample(name, 150, 1000) for name in curves.CURVES}
    if not tables:
        parser.error("there is no CSV file with the columns x, y and split")

    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    scores = pd.DataFrame(
        {name: score(table, options.noise, options.method, options.seed) for name, table in tables.items()}
    ).T.infer_objects()
    print(scores.round(3).to_string())
    print(f"mean lead over the GP {(scores.porbnet - scores.gp).mean():+.3f}, coverage {scores.coverage.mean():.3f}")


if __name__ == "__main__":
    main()
