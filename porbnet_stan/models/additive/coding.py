"""Code a formula's linear terms and its groups' slopes as columns."""

import itertools
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.data.inputs import Coding
from porbnet_stan.formula.syntax import LinearTerm
from porbnet_stan.models.additive.rows import input_of

MOST_COEFFICIENTS = 500  # of all the linear terms


class Coded(NamedTuple):
    """A linear term's columns."""

    codings: tuple[Coding, ...]
    labels: tuple[str, ...]
    spread: float  # the product of its numbers' sds, to which default priors are scaled


def code(term: LinearTerm, design: FormulaDesign, present: Collection[object], *, centred: bool) -> Coded:
    """The term's columns, given the identities of the terms that are `present` beside it.

    As in R, a factor gets no column for its first level if the term is present without that factor, and else has one
    for every level. So ``x + x:g`` has a slope and differences from it, and ``x:g`` alone has each level's slope.
    """
    codings, names, spread = [], [], 1.0
    for variable in term.variables:
        own = input_of(variable, design)
        if levels := design.predictors[own.position].levels:
            first = int(frozenset(term.variables) - {variable} in present)
            codings.append(Coding(own, codes=tuple(range(first, len(levels)))))
            names.append([f"{variable.column}={level}" for level in levels[first:]])
        else:
            values = own.at(design.x.values)
            codings.append(Coding(own, float(values.mean()) if centred else 0.0))
            names.append([f"{variable.transform}({variable.column})" if variable.transform else variable.column])
            spread *= float(values.std()) if np.ptp(values) else 1.0
    check_coefficients(math.prod(map(len, names)), f"The term {term} makes")
    return Coded(tuple(codings), tuple(map(":".join, itertools.product(*names))), spread)


def check_coefficients(count: int, subject: str) -> None:
    if count > MOST_COEFFICIENTS:
        raise ValueError(
            f"{subject} {count:,} coefficients, and the limit is {MOST_COEFFICIENTS}. "
            "For a factor with many levels, write group effects, such as (1 | g) or (1 | a:b)."
        )
