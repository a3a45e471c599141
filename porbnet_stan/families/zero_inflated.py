"""The family of counts with extra zeros."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from porbnet_stan.families.base import Family
from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.zeros import WithZeros, Wrapper
from porbnet_stan.parameters.settings import Setting
from porbnet_stan.terms.formula import Formula


@dataclass(frozen=True)
class ZeroInflated(Wrapper):
    """y is a zero with some probability, and otherwise a count from another family, which may be zero too.

    f is that family's. The scale of the response is the mean of y with its zeros, for each trial or unit of exposure.

    Parameters
    ----------
    counts : Poisson, NegativeBinomial, Binomial or BetaBinomial
        With its own options, such as ``exposure`` or a formula for its ``dispersion``.
    probability : float, prior or formula, optional
        That of an extra zero. A formula gives its log odds. A prior is truncated at 0 and 1, so that the default,
        ``priors.Normal(mean=0.5, sd=1)``, is nearly flat.
    """

    counts: Family
    _: KW_ONLY
    probability: Setting | Formula | str | None = None
    inner_option = "counts"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.counts.binary:
            raise ValueError("In a single trial an extra zero looks like any failure. Give trials=, or use Binomial().")

    def _with_zeros(self, probability: np.ndarray, inner: Distribution) -> Distribution:
        return WithZeros(probability, inner)
