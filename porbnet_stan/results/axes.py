"""Put an input on a matplotlib axis, whether it holds numbers, dates or durations."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import StrMethodFormatter

from porbnet_stan.data.columns import Column
from porbnet_stan.data.dates import natural_unit
from porbnet_stan.data.design import Points
from porbnet_stan.data.warps import Warp

CURVE = "#1f6fb2"  # the colour of f
# The style of any text that holds a user's words. It is a property of the text, so it holds whenever that is drawn.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_SLANTED, _MOST_LABELS, _LONGEST_LABEL = 16, 50, 24
_CHARACTERS_PER_INCH = 11  # of an axis label


def axes_or_new(axes: Axes | None) -> Axes:
    """The user's option ``ax``, or else the axes of a new figure."""
    if axes is not None and not isinstance(axes, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(axes).__name__}.")
    return axes or plt.figure(figsize=(7, 4.4), layout="constrained").add_subplot()


def along(x: Column, values: np.ndarray) -> np.ndarray:
    """Convert values of one input to what is drawn: numbers, dates, or durations in a unit that reads well."""
    if x.clock is None:
        return values
    return values / _duration_unit(x)[1] if x.clock.origin is None else x.clock.array(values)


def label_axis(axis: Axis, x: Column, most_ticks: int = 9) -> None:
    """Label an axis with the input's name and any time unit or zone, and give dates their ticks."""
    label = x.label
    if x.clock and x.clock.origin is None:
        label += f" ({_duration_unit(x)[0]})"
    elif x.clock:
        zone = x.clock.times(0).tz or UTC  # with none, matplotlib would shift the dates to its global time zone
        axis.set_major_locator(locator := AutoDateLocator(zone, minticks=2, maxticks=most_ticks))
        axis.set_major_formatter(ConciseDateFormatter(locator, zone))
        label += f" ({x.clock.zone})" if x.clock.zone else ""
    axis.set_label_text(label, **AS_TYPED)


def grid_over(values: np.ndarray, count: int, warp: Warp | None) -> np.ndarray:
    """Even steps over the range of some values, and as many again that are even along any warp."""
    grid = np.linspace(values.min(), values.max(), count)
    if warp is None:
        return grid
    low, high = warp.transform.apply(grid[[0, -1]])
    return np.union1d(grid, warp.transform.undo(np.linspace(low, high, count))[1:-1])


def warp_axis(axes: Axes, x: Column, warp: Warp | None, most_ticks: int = 7) -> None:
    """Stretch the horizontal axis by so much of a warp as spreads the rows more evenly. Dates keep their even ticks."""
    if x.clock or not (warp := warp and warp.evening(x.values)):
        return
    apply, undo = warp.transform[:2]
    low, high = apply(np.array([x.values.min(), x.values.max()]))
    axes.set_xscale("function", functions=(apply, undo))
    axes.set_xlim(*undo(np.array([low, high]) + 0.04 * (high - low) * np.array([-1, 1])))
    # Each tick is the roundest number in its own stretch of the axis.
    stretches = undo(np.linspace(low, high, most_ticks)[:, None] + (high - low) / most_ticks * np.array([-0.3, 0.3]))
    ticks = [_roundest(*each) for each in stretches.tolist()]
    axes.set_xticks([each for each in ticks if axes.get_xlim()[0] <= each <= axes.get_xlim()[1]])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.10g}"))


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    steps = (
        unit * 10.0**power for power in range(math.ceil(math.log10(max(-low, high))), -300, -1) for unit in (5, 2, 1)
    )
    return next(tick for step in steps if (tick := math.ceil(low / step) * step) <= high)


def add_legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str], **style: Any) -> None:
    """Add a legend that shows each label as it is. matplotlib would leave out those that start with an underscore."""
    legend = axes.legend(handles, [" "] * len(labels), frameon=False, **style)
    legend.get_title().set(**AS_TYPED)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TYPED)


def label_categories(axes: Axes, labels: Sequence[str], name: str) -> None:
    """Label the places 0, 1, 2 and so on along the horizontal axis, unless they are too many."""
    labels = [each if len(each) <= _LONGEST_LABEL else f"{each[:12]}…{each[-11:]}" for each in labels]
    style: dict[str, Any] = {}
    if len(labels) > _MOST_SLANTED:
        style = {"rotation": 90, "size": "x-small" if len(labels) <= 32 else 5.5}
    elif sum(len(label) + 1 for label in labels) > 36:
        style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "size": "small"}
    shown = labels if len(labels) <= _MOST_LABELS else []
    axes.set_xticks(range(len(shown)), shown, **AS_TYPED, **style)
    axes.set_xlabel(name, **AS_TYPED)


def wrap_labels(axes: Axes) -> None:
    """Break the title and the axes' labels into lines that are no longer than their sides."""
    width, height = (each / axes.figure.dpi for each in axes.bbox.size)
    for text, side in ((axes.title, width), (axes.xaxis.label, width), (axes.yaxis.label, height)):
        if len(text.get_text()) > (room := max(int(_CHARACTERS_PER_INCH * side), 32)):
            text.set_text(textwrap.fill(text.get_text(), room))


def markers(rows: Points) -> Iterator[tuple[str, np.ndarray, str]]:
    """Each marker that some rows need, those rows, and their name. A censored row's points to where its value lies."""
    sides = rows.known.get("censored", np.zeros(len(rows)))
    for side, marker, word in ((0, ".", ""), (-1, "v", "at most"), (1, "^", "at least")):
        if (sides == side).any():
            yield marker, sides == side, word


def _duration_unit(x: Column) -> tuple[str, float]:
    return natural_unit(np.ptp(x.values))
