"""Structure that is left in the residuals along an input, and its likeliest cause."""

from collections.abc import Hashable, Iterator
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from porbnet_stan.data.unused import Unused
from porbnet_stan.formula.parse import parse_smooth
from porbnet_stan.formula.syntax import SmoothTerm, Variable, quoted
from porbnet_stan.results.misfits.advice import add_term, written_period
from porbnet_stan.results.misfits.finding import CHANCE, FEWEST_ROWS, Misfit, Picture
from porbnet_stan.results.misfits.orders import Axis, axes_of, groupings_of, in_order
from porbnet_stan.results.misfits.residuals import LABEL, Residuals
from porbnet_stan.results.misfits.sequences import (
    Correlation,
    Cycle,
    correlation,
    strongest_cycle,
    usual_step,
    worst_run,
)
from porbnet_stan.results.misfits.unused_columns import caveat, tells_the_outcome

_LEAST_CORRELATION, _LEAST_RUN_MEAN, _LEAST_CYCLE_SHARE = 0.2, 0.6, 0.05
_HARMONICS = np.arange(1, 4)
_SAME_FREQUENCY = 0.3  # in cycles over the input's range
_FINEST = 1 / 2000  # the shortest lengthscale that is advised, as a share of the input's range
_WIGGLY = 10.0  # a lengthscale of so few steps between rows, which the range holds half as often again


def leftover_structure(residuals: Residuals, unused: Unused | None) -> Iterator[Misfit]:
    """What is left along each input, along unused dates, and along those within each of the model's groupings."""
    axes, groupings = list(axes_of(residuals)), list(groupings_of(residuals))
    dates = [Axis(each, in_order(each.values)) for each in (unused.dates(residuals.rows) if unused else ())]
    dates = [a for a in dates if not tells_the_outcome(residuals.y[a.order], np.unique(a.x, return_inverse=True)[1])]
    chance = CHANCE / max((len(axes) + len(dates)) * (1 + len(groupings)), 1)
    for axis in axes:
        found = [_along(residuals, axis, chance), *(_in_time(residuals, axis, chance, *each) for each in groupings)]
        yield from filter(None, found)
    for axis in dates:
        found = [_in_time(residuals, axis, chance), *(_in_time(residuals, axis, chance, *each) for each in groupings)]
        for each in filter(None, found):
            yield each._replace(text=f"{each.text} {caveat(~np.isnan(axis.column.values))}", of_unused=True)


def wiggle_notes(residuals: Residuals) -> Iterator[str]:
    """A note if a curve bends every few rows all along, as one does that has soaked up a serial noise."""
    for axis in axes_of(residuals) if "serial" in residuals.fit.family.remedies else ():
        if axis.smooth and axis.smooth.lengthscale and _distinct(axis.x):
            length = np.median(axis.smooth.lengthscale(np.quantile(axis.x, np.linspace(0.05, 0.95, 10))))
            step = np.ptp(np.quantile(axis.x, [0.25, 0.75])) / (len(axis.x) / 2)
            if (steps := length / step) < min(_WIGGLY, len(axis.x) / _WIGGLY / 1.5):
                yield (
                    f"The curve in {axis.name} bends within about {max(steps, 2):.0f} rows. If the rows are a series "
                    "in time, that may be serial noise, which the data can hardly tell from signal. For the trend "
                    f"beneath it, refit with {_serial_remedy(residuals, axis)}"
                )


def _along(residuals: Residuals, axis: Axis, chance: float) -> Misfit | None:
    """The cause of whatever structure there is along one of the model's own columns."""
    order, mean = axis.order, residuals.mean[axis.order]
    if len(order) < FEWEST_ROWS or not np.ptp(axis.x):
        return None
    linked, run = correlation(residuals.tamed, order[:-1], order[1:]), worst_run(mean, _LEAST_RUN_MEAN)
    has_run = abs(run.score) > -ndtri(chance / run.tried / 2)
    unwarped = axis.smooth and not axis.smooth.warp
    if unwarped and (has_run or _matters(linked, chance)) and (cause := _squeezed(residuals, axis)):
        ranks = residuals.against(np.arange(len(order)), f"rank of {axis.column.label}", rows=order)
        return Misfit(cause, ranks, 1.0, in_f=True)
    cycle = None if axis.smooth and axis.smooth.periodic else strongest_cycle(axis.x, residuals.tamed.mean(0)[order])
    if cycle and cycle.chance < chance and cycle.share >= _LEAST_CYCLE_SHARE:
        return _cycle(residuals, axis, cycle, linked)
    others = np.delete(order, run.rows) if has_run and run.rows.stop - run.rows.start < len(order) / 10 else order
    if _matters(linked, chance) and _matters(correlation(residuals.tamed, others[:-1], others[1:]), chance):
        return _neighbours(residuals, axis, linked)
    if not has_run:
        return None
    x, size = axis.x[run.rows], mean[run.rows].mean()
    text = (
        f"Near {axis.column.label} = {axis.column.describe(np.median(x))}, {len(x):,} neighbouring rows lie "
        f"{abs(size):.1f} noise sds {'above' if size > 0 else 'below'} f on average. "
    )
    lone = len(x) <= len(order) / 10
    text += _freer(residuals, axis, x, lone) + " If those rows are an event, give them a flag as a term." * lone
    shown = order[max(run.rows.start - 10 * len(x), 0) : run.rows.stop + 10 * len(x)]
    share = max(len(x) * size**2 / (mean @ mean), linked.size)
    return Misfit(text, _against(residuals, axis, shown), share, in_f=True)


