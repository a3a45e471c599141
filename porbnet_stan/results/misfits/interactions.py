"""Residuals that follow a product of two columns which no term has together."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import khatri_rao, orth
from scipy.special import chdtrc

from porbnet_stan.formula.parse import parse_smooth
from porbnet_stan.formula.syntax import LinearTerm, SmoothTerm, Variable, writable
from porbnet_stan.results.misfits.advice import add_term
from porbnet_stan.results.misfits.finding import CHANCE, Misfit
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.terms.formula_smooth import FormulaSmooth

_LEAST_SHARE = 0.08  # of the residuals' variance
_MOST_ROWS, _MOST_SIDES, _MOST_LEVELS = 3000, 12, 12
_ROWS_PER_COLUMN = 8  # the fewest for each column of a product
_HOPELESS = 0.05  # a p value of a whole product, above which its simpler forms are not tested
_ENOUGH = 0.75  # of what a product explains, for a simpler form of it to be advised


class Side(NamedTuple):
    """One side of a product: a number, a place in a cycle, or a factor."""

    variable: Variable
    position: int  # in the model's x
    shapes: np.ndarray  # orthonormal and centred columns. A number's first is its line
    smooth: SmoothTerm | None = None  # along it alone, if the model has one
    is_factor: bool = False

    @property
    def period(self) -> float | str | None:
        return self.smooth.period if self.smooth else None


class Product(NamedTuple):
    """What the product of two sides explains of the residuals."""

    chance: float
    share: float  # of their variance, beyond what chance would give
    fitted: np.ndarray


def missing_interaction(residuals: Residuals) -> Misfit | None:
    """The strongest interaction that the model lacks, if there is one."""
    z, sides = residuals.tamed[:, :_MOST_ROWS], list(_sides(residuals))[:_MOST_SIDES]
    pairs = [pair for pair in combinations(sides, 2) if not _is_modelled(residuals, *pair)]
    found = [(_test(z, first, second), first, second) for first, second in pairs]
    found = [each for each in found if each[0].chance * len(pairs) < CHANCE and each[0].share >= _LEAST_SHARE]
    if not found:
        return None
    product, first, second = max(found, key=lambda each: each[0].share)
    term = _simplest_term(z, first, second, _ENOUGH * product.share)
    names = [f"the cycle in {each.variable}" if each.period else str(each.variable) for each in (first, second)]
    text = (
        f"The effect of {names[0]} changes with {names[1]}: their interaction makes up {product.share:.0%} of the "
        f"residuals' variance. {add_term(residuals.fit, str(term), *term.columns)}"
    )
    picture = residuals.against(product.fitted, "the interaction's estimate", rows=slice(_MOST_ROWS))
    return Misfit(text, picture, product.share, in_f=True)


def _sides(residuals: Residuals) -> Iterator[Side]:
    """The mean's cycles, and then its numbers and factors."""
    f, design, x = residuals.fit.bound.mean, residuals.fit.design, residuals.x[:_MOST_ROWS]
    curves: dict[int, SmoothTerm] = {}
    for smooth in (each for each in f.smooths.values() if len(each.inputs) == 1 and not each.multiplier):
        (own,), name = smooth.inputs, design.x.names[smooth.inputs[0].position]
        if not writable(name):
            continue
        term = replace(parse_smooth(smooth.text), by=None)
        if not smooth.units.periodic:
            curves[own.position] = term
        elif not (smooth.level and smooth.level.code):
            angles = 2 * np.pi * smooth.units.scaled(smooth.own(x)) * [1, 2]
            shapes = _orthonormal(np.hstack([np.cos(angles), np.sin(angles)]))
            yield Side(term.inputs[0], own.position, shapes, term)
    for position in sorted(f.needs):
        predictor, name, values = design.predictors[position], design.x.names[position], x[:, position]
        if not (writable(name) and np.ptp(values)):
            continue
        if predictor.role == "factor" and len(predictor.levels) <= _MOST_LEVELS:
            shapes = _orthonormal(1.0 * (values[:, None] == np.unique(values)))
            yield Side(Variable(name), position, shapes, is_factor=True)
        elif predictor.role == "number":
            curve = curves.get(position)
            yield Side(curve.inputs[0] if curve else Variable(name), position, _polynomials(values), curve)


