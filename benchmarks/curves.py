"""Test curves on [0, 1], surfaces on the unit square, and noisy samples of them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

# Each curve, with the sd of its noise.
CURVES = {
    "line": (lambda x: 2 * x, 0.3),
    "flat": (lambda x: 0 * x, 1.0),
    "wave": (lambda x: np.sin(15 * x), 0.3),
    "chirp": (lambda x: np.sin(30 * x**2), 0.3),
    "peak": (lambda x: np.sin(4 * x) + 2 * np.exp(-(((x - 0.6) / 0.02) ** 2)), 0.2),
    "step": (lambda x: x + np.tanh((x - 0.4) / 0.01), 0.2),
    "decay": (lambda x: np.exp(-5 * x) * np.cos(12 * np.sqrt(x)), 0.03),
}
SURFACES = {
    "hill": (lambda u, v: u + 2 * np.exp(-12 * ((u - 0.4) ** 2 + (v - 0.6) ** 2)), 0.2),
    "crater": (lambda u, v: np.sin(5 * v) * u + np.exp(-(((np.hypot(u - 0.45, v - 0.5) - 0.25) / 0.07) ** 2)), 0.1),
}


def sample(name: str, rows: int, test_rows: int = 0) -> pd.DataFrame:
    """Columns ``x``, ``y``, the true ``f``, and ``split``, which is "train" or "test"."""
    curve, noise_sd = CURVES[name]
    rng = np.random.default_rng([rows, *name.encode()])
    x = rng.random(rows + test_rows)
    split = np.repeat(["train", "test"], [rows, test_rows])
    return pd.DataFrame({"x": x, "y": rng.normal(curve(x), noise_sd), "f": curve(x), "split": split})


def sample_surface(name: str, rows: int) -> pd.DataFrame:
    """Columns ``u``, ``v``, ``y`` and the true ``f``."""
    surface, noise_sd = SURFACES[name]
    rng = np.random.default_rng([rows, *name.encode()])
    u, v = rng.random((2, rows))
    return pd.DataFrame({"u": u, "v": v, "y": rng.normal(surface(u, v), noise_sd), "f": surface(u, v)})


def sample_sum(names: list[str], rows: int, groups: int = 0) -> pd.DataFrame:
    """An input for each curve under its name, any ``group``, ``y``, and the true ``f`` with the groups' effects."""
    rng = np.random.default_rng(rows)
    table = pd.DataFrame(rng.random((rows, len(names))), columns=names)
    f = sum(CURVES[name][0](table[name]) for name in names)
    if groups:
        table["group"] = rng.integers(groups, size=rows)
        f += rng.normal(0, 0.5, groups)[table["group"]]
    return table.assign(y=rng.normal(f, 0.3), f=f)


def sample_series(rows: int) -> pd.DataFrame:
    """Daily ``y`` around the true ``f``, which is a trend and a yearly season, with a serial noise."""
    days = np.arange(rows)
    noise = lfilter([0.2], [1, -0.7], np.random.default_rng(rows).normal(size=rows))
    f = CURVES["wave"][0](days / rows) + np.sin(2 * np.pi * days / 365.25)
    return pd.DataFrame({"day": pd.date_range("1990-01-01", periods=rows), "y": f + noise, "f": f})


def awkward_responses(f: np.ndarray) -> dict[str, np.ndarray]:
    """Counts and amounts with 30% extra zeros, claims with a power of 1.5, five ratings, and times, around some f."""
    rng, mean = np.random.default_rng(1), np.exp(f)
    kept = rng.random(len(f)) > 0.3
    return {
        "counts": kept * rng.poisson(4 * mean),
        "clumps": kept * rng.negative_binomial(3, 3 / (3 + 4 * mean)),
        "costs": kept * rng.gamma(2, mean / 2),
        "claims": rng.gamma(rng.poisson(2 * mean**0.5), mean**0.5 / 2),
        "ratings": 1 + np.digitize(rng.logistic(f), [-2, -0.5, 0.5, 2]),
        "times": mean * rng.weibull(1.5, len(f)),
    }
