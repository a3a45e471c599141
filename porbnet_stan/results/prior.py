"""Draws from the prior of any model."""

import numpy as np
import pandas as pd

from porbnet_stan.data.containers import Source
from porbnet_stan.results.curves import Curves


class PriorDraws(Curves):
    """Independent draws from a model's prior, as one chain. A model's ``sample_prior`` method makes them."""

    _examples = 6

    def __repr__(self) -> str:
        counts = self.ensemble.counts().values()
        units = f", with mean K {sum(each.mean() for each in counts):.1f}" if counts else ""
        return f"<{self.ensemble.n_draws:,} draws from the prior of {type(self.model).__name__}{units}>"

    def variance(self, x: Source) -> pd.Series:
        """The variance of the draws of f at each x, on x's index. The bias is part of f."""
        return (self.predict(x)["sd"] ** 2).rename("variance")

    def covariance(self, x: Source) -> np.ndarray:
        """The covariance of the draws of f, of shape (points, points)."""
        return np.atleast_2d(np.cov(self.sample_function(x).values[0], rowvar=False, bias=True))
