"""Bayesian regression on curves whose smoothness changes from place to place.

The public interface is the names in ``__all__``, here and in `baselines`, `datasets`, `priors` and `sklearn`. All else
is internal, and may change.
"""

from importlib.metadata import version as _version

from porbnet_stan import baselines, datasets, priors
from porbnet_stan.errors import ConvergenceWarning, EdgeWarning, MisfitWarning, StanError
from porbnet_stan.families.beta import Beta
from porbnet_stan.families.beta_binomial import BetaBinomial
from porbnet_stan.families.binomial import Binomial
from porbnet_stan.families.correlation import AR1
from porbnet_stan.families.gamma import Gamma
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.families.hurdle import Hurdle
from porbnet_stan.families.log_normal import LogNormal
from porbnet_stan.families.negative_binomial import NegativeBinomial
from porbnet_stan.families.ordinal import Ordinal
from porbnet_stan.families.poisson import Poisson
from porbnet_stan.families.student_t import StudentT
from porbnet_stan.families.tweedie import Tweedie
from porbnet_stan.families.weibull import Weibull
from porbnet_stan.families.zero_inflated import ZeroInflated
from porbnet_stan.models.additive.model import Additive
from porbnet_stan.models.fixed import FixedRBFNet, RidgeRBFNet
from porbnet_stan.models.porbnet import PoRBNet
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.diagnosis import Diagnosis
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.fixed import FixedRBFFit
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.terms.formula import Formula
from porbnet_stan.terms.intensity import ConstantIntensity, CoxIntensity, FixedIntensity
from porbnet_stan.terms.smooth_prior import Smooth
from porbnet_stan.workflows.comparison import compare, plot_comparison
from porbnet_stan.workflows.cross_validation import cross_validate
from porbnet_stan.workflows.extension import extend
from porbnet_stan.workflows.groups import GroupFits, fit_groups
from porbnet_stan.workflows.loading import load

__version__ = _version("porbnet-stan")
__all__ = [
    "AR1",
    "Additive",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "ConstantIntensity",
    "ConvergenceWarning",
    "CoxIntensity",
    "Diagnosis",
    "EdgeWarning",
    "Fit",
    "FixedIntensity",
    "FixedRBFFit",
    "FixedRBFNet",
    "Formula",
    "Gamma",
    "Gaussian",
    "GroupFits",
    "Hurdle",
    "LogNormal",
    "MisfitWarning",
    "NegativeBinomial",
    "Ordinal",
    "PoRBNet",
    "PoRBNetFit",
    "Poisson",
    "PriorDraws",
    "RidgeRBFNet",
    "Smooth",
    "StanError",
    "StudentT",
    "Tweedie",
    "Weibull",
    "ZeroInflated",
    "baselines",
    "compare",
    "cross_validate",
    "datasets",
    "extend",
    "fit_groups",
    "load",
    "plot_comparison",
    "priors",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
