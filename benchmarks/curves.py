"""Test curves on [0, 1], and noisy samples of them."""

import numpy as np
import pandas as pd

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


def sample(name: str, rows: int, test_rows: int = 0) -> pd.DataFrame:
    """Columns ``x``, ``y``, the true ``f``, and ``split``, which is "train" or "test"."""
    curve, noise_sd = CURVES[name]
    rng = np.random.default_rng([rows, *name.encode()])
    x = rng.random(rows + test_rows)
    split = np.repeat(["train", "test"], [rows, test_rows])
    return pd.DataFrame({"x": x, "y": rng.normal(curve(x), noise_sd), "f": curve(x), "split": split})
