"""The move of the negative binomial family."""

import numpy as np

from porbnet_stan.families.negative_binomial import NegativeBinomial
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import move_for
from porbnet_stan.sampling.collapsed.likelihoods.counts import CountLikelihood


@move_for(NegativeBinomial)
class NegativeBinomialLikelihood(CountLikelihood):
    def _size(self, values: Values) -> np.ndarray:
        return self.y + values["dispersion"]
