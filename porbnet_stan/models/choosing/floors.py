"""The least lengthscales that a Laplace fit calls for, where the pilot's are wrong.

The default is an eighth of a pilot's. The pilot takes a serial noise for fine detail of a trend. So low a floor admits
posterior modes in which narrow units explain bursts of the noise, and which the chains seldom enter or leave. The pilot
also misses a narrow feature, such as a holiday. A cycle has no warp to make room for that, so its floor must.
"""

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.dates import as_durations
from porbnet_stan.models.choosing.candidates import Choosable, Trial
from porbnet_stan.models.choosing.features import narrow_feature
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.terms.formula_smooth import FormulaSmooth

_BOUND_IN_SHORTEST = 1 / 4  # of the fitted local lengthscales, so that a sharp feature keeps its room
_BOUND_IN_WIDTHS = 1 / 2  # of a narrow feature
_FINEST = 1e-3  # floor of a cycle, as a share of its period, which keeps its units within their limit
_LEAST_CHANGE = 1.5  # of a floor, that is worth another fit
_CHANCE = 1e-3  # that a cycle without a narrow feature gets a lower floor, which no evidence then checks


def open_trends(model: Choosable, bound: BoundModel) -> dict[str, list[FormulaSmooth]]:
    """The smooths that lie along the time of a serial noise and whose lengths are left open, each with its levels."""
    noise, trends = bound.family.specification.correlation, dict[str, list[FormulaSmooth]]()
    for smooth in bound.mean.smooths.values() if noise else ():
        (first, *others), prior = smooth.inputs, model.smooth_prior(smooth.text)
        is_plain = not (others or first.transform or smooth.units.periodic)
        is_along = noise and bound.design.x.names[first.position] == noise.time
        if is_plain and is_along and prior and prior.intensity.leaves_lengths_open:
            trends.setdefault(smooth.text, []).append(smooth)
    return trends


def open_cycles(model: Choosable, bound: BoundModel) -> dict[str, list[FormulaSmooth]]:
    """The smooths on a circle whose lengths are left open, each with its levels."""
    cycles = dict[str, list[FormulaSmooth]]()
    for smooth in (each for each in bound.mean.smooths.values() if each.units.periodic and not each.multiplier):
        if (prior := model.smooth_prior(smooth.text)) and prior.leaves_warp_open:
            cycles.setdefault(smooth.text, []).append(smooth)
    return cycles


def with_floors(trial: Trial) -> tuple[Choosable, list[str]]:
    """The trial's model with any floors that differ clearly from its own, and a line on each that is lower."""
    model, dimension, x, lines = trial.model, DIMENSIONS[1], trial.bound.design.x, []
    for levels in open_trends(model, trial.bound).values():
        fitted = [trial.approximation.lengthscales(each) for each in levels]
        shares = [min(dimension.bound_in_pilots * each.typical, _BOUND_IN_SHORTEST * each.shortest) for each in fitted]
        if (share := min(*shares, dimension.coarsest_bound)) > _LEAST_CHANGE * levels[0].units.shortest_lengthscale:
            model = _with_floor(model, trial.bound, levels[0], share)
    for text, (first, *others) in open_cycles(model, trial.bound).items():
        places, column = first.units.scaled(first.own(x.values))[:, 0], x.columns[first.inputs[0].position]
        found = [*filter(None, (narrow_feature(trial, each, places, _CHANCE) for each in (first, *others)))]
        share = max(_BOUND_IN_WIDTHS * min((each.width for each in found), default=np.inf), _FINEST)
        if share * _LEAST_CHANGE < first.units.shortest_lengthscale:
            model = _with_floor(model, trial.bound, first, share)
            lines.append(
                f"The data chose a lower min_lengthscale for {text}, for a narrow feature near "
                f"{column.describe(column.values[max(found).row])}. To overrule it: {first.option('warp=False')}."
            )
    return model, lines


def _with_floor(model: Choosable, bound: BoundModel, smooth: FormulaSmooth, share: float) -> Choosable:
    """The model in which a smooth's least lengthscale is a share of its range or period."""
    # Rounding keeps the last digits of a search out of the model, and so out of the chains' draws.
    floor, prior = float(f"{share:.2g}") * float(smooth.units.scaling.unit[0]), model.smooth_prior(smooth.text)
    assert prior is not None
    is_time = bound.design.x.columns[smooth.inputs[0].position].clock
    intensity = prior.intensity.with_options(min_lengthscale=as_durations(floor) if is_time else floor)
    return model.with_smooth(smooth.text, intensity=intensity)