def _polynomials(values: np.ndarray) -> np.ndarray:
    """Up to a cubic in the ranks, so that no few rows sway it."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] / len(values) - 0.5
    return np.linalg.qr(np.vander(ranks, min(len(counts), 4), increasing=True))[0][:, 1:]


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return orth(columns - columns.mean(axis=0), 1e-6)


def _is_modelled(residuals: Residuals, first: Side, second: Side) -> bool:
    """Whether some term has both sides, or no term can. A cycle is a side apart from the number that it runs along."""
    if first.period and second.period:
        return True
    f, both = residuals.fit.bound.mean, {first.position, second.position}
    if not first.period:
        curves = (each for each in f.terms if not (isinstance(each, FormulaSmooth) and each.units.periodic))
        return any(both <= each.needs for each in curves)
    cycles = (each for each in f.smooths.values() if each.units.periodic and both == each.needs)
    return any(each.inputs[0].position == first.position and (each.level or each.multiplier) for each in cycles)


def _test(z: np.ndarray, first: Side, second: Side) -> Product:
    """The whole product, with the evidence of the clearest of its forms. In those, a number brings only its line."""
    whole = _explain(z, first.shapes, second.shapes)
    if whole.chance > _HOPELESS:
        return whole
    forms = [
        [each.shapes, *[each.shapes[:, :1]] * (not each.is_factor and not each.period)] for each in (first, second)
    ]
    chances = [_explain(z, one, other).chance for one in forms[0] for other in forms[1]]
    return whole._replace(chance=min(chances) * len(chances))


def _explain(z: np.ndarray, first: np.ndarray, second: np.ndarray) -> Product:
    """A score test of the products beyond the main effects, whose errors allow for an uneven noise."""
    count, main = len(first), orth(np.column_stack([np.ones(len(first)), first, second]), 1e-6)
    products = count**0.5 * khatri_rao(first.T, second.T).T  # each has a norm of about one
    basis, sizes, _ = np.linalg.svd(products - main @ (main.T @ products), full_matrices=False)
    basis, z = basis[:, sizes > 0.1], z - z @ main @ main.T
    if not 0 < (rank := basis.shape[1]) <= count / _ROWS_PER_COLUMN:
        return Product(1.0, 0.0, np.zeros(count))
    scores, covariance = z @ basis, (basis.T * np.mean(z**2, axis=0).clip(0.1)) @ basis
    statistic = np.median(np.sum(scores.T * np.linalg.solve(covariance, scores.T), axis=0))
    share = (np.median(np.sum(scores**2, axis=1)) - np.trace(covariance)) / count
    return Product(chdtrc(rank, statistic), float(share), basis @ scores.mean(axis=0))


def _simplest_term(z: np.ndarray, first: Side, second: Side, enough: float) -> LinearTerm | SmoothTerm:
    """The simplest term that explains enough. Only the first side can be a cycle, and only a number precedes one."""
    product, curves = LinearTerm((first.variable, second.variable)), [_curve(each) for each in (first, second)]
    if first.is_factor:
        return product
    if second.is_factor:
        straight = not first.smooth and _explain(z, first.shapes[:, :1], second.shapes).share >= enough
        return product if straight else replace(curves[0], by=second.variable.column)
    if first.period:
        return replace(curves[0], times=second.variable)
    if _explain(z, first.shapes[:, :1], second.shapes[:, :1]).share >= enough:
        return product
    varying = {
        replace(curves[0], times=second.variable): _explain(z, first.shapes, second.shapes[:, :1]).share,
        replace(curves[1], times=first.variable): _explain(z, first.shapes[:, :1], second.shapes).share,
    }
    best = max(varying, key=varying.__getitem__)
    return best if varying[best] >= enough else SmoothTerm(product.variables)


def _curve(side: Side) -> SmoothTerm:
    return side.smooth or SmoothTerm((side.variable,))
