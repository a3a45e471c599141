"""Lay out a panel for each term of a formula."""

import math
from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from porbnet_stan.errors import naming
from porbnet_stan.results.axes import axes_or_new
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.panels import Painter, Panel, draw_noise
from porbnet_stan.results.selection import find_terms

_SIZE, _ROOM_FOR_LABELS = (4.3, 3.3), 0.8  # in inches, of a panel and of slanted labels beneath it


def plot_terms(predictors: Sequence[Ensemble], level: float, examples: int) -> Figure:
    """The levels of a smooth of one input share a panel. Those of a surface have one each."""
    panels: dict[tuple[Painter, str], list[int]] = {}
    for each in predictors:
        painter, surfaces = Painter(each, level, examples), _surfaces(each)
        for number, term in each.bound.mean.written.items():
            panels.setdefault((painter, surfaces.get(number, term.text)), []).append(number)
    if not panels:
        raise ValueError("The formula has no terms to draw. The summary shows its bias.")
    variation, (first, _) = predictors[0].bound.family.variation, next(iter(panels))
    noises = {own.position: own for each in (variation.along if variation else ()) for own in each.inputs}
    count = len(panels) + len(noises) * (first.ensemble.parameter is None)
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    figure = plt.figure(figsize=(_SIZE[0] * across, _SIZE[1] * down) if count > 1 else (7, 4.4), layout="constrained")
    every = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for axes, ((painter, _), numbers) in zip(every, panels.items(), strict=False):
        Panel(painter, numbers, axes).draw()
    for axes, own in zip(every[len(panels) :], noises.values(), strict=False):
        draw_noise(first, own, axes)
    turned = {
        place // across for place, axes in enumerate(every) if any(t.get_rotation() for t in axes.get_xticklabels())
    }
    figure.set_figheight(figure.get_figheight() + _ROOM_FOR_LABELS * len(turned))
    return figure


def plot_term(ensemble: Ensemble, text: str, axes: Axes | None, level: float) -> Axes:
    with naming(ensemble.subject):
        numbers = find_terms(ensemble.bound, text)
    first, *others = dict.fromkeys(ensemble.bound.mean.written[number].text for number in numbers)
    if others:
        raise ValueError(f"{text!r} is more than one term. Draw one at a time, such as {first!r}.")
    if len(numbers) > 1 and (label := _surfaces(ensemble).get(numbers[0])):
        raise ValueError(f"{text!r} has a map for each level. Draw one at a time, such as {label!r}.")
    axes = axes_or_new(axes)
    Panel(Painter(ensemble, level, 0), numbers, axes).draw()
    return axes


def _surfaces(ensemble: Ensemble) -> dict[int, str]:
    """The label of each smooth that has several inputs, by its number."""
    return {n: each.label for n, each in ensemble.bound.mean.smooths.items() if len(each.inputs) > 1}
