"""Move a surface's main effects into the smooths of its single inputs, where the formula has those.

With E for the average over an input's training values, a surface s(x, z) is the sum of a constant, of E_z s and E_x s
less that constant, and of a rest whose average over either input is zero. This is its functional analysis of variance.
A unit is a product of one bump along each input, so each average is again a network. The whole of f does not change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.inputs import Input
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.bias import Bias
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.network_draws import networks_of

_BINS = 32  # of an input that has over twice as many values. Two places in each keep its mean and its variance

Axes = tuple[int, ...]  # the numbers of some of a surface's inputs


class Moves(NamedTuple):
    """What is added to some terms when they are shown one by one. With the change of the bias, it adds up to zero."""

    added: dict[int, list[tuple[Term, Arrays]]]  # by the number of the term
    bias: np.ndarray | float  # on the sampler's scale


def move_main_effects(predictor: LinearPredictor, draws: Sequence[Arrays], x: np.ndarray) -> Moves:
    """The moves for some draws of a predictor's terms, given the training rows."""
    added: dict[int, list[tuple[Term, Arrays]]] = defaultdict(list)
    bias: np.ndarray | float = 0.0
    for number, surface in predictor.smooths.items():
        if not (shares := _shares(number, predictor.smooths)) or not surface.covers(x).any():
            continue
        averages = Averages(surface, draws[number], x[surface.covers(x)])
        for (owner, axes), factor in shares.items():
            added[owner] += [averages.margin(axes, factor)] if factor else []
        if not (surface.level or surface.multiplier):  # whose constants are not the bias's
            added[number].append((Bias(0.0, predictor.scaling), {"bias": -averages.constant}))
            bias = bias + averages.constant
    return Moves(dict(added), bias)


def _shares(number: int, smooths: dict[int, FormulaSmooth]) -> Counter[tuple[int, Axes]]:
    """How often each smooth gains each margin of the numbered one. The smallest that has an effect's inputs gets it."""
    surface, shares = smooths[number], Counter[tuple[int, Axes]]()
    alike = {n: s for n, s in smooths.items() if (s.level, s.multiplier) == (surface.level, surface.multiplier)}
    lower = {n: _inputs(s) for n, s in alike.items() if _inputs(s) < _inputs(surface) and not s.units.periodic}
    for effect in _subsets(tuple(range(len(surface.inputs)))):
        owners = [n for n, inputs in lower.items() if inputs >= {surface.inputs[axis] for axis in effect}]
        for axes in _subsets(effect) if owners else ():
            sign = (-1) ** (len(effect) - len(axes))
            shares[min(owners, key=lambda n: len(lower[n])), axes] += sign
            shares[number, axes] -= sign
    return shares


def _inputs(smooth: FormulaSmooth) -> set[Input]:
    return {each._replace(warp=None) for each in smooth.inputs}


def _subsets(axes: Axes) -> Iterator[Axes]:
    return (some for size in range(1, len(axes) + 1) for some in combinations(axes, size))


class Averages:
    """A surface's averages over the values that its inputs have in some rows."""

    def __init__(self, surface: FormulaSmooth, draws: Arrays, x: np.ndarray) -> None:
        self._surface, self._draws = surface, draws
        along = zip(surface.units.scaled(surface.own(x)).T, draws["centers"].T, draws["inverse_widths"].T, strict=True)
        self._bumps = np.column_stack([_average_bumps(*each) for each in along])  # by unit and input
        owners = networks_of(draws).owners
        self._of_units = np.bincount(owners, draws["weights"] * self._bumps.prod(axis=1), len(draws["n_units"]))
        self._of_lines = draws["coefficients"] * surface.lines(x).mean(axis=0)
        self.constant: np.ndarray = self._of_units + self._of_lines.sum(axis=1) - draws["mean"]

    def margin(self, axes: Axes, factor: int) -> tuple[FormulaSmooth, Arrays]:
        """A multiple of the average over all but some inputs, less the constant, as a smooth with its draws."""
        surface, draws, kept = self._surface, self._draws, list(axes)
        inputs, scaling = tuple(surface.inputs[axis] for axis in axes), surface.units.scaling
        lines = [i for i, each in enumerate(surface.slopes) if each.coding.input in inputs]
        scaling = Scaling(np.take(scaling.origin, kept), scaling.unit[kept])
        units = replace(surface.units, scaling=scaling, region=surface.units.region[kept], untouched=None)
        return replace(surface, units=units, inputs=inputs, slopes=tuple(surface.slopes[i] for i in lines)), {
            "n_units": draws["n_units"],
            "centers": np.ascontiguousarray(draws["centers"][:, kept]),
            "inverse_widths": np.ascontiguousarray(draws["inverse_widths"][:, kept]),
            "weights": factor * draws["weights"] * np.delete(self._bumps, kept, axis=1).prod(axis=1),
            "coefficients": factor * draws["coefficients"][:, lines],
            "mean": factor * (self._of_units + self._of_lines[:, lines].sum(axis=1)),
        }


def _average_bumps(x: np.ndarray, centers: np.ndarray, inverse_widths: np.ndarray) -> np.ndarray:
    """The mean of exp(−s² (x − c)² / 2) over some values of x, for each unit."""
    places, counts = np.unique(x, return_counts=True)
    if len(places) > 2 * _BINS:
        bins = np.unique(((x - places[0]) / np.ptp(places) * _BINS).astype(int), return_inverse=True)[1]
        means = np.bincount(bins, x) / (counts := np.bincount(bins))
        sds = np.sqrt(np.bincount(bins, (x - means[bins]) ** 2) / counts)
        places, counts = np.concatenate([means - sds, means + sds]), np.tile(counts, 2)
    averages = np.empty(len(centers))
    for some in chunks(len(centers), len(places)):
        squares = ((places - centers[some, None]) * inverse_widths[some, None]) ** 2
        averages[some] = np.exp(-0.5 * squares.clip(max=100)) @ counts / counts.sum()
    return averages
