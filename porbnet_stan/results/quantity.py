"""Which function of x a prediction is of: f or a derivative, on the scale of the link or of the response."""

from typing import Any, NamedTuple

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_choice, check_count
from porbnet_stan.data.columns import Column
from porbnet_stan.data.dates import days_in


class Quantity(NamedTuple):
    """A function of x of which there are draws."""

    scale: str = "response"
    terms: str = "all"
    derivative: int = 0
    axis: int = 0  # the input along which it is taken
    step: float = 1.0  # the length of x that a derivative is per
    covariates: bool = False  # whether it depends on the covariates' values


F = Quantity()  # f itself


def read_quantity(bound: BoundModel, scale: str, terms: str, derivative: int, wrt: Any, time_unit: Any) -> Quantity:
    """The quantity that the options of `Curves.sample_function` describe, checked."""
    check_choice("scale", scale, ("response", "link"))
    check_choice("terms", terms, ("all", "smooth"))
    check_count("derivative", derivative, least=0)
    if derivative > 2:
        raise ValueError(f"derivative must be 0, 1 or 2, not {derivative}.")
    if not derivative:
        if wrt is not None or time_unit is not None:
            raise ValueError("wrt and time_unit describe a derivative, so they need derivative=1 or 2.")
        return Quantity(scale, terms, covariates=terms == "all")

    axis = _read_axis(bound.design.x, wrt)
    step = time_step(bound.design.x.columns[axis], time_unit)
    # Through a link, the slope depends on f itself.
    linked = scale == "response" and not bound.family.specification._link.is_identity
    return Quantity(scale, terms, derivative, axis, step, linked and terms == "all")


def time_step(x: Column, time_unit: Any) -> float:
    """The product, over the inputs that hold times, of the days in the unit."""
    if time_unit is None:
        return 1.0
    if not any(x.clocks):
        raise ValueError(f"time_unit is for an input of dates or durations, but {x} holds numbers.")
    return days_in(time_unit) ** sum(map(bool, x.clocks))


def _read_axis(x: Column, wrt: Any) -> int:
    if wrt is None and len(x.names) == 1:
        return 0
    if wrt in x.names:
        return x.names.index(wrt)
    if isinstance(wrt, int) and 0 <= wrt < len(x.names):
        return wrt
    raise ValueError(f"wrt must name the input to differentiate along, one of {x.names} or its position, not {wrt!r}.")
