"""Give another model's prior the variance and the upcrossings of a fitted GP (Coker et al., 2020, section 8)."""

import math
import warnings
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from porbnet_stan.baselines.gp_fit import GPFit
from porbnet_stan.data.checks import check_count, resolve_seed
from porbnet_stan.models.base import Generative
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.results.prior import PriorDraws

Matched = TypeVar("Matched", bound=Generative)

_BIAS_SHARE = 0.1  # a bias_sd that was left out is this share of the GP's amplitude
_MOST_ROUNDS = 12
_MOST_STEP = 2.0  # the factor by which a round may change the lengthscale
_CLEAR_STEP = 0.9  # a factor whose effect stands out from the simulation's noise
_LEAST_RESPONSE = 0.25  # the fall in log upcrossings per unit of log lengthscale; a GP's is one
_TOLERANCE = 0.01  # the relative error allowed on top of two standard errors of the simulation


class _Trial(NamedTuple, Generic[Matched]):
    agrees: bool
    model: Matched
    variance: float  # the variance of f − b, divided by its target
    upcrossings: float  # the mean number of upcrossings, divided by its target


def match_prior(model: Matched, gp: GPFit, *, draws: int = 4000, seed: int | None = None) -> Matched:
    """A copy of a model whose prior has the GP's variance and rate of upcrossings, on average over the range of x.

    Two options are multiplied until simulations agree with the GP to two standard errors and 1%: the amplitude or
    ``weight_sd``, and the lengthscale. For a `CoxIntensity`, the second is a shift of a normal ``gp_mean``, or else
    it is ``min_lengthscale``. A prior keeps its shape. A model that cannot cross often enough gets a warning, and
    the lengthscale at which a shorter one stops helping.

    Parameters
    ----------
    model : PoRBNet or a model of this module
        If left out, its ``bias_mean`` becomes the GP's, and its ``bias_sd`` a tenth of the GP's amplitude. Its other
        defaults are filled in from the GP's data.
    gp : GPFit
    draws : int
        From the prior, in each round.
    seed : int, optional
    """
    if not isinstance(gp, GPFit):
        raise TypeError(f"gp must be a fit of pn.baselines.GP(), not a {type(gp).__name__}.")
    if not isinstance(model, Generative):
        raise TypeError(f"model must be a PoRBNet or a model of pn.baselines, not {model!r}.")
    check_count("draws", draws, least=100)
    seed, design = resolve_seed(seed), gp.ensemble.design
    trial = _measure(_with_bias(model, gp).stated(design), gp, draws, seed)
    for _ in range(_MOST_ROUNDS):
        length = float(np.clip(trial.upcrossings, 1 / _MOST_STEP, _MOST_STEP))
        closer = trial.model.rescaled(length, trial.variance**-0.5)
        if trial.agrees:
            return closer
        following = _measure(closer, gp, draws, seed)
        # Few units can cross only so often. Past that, a shorter lengthscale would only turn them into spikes.
        if length < _CLEAR_STEP and following.upcrossings < trial.upcrossings * length**-_LEAST_RESPONSE:
            break
        trial = following
    warnings.warn(
        f"This prior has the GP's variance, but {trial.upcrossings:.0%} of its upcrossings. "
        "For more, allow more units or a shorter min_lengthscale.",
        stacklevel=2,
    )
    return trial.model.rescaled(1.0, trial.variance**-0.5)


def _with_bias(model: Matched, gp: GPFit) -> Matched:
    family, amplitude = model.plain_family, gp.model.amplitude
    if not family.link.is_identity or family.known_columns or family.formulas or model.options.get("linear"):
        raise ValueError(
            "A GP has no counts or other link, known_sd=, weights=, linear= or formula, so match the model "
            "without them."
        )
    model = model.with_options(bias_mean=or_default(model.options["bias_mean"], gp.model.bias_mean))
    if "bias_sd" not in model.options:
        return model
    if or_default(model.options["bias_sd"], 0) >= amplitude:
        raise ValueError(f"bias_sd must be below the GP's amplitude, {amplitude:.3g}, which is the whole sd to match.")
    return model.with_options(bias_sd=or_default(model.options["bias_sd"], _BIAS_SHARE * amplitude))


def _measure(model: Matched, gp: GPFit, draws: int, seed: int) -> _Trial[Matched]:
    target, x, bias_variance = (
        gp.ensemble.bound.in_days,
        gp.ensemble.design.inputs.values,
        model.options.get("bias_sd", 0) ** 2,
    )
    prior = model.simulate(gp.ensemble.design, draws, np.random.default_rng(seed))
    squares = np.mean(
        (prior.f(prior.design.at_inputs(np.linspace(x.min(), x.max(), 200))) - model.options["bias_mean"]) ** 2, axis=1
    )
    variances = (squares - bias_variance) / (target.amplitude**2 - bias_variance)
    counts = PriorDraws(prior).sample_upcrossings().values[0] * 2 * math.pi * target.lengthscale / np.ptp(x)
    agrees = all(abs(each.mean() - 1) < _TOLERANCE + 2 * each.std() / math.sqrt(draws) for each in (variances, counts))
    return _Trial(agrees, model, max(variances.mean(), 1e-4), counts.mean())
