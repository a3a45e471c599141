"""The least lengthscale of a trend under a serial noise.

The default is an eighth of a pilot's, and the pilot takes such a noise for fine detail of the curve. So low a floor
admits posterior modes in which narrow units explain bursts of the noise, and which the chains seldom enter or leave.
"""

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.dates import as_durations
from porbnet_stan.models.choosing.candidates import Choosable, Trial
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.terms.formula_smooth import FormulaSmooth

_BOUND_IN_SHORTEST = 1 / 4  # of the fitted local lengthscales, so that a sharp feature keeps its room
_LEAST_RISE = 1.5  # that is worth another fit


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


def with_floors(trial: Trial) -> Choosable:
    """The trial's model, with the floors that follow from its fitted trends wherever those are clearly higher."""
    model, dimension = trial.model, DIMENSIONS[1]
    for text, levels in open_trends(model, trial.bound).items():
        fitted = [trial.approximation.lengthscales(each) for each in levels]
        shares = [min(dimension.bound_in_pilots * each.typical, _BOUND_IN_SHORTEST * each.shortest) for each in fitted]
        share, smooth, prior = min(*shares, dimension.coarsest_bound), levels[0], model.smooth_prior(text)
        if prior and share > _LEAST_RISE * smooth.units.shortest_lengthscale:
            # Rounding keeps the last digits of a search out of the model, and so out of the chains' draws.
            floor = float(f"{share:.2g}") * float(smooth.units.scaling.unit[0])
            is_time = trial.bound.design.x.columns[smooth.inputs[0].position].clock
            intensity = prior.intensity.with_options(min_lengthscale=as_durations(floor) if is_time else floor)
            model = model.with_smooth(text, intensity=intensity)
    return model
