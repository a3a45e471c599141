"""What the moves have in common of the families in which y is f plus a noise."""

from functools import cached_property

import numpy as np

from porbnet_stan.binding.joint_prior import PartStart
from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood
from porbnet_stan.sampling.collapsed.likelihoods.residuals import Residuals
from porbnet_stan.sampling.collapsed.likelihoods.varying import NoiseDesign, move_variation, relative_variances
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.nuts import Statistics


class NoiseLikelihood(Likelihood):
    """The sd is either the constant ``noise_sd`` among a state's values, or a formula, which `weighted` allows for.

    A noise that varies multiplies the first by a function of h, whose coefficients are the latent ``variation``.
    """

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row has the user's weight, or else a weight of one."""
        return self.known.get("weights", np.ones(len(self.y)))

    @cached_property
    def design(self) -> NoiseDesign | None:
        """A noise that varies has this design for its h."""
        variation = self.prior.family.variation
        return NoiseDesign.of(variation, self.x, self.linked_rows) if variation else None

    def initial_latent(self, start: PartStart) -> Arrays:
        return {"variation": start.values["varying_sd"] * start.whitened} if self.prior.family.variation else {}

    def weighted(self, values: Values, settling: bool = False) -> np.ndarray:
        """Divide each row's weight by the square of any sd that a formula gives it, on the sampler's scale.

        While a chain is `settling`, all rows get their root mean square. A signal that the mean has not yet fitted
        would otherwise pass for a large noise, and stay unfitted.
        """
        if not self.parameters:
            return self.weights
        squares = (values["noise_sd"] / self.prior.family.y_unit) ** 2
        return np.minimum(self.weights / (np.mean(squares) if settling else squares), LEAST_NOISE**-2)

    def _relative_variance(self, state: CollapsedState, settling: bool = False) -> np.ndarray:
        """Find each row's variance over the square of a constant sd, from its weight and any formula or h."""
        spread = 1 / self.weighted(self.modelled(state), settling)
        if self.design is None:
            return spread
        return spread * relative_variances(self.design, self.design.axes @ state.latent["variation"])

    def _move_variation(
        self, design: NoiseDesign, state: CollapsedState, residuals: Residuals, rng: np.random.Generator
    ) -> tuple[CollapsedState, Statistics]:
        """Move h, given residuals that have been brought to unit weight."""
        scale, before = self.prior.family.hyperparameters["varying_sd"], state.values["varying_sd"]
        coefficients, sd, rate = move_variation(design, state.latent["variation"], scale, before, residuals, rng)
        moved = state._replace(values={**state.values, "varying_sd": sd}, latent={"variation": coefficients})
        return moved, {"noise_acceptance": rate}
