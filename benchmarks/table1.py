"""Rebuild the five public rows of Table 1 of Coker et al. (2020), at the paper's fixed noise and with it learned.

The folder holds sin.csv, inc_gap.csv, inc.csv, stat_gap.csv and motorcycle.csv, each with the columns x, y and split
("train" or "test"). Scores and RMSEs are of the test rows, after y is divided by its largest distance from the
training mean. The whole table takes up to an hour on two cores.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scoring import Split

import porbnet_stan as pn
from porbnet_stan import baselines
from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.sheets import read_sheet
from porbnet_stan.data.labels import folded

# Each file has a name in the paper, a noise variance that the paper fixes, and the paper's scores.
PAPER = pd.DataFrame(
    {
        "sin": ["sin", 0.02, 0.77, 0.82, 0.73, 0.81, 0.79, 0.74],
        "inc_gap": ["inc", 0.02, -0.40, 0.00, -0.23, 0.18, -0.15, -0.28],
        "inc": ["inc2", 0.02, 0.66, 0.75, 0.54, 0.18, 0.68, 0.63],
        "stat_gap": ["const", 0.02, 0.28, 0.33, 0.41, 0.24, 0.01, -0.30],
        "motorcycle": ["motor.", 0.04, 0.18, 0.16, 0.17, 0.14, 0.16, 0.12],
    },
    ["row", "variance", "constant", "porbnet", "gp", "lgp", "bnn best", "bnn worst"],
).T
BNNS = ["bnn25", "bnn50", "bnn100"]
MODELS = ["constant", "porbnet", "gp", "lgp", *BNNS]


def specify(name: str, split: Split, family: pn.Gaussian, matched: bool, seed: int) -> Any:
    """Build the named model. A BNN's prior is always matched to the GP, as in the paper, and any other if `matched`."""
    low, span = split.train.x.min(), np.ptp(split.train.x)
    gp = baselines.GP(family=family, min_lengthscale=span / (10 * np.pi))  # The authors use this bound.
    if name == "gp":
        return gp
    if name in BNNS:
        model = baselines.BNN(n_units=int(name[3:]), lengthscale=span / 10, weight_sd=split.unit, family=family)
    elif not matched:
        intensity = pn.ConstantIntensity() if name == "constant" else pn.CoxIntensity()
        return (
            baselines.LGP(family=family)
            if name == "lgp"
            else pn.PoRBNet(intensity=intensity, family=family, warp=False)
        )
    elif name == "lgp":
        model = baselines.LGP(median_lengthscale=span / 10, amplitude=split.unit, family=family)
    else:
        model = authors_porbnet(name, low, span, split.unit, family)
    return baselines.match_prior(model, gp.fit("x", "y", data=split.train, draws=1, seed=seed), seed=seed)


def authors_porbnet(name: str, low: float, span: float, amplitude: float, family: pn.Gaussian) -> pn.PoRBNet:
    """Build a PoRB-Net as in the authors' experiments, where λ² is Gamma with a rate of one for x on [0, 1]."""
    intensity: Any = pn.CoxIntensity(
        min_lengthscale=span / 50, gp_mean=0.0, gp_sd=5**0.5, gp_lengthscale=span / 4, kernel="squared_exponential"
    )
    if name == "constant":
        intensity = pn.ConstantIntensity(squared_intensity=pn.priors.Gamma(shape=500, rate=span**2))
    region = low - span / 4, low + 5 * span / 4
    return pn.PoRBNet(intensity=intensity, family=family, amplitude=amplitude, s0=2**0.5, region=region)


def run(name: str, file: str, split: Split, noise: str, options: argparse.Namespace) -> dict[str, Any]:
    sd = split.unit * PAPER["variance"][file] ** 0.5 if noise == "fixed" else None
    model = specify(name, split, pn.Gaussian(sd=sd), options.matched, options.seed)
    settings: dict[str, Any] = {} if name == "gp" else {"progress": False}
    if name in BNNS:
        settings |= {"warmup": 300, "draws": 400}
    if options.draws and name != "gp":
        settings |= {"warmup": options.draws, "draws": options.draws}
    started = time.perf_counter()
    fit = model.fit("x", "y", data=split.train, seed=options.seed, **settings)
    seconds, diagnosis = time.perf_counter() - started, fit.diagnose()
    return {
        "noise": noise,
        "row": PAPER["row"][file],
        "model": name,
        "score": split.score(fit),
        "paper": PAPER[name][file] if name in PAPER and noise == "fixed" else np.nan,
        "rmse": np.sqrt(np.mean((fit.predict(split.test)["mean"] - split.test.y) ** 2)) / split.unit,
        "converged": diagnosis.converged,
        "worst r_hat": np.nan if diagnosis.table.empty else diagnosis.table["r_hat"].max(),
        "seconds": seconds,
    }


def beside_the_paper(results: pd.DataFrame) -> pd.DataFrame:
    """Tabulate our scores, each followed by the paper's in brackets."""
    ours = results.pivot(index="row", columns="model", values="score")
    if set(BNNS) <= set(ours):
        ours = ours.assign(**{"bnn best": ours[BNNS].max(axis=1), "bnn worst": ours[BNNS].min(axis=1)})
    paper = PAPER.set_index("row").filter(ours.index, axis=0)
    paper = paper[[name for name in paper if name in ours]]
    return ours.reindex_like(paper).map("{:.2f}".format) + paper.map(" ({:.2f})".format)


def read_split(path: Path, encoding: str | None, decimal: str | None) -> Split:
    sheet = read_sheet(path, ["x", "y", "split"], encoding)
    spelling = Spelling.of(sheet, decimal, None)
    table = pd.DataFrame({name: spelling.numbers(sheet.cells[name]) for name in ("x", "y")})
    table["split"] = sheet.cells["split"].map(folded)
    if len(bad := table.index[table.isna().any(axis=1) | ~table.split.isin(["train", "test"])]):
        raise ValueError(f'Line {bad[0]} needs an x, a y, and a split of "train" or "test".')
    if table.split.nunique() < 2:
        raise ValueError('There must be both "train" and "test" rows.')
    return Split.of(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", nargs="+", choices=list(PAPER.index), default=list(PAPER.index))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--noise", nargs="+", choices=["fixed", "learned"], default=["fixed", "learned"])
    parser.add_argument("--matched", action="store_true", help="match every prior to the GP, in place of the defaults")
    parser.add_argument("--draws", type=int, help="for each chain, and as many for warm-up, for a quick trial")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--encoding", help="needed only if the files are not in UTF-8, UTF-16 or Windows-1252")
    parser.add_argument("--decimal", choices=["point", "comma"], help="needed only if a file leaves it unclear")
    options = parser.parse_args()
    splits = {}
    for file in options.files:
        if not (path := options.folder / f"{file}.csv").is_file():
            parser.error(f"there is no {path}. To use only some of the files, name them with --files")
        try:
            splits[file] = read_split(path, options.encoding, options.decimal)
        except ValueError as error:
            parser.error(f"{path}: {error}")

    warnings.simplefilter("ignore", pn.ConvergenceWarning)
    rows = []
    for noise, file, name in itertools.product(options.noise, splits, options.models):
        rows.append(run(name, file, splits[file], noise, options))
        line = pd.DataFrame(rows[-1:]).to_string(index=False, header=len(rows) == 1, col_space=11, float_format="%.3f")
        print(line, flush=True)
    for noise, results in pd.DataFrame(rows).groupby("noise"):
        print(f"\nScores with the noise {noise}. The paper's, at its fixed noise, are in brackets.")
        print(beside_the_paper(results).to_string())


if __name__ == "__main__":
    main()
