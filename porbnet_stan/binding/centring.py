"""Move each smooth's mean over the training rows into the terms that can stand in for it.

The samplers leave a smooth's level free, and the data then pin down only the sum of the levels. Centring changes no f.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.inputs import Coding
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.product import Product


class StandIn(NamedTuple):
    """The bias and the coefficients that add up to what a smooth's term is when its profile is one."""

    bias: float
    term: Product | FormulaSmooth | None = None
    coefficients: np.ndarray = np.empty(0)  # in units of their prior sds


def stand_in(terms: Sequence[Term], smooth: FormulaSmooth) -> StandIn | None:
    """What stands in for a smooth's level. Nothing does for that of ``z:s(x)`` if the model has no line in z."""
    if level := smooth.level:
        factor = next(term for term in terms if isinstance(term, Product) and term.needs == {level.position})
        # The coefficients are differences from the first level.
        signs = (np.arange(len(factor.labels)) + 1 == level.code) * 1.0 - (level.code == 0)
        return StandIn(float(level.code == 0), factor, signs * factor.y_unit / factor.sd)
    if not smooth.multiplier:
        return StandIn(1.0)
    (number, size), linear = smooth.multiplier, [each for each in terms if isinstance(each, Product)]
    lines: list[tuple[Product | FormulaSmooth, Coding, float]] = [
        (each, each.codings[0], each.sd) for each in linear if len(each.codings) == 1
    ]
    for each in (each for each in terms if isinstance(each, FormulaSmooth) and len(each.needs) == 1):
        lines += [(each, *slope) for slope in each.slopes]
    for term, coding, sd in (line for line in lines if line[1].input == number.input):
        return StandIn((coding.center - number.center) / size, term, np.array([term.y_unit / sd / size]))
    return None


def centre(
    terms: Sequence[Term], parts: Sequence[Values], means: Mapping[FormulaSmooth, float | np.ndarray]
) -> list[Values]:
    """Each term's draws once the smooths' profiles lose the given means. They may be one draw, or arrays of many."""
    own = {term: dict(part) for term, part in zip(terms, parts, strict=True)}
    bias = next(own[term] for term in terms if isinstance(term, Bias))
    for smooth, mean in means.items():
        if (other := stand_in(terms, smooth)) is None:
            own[smooth]["mean"] = 0 * mean
            continue
        own[smooth]["mean"], bias["bias"] = mean, bias["bias"] + other.bias * mean
        if other.term:
            shift = np.multiply.outer(mean, other.coefficients)
            own[other.term]["coefficients"] = own[other.term]["coefficients"] + shift
    return list(own.values())