def _squeezed(residuals: Residuals, axis: Axis) -> str | None:
    """Why most of the rows lie in a sliver of the range, if they do."""
    x, column, few = axis.x, axis.column, max(len(axis.x) // 50, 1)
    lowest, highest = x[few], x[-1 - few]
    ratio = np.ptp(x) / (highest - lowest + 1e-300)
    evenly = np.ptp(np.quantile(x, [0.25, 0.75])) > (highest - lowest) / 5
    if ratio > 5 and evenly:
        far = axis.order[0 if lowest - x[0] > x[-1] - highest else -1]
        return (
            f"Row {residuals.name(far)}, with {column.label} = {column.describe(column.values[far])}, lies so far out "
            f"that nearly all rows share {100 / ratio:.2g}% of the range, where f cannot follow them. Check that "
            "value, and drop the row if it is an error or a code for a missing one."
        )
    crowded = np.mean(x - x[0] <= 0.05 * np.ptp(x))
    if crowded < 0.4 or x[0] < 0 or column.clock or any(column.transforms):
        return None
    term = f"s({'log' if x[0] > 0 else 'log1p'}({axis.name}))"
    return (
        f"{crowded:.0%} of the rows lie in the lowest twentieth of the range of {axis.name}, and f does not follow "
        f"them. Fit its logarithm: the term {term} of pn.Additive keeps the answers in its own units."
        + " Choose those so that the least value above zero is about one."
        * bool(x[0] == 0)
    )


def _cycle(residuals: Residuals, axis: Axis, cycle: Cycle, linked: Correlation) -> Misfit:
    clock, name = axis.column.clock, axis.column.names[0]
    yearly = clock and clock.kind == "dates" and abs(cycle.period - 365.25) <= 2 * cycle.error
    written = '"year"' if yearly else written_period(cycle.period, cycle.error, in_days=bool(clock))
    if clock and clock.zone:  # what people do follows the clocks through summer time
        written = {'"1D"': '"day"', '"7D"': '"week"'}.get(written, written)
    variable = f"{axis.column.transforms[0]}({axis.name})" if any(axis.column.transforms) else axis.name
    share = f"makes up {cycle.share:.0%} of the residuals' variance."
    if beat := _beat(residuals, axis, cycle):
        quick, slow = beat
        text = (
            f"The cycle of {quick} changes with the place in that of {slow}, which {share} Add a column that cuts "
            "the longer cycle into a few seasons, and give the shorter one that column as by=."
        )
    else:
        cure = add_term(residuals.fit, f"s({variable}, period={written})", name)
        text = f"A cycle along {variable}, whose period is {written}, {share} {cure}"
    picture = residuals.against(axis.x / cycle.period % 1, "place in the cycle", rows=axis.order)
    return Misfit(text, picture, max(cycle.share, linked.size), in_f=True)


def _beat(residuals: Residuals, axis: Axis, cycle: Cycle) -> tuple[str, str] | None:
    """The model's two cycles along an axis, the shorter first, whose product has the frequency of a leftover one."""
    smooths = (each for each in residuals.fit.bound.mean.smooths.values() if each.units.periodic)
    periods = {s.text: float(s.units.scaling.unit[0]) for s in smooths if s.inputs[0].position == axis.position}
    for quick, slow in combinations(sorted(periods, key=periods.__getitem__), 2):
        sidebands = _HARMONICS[:, None] / periods[quick] + np.r_[_HARMONICS, -_HARMONICS] / periods[slow]
        if np.abs(sidebands - 1 / cycle.period).min() * np.ptp(axis.x) < _SAME_FREQUENCY:
            return quick, slow
    return None


def _neighbours(residuals: Residuals, axis: Axis, linked: Correlation) -> Misfit:
    """Correlation that lies all along an input. Rows that share their x cannot be one series."""
    text = f"Neighbouring residuals along {axis.name} have a correlation of {linked.size:.2f}. "
    causes, serial = [_freer(residuals, axis, np.quantile(axis.x, [0.49, 0.51]))], _distinct(axis.x)
    if serial and not residuals.fit.family.correlation:
        causes.append(f"If it is serial noise, refit with {_serial_remedy(residuals, axis)}")
    if serial and axis.smooth:  # which would have followed any slow change
        return Misfit(text + " ".join(causes[::-1]), _lags(residuals, axis.order[:-1], axis.order[1:]), linked.size)
    return Misfit(text + " ".join(causes), _against(residuals, axis, axis.order), linked.size, in_f=True)


def _in_time(
    residuals: Residuals,
    axis: Axis,
    chance: float,
    by: tuple[Hashable, ...] | None = None,
    codes: np.ndarray | None = None,
) -> Misfit | None:
    """Correlation along an axis that the model lacks: a column of dates, or an input within each group."""
    order, serial = axis.order, residuals.fit.family.correlation
    if serial and by is not None and axis.position is not None:
        if axis.column.names[0] != serial.time:
            return None
        order = np.sort(order)  # the timescale has taken out the neighbours' correlation, so the pairs are random
    order = order if codes is None else order[np.argsort(codes[order], kind="stable")]
    follows = np.full(len(order[1:]), True) if codes is None else np.diff(codes[order]) == 0
    first, second = order[:-1][follows], order[1:][follows]
    if len(first) < FEWEST_ROWS or not _matters(linked := correlation(residuals.tamed, first, second), chance):
        return None
    period = parse_smooth(axis.smooth.text).period if axis.smooth and axis.smooth.periodic else None
    term = str(SmoothTerm((Variable(axis.column.label),), period=period))
    term = term if by is None else f"({term} | {':'.join(quoted(str(each)) for each in by)})"
    within = "" if by is None else f" within each {':'.join(map(str, by))}"
    pairs = "Beside the serial noise, residuals" if serial and by else f"Neighbouring residuals along {axis.name}"
    text = f"{pairs}{within} have a correlation of {linked.size:.2f}. "
    text += add_term(residuals.fit, term, *axis.column.names)
    if np.all(axis.column.values[first] < axis.column.values[second]) and len(by or ()) < 2 and not serial:
        text += f" Or, for serial noise, refit with {_serial_remedy(residuals, axis, by and by[0])}"
    return Misfit(text, _lags(residuals, first, second), linked.size)


def _freer(residuals: Residuals, axis: Axis, stretch: np.ndarray, lone: bool = False) -> str:
    """How to let f follow detail that is as narrow as a stretch of the axis.

    The intensity changes too slowly for a `lone` spike however low the lengthscale's bound is, so that needs a warp.
    """
    if axis.smooth is None:
        cure = add_term(residuals.fit, f"s({axis.name})", *axis.column.names)
        return f"If f bends along {axis.name}, it needs a smooth. {cure}"
    if not (axis.smooth.lengthscale or axis.smooth.periodic):  # a surface's bound is not in the units of one input
        return (
            "If it is detail that f is too smooth to follow, give the surface's CoxIntensity a lower min_lengthscale."
        )
    column, place = axis.column, np.median(stretch)
    length = column.describe_length(max(np.ptp(stretch) / 4, usual_step(axis.x) / 2, _FINEST * np.ptp(axis.x)))
    option = f"intensity=CoxIntensity(min_lengthscale={length})"
    if lone and axis.smooth.lengthscale and not column.clock and not any(column.transforms):
        width = column.describe_length(max(np.ptp(stretch), usual_step(axis.x)))
        others = axis.smooth.warp.foci if axis.smooth.warp else ()
        foci = [*(f"({column.describe(c)}, {column.describe_length(w)})" for c, w in others)]
        foci.append(f"({column.describe(place)}, {width})")
        option = f"warp=[{', '.join(foci)}]" if others else f"warp={foci[0]}"
    cure = f"If it is detail that f is too smooth to follow, refit with {axis.smooth.option(option)}."
    return cure + ' In a cycle, only method="mcmc" can follow so narrow a feature.' * (lone and axis.smooth.periodic)


def _serial_remedy(residuals: Residuals, axis: Axis, by: Hashable = None) -> str:
    noise = f"correlation=AR1(time={axis.column.names[0]!r}{'' if by is None else f', by={by!r}'})"
    unnamed = not residuals.fit.design.convention.named and axis.position is not None
    table = f", and pass the input as the column {axis.column.label!r} of data=" * unnamed
    if remedy := residuals.fit.family.remedies.get("serial"):
        return f"{remedy.replace('correlation=...', noise)}{table}."
    return f"family=Gaussian({noise}), on a scale of y that suits it, since no other noise takes AR1{table}."


def _matters(linked: Correlation, chance: float) -> bool:
    return linked.size >= _LEAST_CORRELATION and linked.score > -ndtri(chance)


def _distinct(x: np.ndarray) -> bool:
    """Whether sorted values could be the times of one series, give or take some repeats."""
    return len(x) > 1 and bool(np.mean(np.diff(x) > 0) > 0.9)


def _lags(residuals: Residuals, first: np.ndarray, second: np.ndarray) -> Picture:
    return Picture(residuals.mean[first], residuals.mean[second], "that of the row before", LABEL).thinned()


def _against(residuals: Residuals, axis: Axis, rows: np.ndarray) -> Picture:
    """The residuals along the user's own column if the model has that as it is, and else along the axis."""
    column = axis.column
    if axis.smooth and axis.smooth.periodic:
        return residuals.against(column.values[rows], f"{column.label}, within its period", rows=rows)
    x = column.values if axis.position is None else residuals.x[:, axis.position]
    return residuals.against(x[rows], column.label, axis.position, rows)
