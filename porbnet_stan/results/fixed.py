"""The public methods of a fitted network with a fixed number of units."""

import pandas as pd

from porbnet_stan.results.fit import Fit
from porbnet_stan.results.fixed_posterior import FixedPosterior


class FixedRBFFit(Fit):
    """The result of `FixedRBFNet.fit` or `RidgeRBFNet.fit`.

    For the variational and Laplace methods, the mean and sd of `predict` are exact under the approximation.
    The intervals come from its draws.
    """

    ensemble: FixedPosterior

    @property
    def evidence_bound(self) -> float:
        """A lower bound on log p(y), given the lengthscales, with densities per unit of y. Variational fits only."""
        self._require("variational", "evidence_bound")
        return self.ensemble.evidence_bound

    @property
    def ranking(self) -> pd.DataFrame:
        """Each ``n_units`` that was tried, the best first, by ``evidence_bound``. Variational fits only.

        The bound covers one labelling of the units. ``log_relabellings`` is the most that the others could add:
        log K! if all units have the same width and prior, and zero if no two do. It is left out of the ranking,
        since the sum is a bound only when the relabelled Gaussians do not overlap.
        """
        self._require("variational", "ranking")
        table = pd.DataFrame(self.ensemble.ranking, columns=["n_units", "evidence_bound", "log_relabellings"])
        return table.set_index("n_units")

    @property
    def plug_in(self) -> "FixedRBFFit":
        """The network at the mode, with no averaging (the paper's figure 2c). Laplace fits only."""
        self._require("laplace", "plug_in")
        return FixedRBFFit(self.ensemble.plug_in())

    def _require(self, method: str, name: str) -> None:
        if (own := self.ensemble.run.method) != method:
            raise AttributeError(f'Only a fit with method="{method}" has {name}; this one is {own}.')
