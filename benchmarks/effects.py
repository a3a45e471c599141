"""How often `Fit.effects` and mgcv's summary find an idle, a straight and a bent term, on the same simulated tables."""

import argparse
import io
import subprocess
import warnings

import numpy as np
import pandas as pd

import porbnet_stan as pn

TERMS = {"idle": "s(a)", "straight": "s(b)", "bent": "s(c)"}
# mgcv has no test of straightness. Its manual gives this way to one: a line, and a smooth without its null space.
MGCV = """
suppressMessages(library(mgcv))
chances <- function(t) {
  flat <- summary(gam(y ~ s(a) + s(b) + s(c) + s(d), data = t, method = "REML"))$s.table[1:3, 4]
  bends <- y ~ a + b + c + s(a, m = c(2, 0)) + s(b, m = c(2, 0)) + s(c, m = c(2, 0)) + s(d)
  c(flat, summary(gam(bends, data = t, method = "REML"))$s.table[1:3, 4])
}
rows <- read.csv(file("stdin"))
write.csv(t(sapply(split(rows, rows$table), chances)), stdout(), row.names = FALSE)
"""


def simulate(seed: int, rows: int) -> pd.DataFrame:
    """In every other table, the idle input has a correlation of 0.8 with a fourth that matters much."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((rows, 4)), columns=list("abcd"))
    table["a"] += 1.33 * table.d * (seed % 2)
    f = 0.6 * table.b + 0.33 * np.sin(3 * np.pi * table.c) + np.sin(2 * np.pi * table.d)
    return table.assign(y=rng.normal(f, 1), table=seed)


def chances(table: pd.DataFrame, method: str) -> np.ndarray:
    model = pn.Additive("y ~ s(a) + s(b) + s(c) + s(d)", family=pn.Gaussian())
    effects = model.fit(table, method=method, seed=1, cores=1, progress=False).effects()
    return effects.loc[list(TERMS.values()), ["p_flat", "p_straight"]].to_numpy().T.ravel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--method", default="laplace")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = [simulate(seed, options.rows) for seed in range(options.tables)]
    text = subprocess.check_output(["Rscript", "-e", MGCV], input=pd.concat(tables).to_csv(index=False), text=True)
    found = {"effects": [chances(each, options.method) for each in tables], "mgcv": pd.read_csv(io.StringIO(text))}
    shares = {name: np.mean(np.array(each) < 0.05, axis=0) for name, each in found.items()}
    print(pd.DataFrame(shares, pd.MultiIndex.from_product([["p_flat", "p_straight"], list(TERMS)])).round(3))


if __name__ == "__main__":
    main()
