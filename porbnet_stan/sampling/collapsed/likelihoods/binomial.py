"""The move of the binomial family."""

import numpy as np

from porbnet_stan.families.binomial import Binomial
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import move_for
from porbnet_stan.sampling.collapsed.likelihoods.counts import CountLikelihood


@move_for(Binomial)
class BinomialLikelihood(CountLikelihood):
    def _size(self, values: Values) -> np.ndarray:
        return self.known["trials"]
