"""Code a formula's linear terms and its groups' slopes as columns that span those of R's ``model.matrix``.

A span is a set of margins. A margin is a set of variables, and stands for the products of its numbers with its factors'
contrasts. The bias is the empty margin, and a factor that keeps all its levels spans the margins with it and without.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import Coding
from porbnet_stan.formula.syntax import LinearTerm, Variable
from porbnet_stan.models.predictors import input_of

MOST_COEFFICIENTS = 500  # of all the linear terms

Margin = frozenset[Variable]


class Coded(NamedTuple):
    """A linear term's columns."""

    codings: tuple[Coding, ...]
    labels: tuple[str, ...]
    spread: float  # the product of its numbers' sds, to which default priors are scaled
    uncentred: bool = False  # whether one of its numbers counts from zero


def code_linear(terms: Sequence[LinearTerm], design: Design, lines: set[Margin]) -> dict[LinearTerm, Coded]:
    """The columns of a formula's linear terms, beside the bias and the margins that the smooths' `lines` span."""
    whole = _whole_factors(terms, design, lines, intercept=True)
    margins = {term: {frozenset(term.variables) - some for some in _subsets(whole[term])} for term in terms}
    span = lines.union([frozenset()], *margins.values())
    return {term: _code(term, design, whole[term], _centred(term, design, margins[term], span)) for term in terms}


def code_slopes(terms: Sequence[LinearTerm], design: Design, *, intercept: bool) -> list[Coded]:
    """The columns of a group term's slopes. As in lme4, no number is centred."""
    whole = _whole_factors(terms, design, set(), intercept=intercept)
    return [_code(term, design, whole[term], ()) for term in terms]


def check_coefficients(count: int, subject: str) -> None:
    if count > MOST_COEFFICIENTS:
        raise ValueError(
            f"{subject} {count:,} coefficients, and the limit is {MOST_COEFFICIENTS}. "
            "For a factor with many levels, write group effects, such as (1 | g) or (1 | a:b)."
        )


def _whole_factors(
    terms: Sequence[LinearTerm], design: Design, lines: set[Margin], *, intercept: bool
) -> dict[LinearTerm, set[Variable]]:
    """The factors of each term that keep their first level, by R's rule.

    The terms are taken from the lowest order up. A factor loses its first level if the rest of its term is part of an
    earlier one. So ``x + x:g`` has a slope and differences from it, and ``x:g`` alone has each level's slope. Without
    an intercept, the first factor of all keeps its level.
    """
    written = list(dict.fromkeys(variable for term in terms for variable in term.variables))
    earlier: list[Margin] = [frozenset()]
    whole: dict[LinearTerm, set[Variable]] = {}
    for term in sorted(terms, key=lambda term: len(term.variables)):
        whole[term] = set()
        for factor in (each for each in written if each in term.variables and _levels(each, design)):
            rest = frozenset(term.variables) - {factor}
            implied = rest in lines or any(rest <= each for each in earlier)
            # Where the rest is a term itself, R's extra column only repeats it.
            if not implied or (not intercept and rest not in earlier[1:]):
                whole[term].add(factor)
            intercept = True
        earlier.append(frozenset(term.variables))
    return whole


def _centred(term: LinearTerm, design: Design, margins: set[Margin], span: set[Margin]) -> list[Variable]:
    """The numbers that can be centred. Centring adds the margins without them, which the model must span already."""
    centred: list[Variable] = []
    for number in (each for each in term.variables if not _levels(each, design)):
        if all(margin - some in span for margin in margins for some in _subsets([*centred, number])):
            centred.append(number)
    return centred


def _code(term: LinearTerm, design: Design, whole: Collection[Variable], centred: Collection[Variable]) -> Coded:
    codings, names, spread, uncentred = [], [], 1.0, False
    for variable in term.variables:
        own = input_of(variable, design)
        if levels := _levels(variable, design):
            first = int(variable not in whole)
            codings.append(Coding(own, codes=tuple(range(first, len(levels)))))
            names.append([f"{variable.column}={level}" for level in levels[first:]])
        else:
            values = own.at(design.x.values)
            codings.append(Coding(own, float(values.mean()) if variable in centred else 0.0))
            names.append([f"{variable.transform}({variable.column})" if variable.transform else variable.column])
            # A number may be constant in one group's rows. Its sd in the whole table then gives the prior its unit.
            usual = design.like.sds[design.x.names[own.position]] if design.like and not own.transform else 1.0
            spread *= float(values.std()) if np.ptp(values) else usual
            uncentred |= variable not in centred
    check_coefficients(math.prod(map(len, names)), f"The term {term} makes")
    return Coded(tuple(codings), tuple(map(":".join, itertools.product(*names))), spread, uncentred)


def _levels(variable: Variable, design: Design) -> tuple[object, ...]:
    """A factor's levels. A number has none."""
    return design.predictors[input_of(variable, design).position].levels


def _subsets(variables: Collection[Variable]) -> Iterable[Margin]:
    return (frozenset(some) for size in range(len(variables) + 1) for some in itertools.combinations(variables, size))
