"""Which function of x a prediction is of: some terms of f or a derivative, on the link's scale or the response's."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_choice, check_count
from porbnet_stan.data.columns import Column
from porbnet_stan.data.dates import days_in
from porbnet_stan.data.design import Design
from porbnet_stan.results.selection import choose_terms, is_part


class Quantity(NamedTuple):
    """A function of x of which there are draws."""

    scale: str = "response"
    terms: tuple[int, ...] | None = None  # their numbers, or None for all
    derivative: int = 0
    axis: int = 0  # the input along which it is taken
    step: float = 1.0  # the length of x that a derivative is per
    needs: frozenset[int] | None = None  # the columns of x on which it depends, or None for all
    alone: bool = False  # whether the terms were named one by one, and so lack the prior mean of the bias
    averaged: tuple[int, ...] = ()  # the columns of x whose training values it is averaged over
    of_parameters: Mapping[str, tuple[int, ...]] = {}  # the numbers of a parameter's terms, where not all count

    def parameter_terms(self, bound: BoundModel) -> dict[str, tuple[int, ...]]:
        """The numbers of the terms of each parameter's formula that enter, as they do where f alone is not enough."""
        if self.scale != "response" or bound.mean.link.sufficient:
            return {}
        return {option: tuple(range(len(each.terms))) for option, each in bound.parameters.items()} | {
            **self.of_parameters
        }


F = Quantity()  # f itself


def read_quantity(
    bound: BoundModel,
    scale: str,
    terms: str | Sequence[str],
    derivative: int,
    wrt: Hashable,
    time_unit: str | timedelta | None,
) -> Quantity:
    """The quantity that the options of `Curves.sample_function` describe, checked."""
    check_choice("scale", scale, ("response", "link"))
    numbers, alone = choose_terms(bound, terms), not is_part(terms)
    check_count("derivative", derivative, least=0)
    if derivative > 2:
        raise ValueError(f"derivative must be 0, 1 or 2, not {derivative}.")
    scale, axis, step = "link" if alone else scale, 0, 1.0
    others = {
        option: tuple(choose_terms(replace(bound, mean=bound.parameters[option]), terms))
        for option in Quantity(scale).parameter_terms(bound)
    }
    if derivative:
        axis = read_axis(bound.design, wrt, frozenset().union(*(bound.terms[number].needs for number in numbers)))
        step = time_step(bound.design.x.columns[axis], time_unit)
    elif wrt is not None or time_unit is not None:
        raise ValueError("wrt and time_unit describe a derivative, so they need derivative=1 or 2.")

    # Through a link, the slope depends on f itself. Otherwise it depends only on the terms that have the input.
    whole = not derivative or (scale == "response" and not bound.mean.link.is_identity)
    numbers = [n for n in numbers if whole or axis in bound.terms[n].needs]
    needs = frozenset().union(*(bound.terms[number].needs for number in numbers))
    needs = needs.union(*(bound.parameters[option].terms[n].needs for option, own in others.items() for n in own))
    return Quantity(scale, tuple(numbers), derivative, axis, step, needs, alone, of_parameters=others)


def time_step(x: Column, time_unit: str | timedelta | None) -> float:
    """The product, over the inputs that hold times, of the days in the unit."""
    if time_unit is None:
        return 1.0
    if not any(x.clocks):
        raise ValueError(f"time_unit is for an input of dates or durations, but {x} holds numbers.")
    return days_in(time_unit) ** sum(map(bool, x.clocks))


def read_axis(design: Design, wrt: Hashable, among: frozenset[int] = frozenset()) -> int:
    """The position of the input that `wrt` names. By default it is the only one, or the only one `among` some."""
    names = design.x.names[: len(design.numbers)]
    likely = [position for position in range(len(names)) if position in among or not among]
    likely = [position for position in likely if position < len(design.inputs.names)] or likely  # before any covariate
    if wrt is None and len(likely) == 1:
        return likely[0]
    if wrt in names:
        return names.index(wrt)
    if isinstance(wrt, int) and 0 <= wrt < len(names):
        return wrt
    raise ValueError(f"wrt must name the input to move along, one of {names} or its position, not {wrt!r}.")
