"""More zeros than a family of counts gives, or zeros that follow a column which their formula lacks."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, ndtri, softmax

from porbnet_stan.data.columns import Arrays
from porbnet_stan.families.base import Family
from porbnet_stan.families.beta_binomial import BetaBinomial
from porbnet_stan.families.negative_binomial import NegativeBinomial
from porbnet_stan.families.zeros import PROBABILITY, WithZeros
from porbnet_stan.results.misfits.advice import model_scatter
from porbnet_stan.results.misfits.finding import CHANCE, Misfit, Picture
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.results.misfits.sizes import shapes_along

RANK = 0.4  # the share of the residuals' variance that another misfit must explain to come first
_LEAST_GAIN = ndtri(CHANCE) ** 2 / 2  # in nats; a probability of zero lies on the boundary, so the test has one side
_LEAST_PROBABILITY, _FEWEST_ZEROS = 0.02, 5
_LEAST_GAIN_OF_SCATTER = 2.0  # for the advice to name an overdispersed family
_NO_SCATTER = 1e6  # a dispersion or a precision at which a family is the plain one
_LEAST_CHANGE = 0.15  # in the share of zeros, along a column
_MOST_ROWS = 3000
_OVERDISPERSED: dict[str | None, Family] = {"exposure": NegativeBinomial(), "trials": BetaBinomial(trials=2)}


class Inflation(NamedTuple):
    """Extra zeros that overdispersion does not account for."""

    probability: float
    overdispersed: bool  # whether the other counts scatter more than the plain family's too


def wrong_zeros(residuals: Residuals) -> Misfit | None:
    """The misfit of a family that could have extra zeros, or of one that has them."""
    if np.sum(residuals.y == 0) < _FEWEST_ZEROS:
        return None
    family = residuals.fit.family
    if "zeros" in family.remedies:
        return _excess(residuals)
    return _uneven(residuals) if PROBABILITY in family.parameters else None


def inflation(family: Family, f: np.ndarray, scatter: np.ndarray, y: np.ndarray, known: Arrays) -> Inflation | None:
    """A likelihood ratio test of extra zeros, under an overdispersed family with a first guess at its `scatter`.

    Both sides may shift and stretch f, and scale the scatter. So zeros that a low mean or a wide scatter gives pass.
    """
    f, scatter, y = f[:_MOST_ROWS], scatter[:_MOST_ROWS], y[:_MOST_ROWS]
    known, (parameter,) = {option: each[:_MOST_ROWS] for option, each in known.items()}, family.parameters

    def best(start: list[float], *, zeros: bool, overdispersed: bool = True) -> tuple[float, np.ndarray]:
        """The greatest log likelihood over the shift, the stretch, the log scale and the log odds, and its place."""

        def loss(free: np.ndarray) -> float:
            own = scatter * np.exp(free[2]) if overdispersed else _NO_SCATTER
            counts = family.distribution(f + free[0] + free[1] * (f - f.mean()), {parameter.name: own}, known)
            return -float((WithZeros(expit(free[3]), counts) if zeros else counts).log_density(y).mean())

        bounds = [(-5, 5), (-1, 1), (-8, 8), (-12, 5)]
        found = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-6, "ftol": 1e-7})
        return -found.fun * len(y), found.x

    inflated, at = best([0.3, 0, 0, -1], zeros=True)
    if expit(at[3]) < _LEAST_PROBABILITY or not inflated - best([0, 0, 0, 0], zeros=False)[0] > _LEAST_GAIN:
        return None
    return Inflation(expit(at[3]), inflated - best([*at], zeros=True, overdispersed=False)[0] > _LEAST_GAIN_OF_SCATTER)


def _excess(residuals: Residuals) -> Misfit | None:
    fit, y, points = residuals.fit, residuals.y, residuals.points
    family, expected = fit.family, residuals.distribution.cdf(0 * y).mean()
    if np.mean(y == 0) <= expected:
        return None
    own = [fit.for_parameter(each.option).at(points.x).mean(axis=0) for each in family.parameters]
    scatter = own[0] if own else np.full(len(y), 10.0)
    # An f that has followed the large counts would hide their scatter, so each row's own count is weighted out of it.
    f = np.sum(fit.f(points) * softmax(-residuals.distribution.log_density(y), axis=0), axis=0)
    if not (found := inflation(_OVERDISPERSED[family.per], f, scatter, y, points.known)):
        return None
    cure = family.remedies["zeros"]
    if found.overdispersed and (wider := family.remedies.get("dispersion")):
        cure = f"family=ZeroInflated({wider.removeprefix('family=')})"
    text = (
        f"{fit.design.response.label} has too many zeros: {np.mean(y == 0):.0%} of the rows, where the fit expects "
        f"{expected:.0%}. A wider scatter does not account for them, but an extra zero in {found.probability:.0%} of "
        f"the rows does. Refit with {cure}."
    )
    return Misfit(text, residuals.by_mean(), RANK)


def _uneven(residuals: Residuals) -> Misfit | None:
    """Score tests of the zeros' log odds, with cosines along each number and with the levels of each factor."""
    fit, rows = residuals.fit, slice(2 * _MOST_ROWS)
    x, chances = residuals.x[rows], residuals.distribution[:, rows].cdf(0 * residuals.y[rows])
    errors, variances = (residuals.y[rows] == 0) - chances, np.mean(chances * (1 - chances), axis=0)
    positions = [position for position, each in enumerate(fit.design.predictors) if each.role != "grouping"]
    found = {}
    for position in positions:
        shapes = shapes_along(fit.design, x, position)
        scores, information = errors @ shapes, shapes.T @ (variances[:, None] * shapes)
        slopes, _, rank, _ = np.linalg.lstsq(information, scores.T, rcond=1e-8)
        chance = chdtrc(rank, np.median(np.sum(scores.T * slopes, axis=0))) if rank else 1.0
        change = np.ptp(shapes @ np.linalg.lstsq(shapes, errors.mean(axis=0), rcond=1e-8)[0])
        if chance * len(positions) < CHANCE and change >= _LEAST_CHANGE:
            found[position] = chance
    if not found:
        return None
    labels, shown = [each.label for each in fit.x.columns], min(found, key=found.__getitem__)
    text = (
        f"The share of zeros changes with {' and '.join(labels[each] for each in found)} in a way that the fit does "
        f"not follow. {model_scatter(fit, found, PROBABILITY.option)}"
    )
    picture = Picture(x[:, shown], errors.mean(axis=0), labels[shown], "a zero, less its probability", position=shown)
    return Misfit(text, picture.thinned(), RANK)
