"""Noises that are worth a trial in place of a constant and independent one."""

from collections.abc import Iterable, Iterator

import numpy as np

from porbnet_stan.data.design import Design
from porbnet_stan.data.new_rows import observed_by
from porbnet_stan.families.correlation import AR1, changes_slowly
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.formula.syntax import writable
from porbnet_stan.models.choosing.candidates import Candidate, Trial
from porbnet_stan.results.misfits.advice import term_along
from porbnet_stan.results.misfits.finding import FEWEST_ROWS
from porbnet_stan.results.misfits.sequences import correlation
from porbnet_stan.results.misfits.sizes import regress_sizes, shapes_along

OVERRULED_BY = "family=pn.Gaussian()"
# In nats. A real cycle can pass for serial noise, which therefore needs more.
_UNEVEN_MARGIN, _SERIAL_MARGIN = 3.0, 7.0
_MARGIN_PER_ROW = 0.003  # in a long table, a lesser gain would be certain but of no use
_CHANCE = 0.03  # that the residuals' sizes along one column earn a trial when the noise is constant
_MOST_ROWS = 20_000  # whose sizes are tested
_FEWEST_IN_SERIES = 8  # rows, on average
_LEAST_SCORE = 2.0  # of the correlation between neighbours, in standard errors
_WIGGLY = 10.0  # a lengthscale of so few steps may be that of a serial noise which the curve has soaked up
_ON_THE_GRID = 0.05  # how far a step may be from a whole number of the usual one


def other_noises(plain: Trial) -> Iterator[Candidate]:
    """The varying and the serial noises for which the residuals under a plain one give some reason."""
    if len(plain.bound.design.rows) >= FEWEST_ROWS:
        for family in (*_uneven(plain, None), *(Gaussian(correlation=noise) for noise in _serial(plain))):
            yield _candidate(plain, family)


def both_features(plain: Trial, rivals: Iterable[Trial]) -> list[Candidate]:
    """Serial noises that vary, if the residuals under a noise with one of those features suggest the other.

    A rival that has lost counts too, since a plain curve can pass for both by bending most where the noise is large.
    """
    found: list[Gaussian] = []
    for rival in rivals:
        if noise := rival.model.family and rival.model.family.correlation:
            found += _uneven(rival, noise)
        else:
            found += [family for noise in _serial(rival) for family in _uneven(plain, noise)]
    return [_candidate(plain, family) for n, family in enumerate(found) if family not in found[:n]]


def _candidate(plain: Trial, family: Gaussian) -> Candidate:
    least = _MARGIN_PER_ROW * len(plain.bound.design.rows)
    uneven = ["varying=True"] * family.varying + [f"sd={each.formula!r}" for each in family.formulas.values()]
    serial = [f"correlation=pn.{family.correlation.written}"] if family.correlation else []
    margin = len(uneven) * max(_UNEVEN_MARGIN, least) + len(serial) * max(_SERIAL_MARGIN, least)
    kind = f"a {'serial ' * len(serial)}noise{' that varies' * len(uneven)}"
    name = f"{kind}, family=pn.Gaussian({', '.join(uneven + serial)})"
    return Candidate(plain.model.with_options(family=family), margin, name, OVERRULED_BY)


def _uneven(trial: Trial, serial: AR1 | None) -> Iterator[Gaussian]:
    """A noise that varies along the columns that the residuals' sizes follow, and that may be `serial` too."""
    design, f = trial.bound.design, trial.bound.mean
    rows = np.random.default_rng(0).permutation(len(design.rows))[:_MOST_ROWS]
    x, sizes = design.x.values[rows], np.abs(trial.approximation.residuals[None, rows])
    columns = [i for i, each in enumerate(design.predictors) if each.role != "grouping" and np.ptp(x[:, i])]
    if serial:  # in short series not even the time is slow, and an sd that follows it passes for the series' own slopes
        known = observed_by(design, Gaussian(correlation=serial)).known
        columns = [i for i in columns if changes_slowly(_shares(design, i), known)]
    found = [i for i in columns if regress_sizes(sizes, {i: shapes_along(design, x, i)}).chance < _CHANCE]
    # With no smooth, the field of varying=True lies along every number.
    of_field = {each.position for smooth in f.smooths.values() for each in smooth.inputs} or range(len(design.numbers))
    found = [i for i in found if i in of_field or writable(design.x.names[i])]
    if found and all(i in of_field for i in found):
        yield Gaussian(varying=True, correlation=serial)
    elif terms := [term_along(trial.bound, i) for i in found if writable(design.x.names[i])]:
        yield Gaussian(sd="~ " + " + ".join(terms), correlation=serial)


def _shares(design: Design, position: int) -> np.ndarray:
    """A column's values as shares of its range. Any two levels of a factor are at least a whole one apart."""
    values = design.x.values[:, position]
    return values if design.predictors[position].levels else values / np.ptp(values)


def _serial(trial: Trial) -> Iterator[AR1]:
    """A noise that is serial along each input that could be a time, if the residuals or the curve suggest one."""
    design, residuals = trial.bound.design, trial.approximation.residuals
    for position, column in enumerate(design.convention.possible_times(design)):
        for by, codes in _series(design):
            order = np.lexsort((column.values, codes))
            follows = np.diff(codes[order]) == 0
            steps = np.diff(column.values[order])[follows]
            if len(steps) < len(order) * (1 - 1 / _FEWEST_IN_SERIES) or not steps.all():
                continue
            if column.clock or _is_even(steps):
                tamed = (residuals - residuals.mean()).clip(-3, 3)[None]
                linked = correlation(tamed, order[:-1][follows], order[1:][follows])
                if linked.score > _LEAST_SCORE or _lengthscale(trial, position) < _WIGGLY * np.median(steps):
                    yield AR1(time=column.names[0], by=by)
            break


def _series(design: Design) -> Iterator[tuple[str | None, np.ndarray]]:
    """The ways to cut the rows into series, each as a column's name and its codes. The first makes one series."""
    yield None, np.zeros(len(design.rows))
    for role in ("grouping", "factor"):
        for position, each in enumerate(design.predictors):
            if each.role == role and len(each.columns) == 1:
                yield str(each.name), design.x.values[:, position]


def _is_even(steps: np.ndarray) -> bool:
    """Whether times lie on a grid, from which some may be missing."""
    counts = steps / np.quantile(steps, 0.25)
    return bool(np.mean((np.abs(counts - counts.round()) < _ON_THE_GRID * counts.round()) & (counts < 4.5)) > 0.9)


def _lengthscale(trial: Trial, position: int) -> float:
    """The shortest typical lengthscale of the curves along a column, in its units."""
    own = (each for each in trial.bound.mean.smooths.values() if [i.position for i in each.inputs] == [position])
    shares = (trial.approximation.lengthscales(each).typical for each in own if not each.units.periodic)
    return float(np.ptp(trial.bound.design.x.values[:, position]) * min(shares, default=np.inf))
