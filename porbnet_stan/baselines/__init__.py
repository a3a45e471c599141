"""The models that Coker et al. (2020) compare PoRB-Nets with. Each takes one input and constant Gaussian noise."""

from porbnet_stan.baselines.brbfn import BRBFN
from porbnet_stan.baselines.gp import GP
from porbnet_stan.baselines.gp_fit import GPFit
from porbnet_stan.baselines.layers import BNN, WilliamsRBFN
from porbnet_stan.baselines.lgp import LGP
from porbnet_stan.baselines.matching import match_prior

__all__ = ["BNN", "BRBFN", "GP", "LGP", "GPFit", "WilliamsRBFN", "match_prior"]


def __dir__() -> list[str]:
    return __all__
