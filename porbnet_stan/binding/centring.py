"""Move each smooth's mean over the training rows into the bias, or into the coefficients of its factor.

The samplers leave a smooth's level free, and the data then pin down only the sum of the levels. Centring changes no f.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.product import Product


def centre(
    terms: Sequence[Term], parts: Sequence[Values], means: Mapping[FormulaSmooth, float | np.ndarray]
) -> list[Values]:
    """Each term's draws once the smooths have the given means. They may be one draw, or arrays of many."""
    own = {term: dict(part) for term, part in zip(terms, parts, strict=True)}
    bias = next(own[term] for term in terms if isinstance(term, Bias))
    for smooth, mean in means.items():
        own[smooth]["mean"], level = mean, smooth.level
        if level is None or level.code == 0:
            bias["bias"] = bias["bias"] + mean
        if level is not None:
            factor = next(term for term in terms if isinstance(term, Product) and term.needs == {level.position})
            # The coefficients are differences from the first level.
            signs = (np.arange(len(factor.labels)) + 1 == level.code) * 1.0 - (level.code == 0)
            shift = np.multiply.outer(mean * factor.y_unit / factor.sd, signs)
            own[factor]["coefficients"] = own[factor]["coefficients"] + shift
    return list(own.values())
