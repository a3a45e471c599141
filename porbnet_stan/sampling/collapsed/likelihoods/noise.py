"""What the moves have in common of the families in which y is f plus a noise."""

from functools import cached_property

import numpy as np

from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood


class NoiseLikelihood(Likelihood):
    """The sd is either the constant ``noise_sd`` among a state's values, or a formula, which `weighted` allows for."""

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row has the user's weight, or else a weight of one."""
        return self.known.get("weights", np.ones(len(self.y)))

    def weighted(self, values: Values, settling: bool = False) -> np.ndarray:
        """Divide each row's weight by the square of any sd that a formula gives it, on the sampler's scale.

        While a chain is `settling`, all rows get their root mean square. A signal that the mean has not yet fitted
        would otherwise pass for a large noise, and stay unfitted.
        """
        if not self.parameters:
            return self.weights
        squares = (values["noise_sd"] / self.prior.family.y_unit) ** 2
        return np.minimum(self.weights / (np.mean(squares) if settling else squares), LEAST_NOISE**-2)
