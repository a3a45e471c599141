"""A y that scatters otherwise than its family says."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, ndtr, ndtri

from porbnet_stan.families.distribution import Distribution
from porbnet_stan.families.log_normal import LogNormalNoise
from porbnet_stan.families.student_t import StudentNoise
from porbnet_stan.results.misfits.advice import model_scatter
from porbnet_stan.results.misfits.finding import CHANCE, Misfit, Picture
from porbnet_stan.results.misfits.residuals import LABEL, Residuals
from porbnet_stan.results.misfits.sizes import regress_sizes, shapes_along

_LEAST_DISPERSION = 1.3  # a ratio of variances
_LEAST_GAIN, _LEAST_TOTAL_GAIN = 0.04, 8.0  # in nats, for each row and for all
_LEAST_UNEVENNESS = 1.5  # of the noise's greatest sd to its least
_LEAST_INFLATION = 1.15  # of the noise's variance, by outliers
_GROSS = 6.0  # sds of the noisiest third of the rows, which an uneven noise alone does not reach
_MOST_ROWS = 3000  # for the checks that fit something


def wrong_scatter(residuals: Residuals, explained: float) -> Misfit | None:
    """The first misfit of a list in which each could cause those after it.

    Another misfit has `explained` that share of the residuals' variance.
    """
    return _dispersion(residuals, explained) or _positive(residuals) or _unevenness(residuals) or _outliers(residuals)


def _dispersion(residuals: Residuals, explained: float) -> Misfit | None:
    """A χ² test of the residuals' sum of squares. For counts, the size is Pearson's dispersion."""
    family, squares = residuals.fit.family, np.median(np.mean(residuals.standard**2, axis=1))
    mean, variance = residuals.distribution.moments()
    ratio = np.median(np.mean((residuals.y - mean) ** 2 / variance, axis=1)) if family.discrete else squares
    if family.binary or not chdtrc(residuals.count, residuals.count * squares) < CHANCE:
        return None
    if not min(ratio, squares) * (1 - explained) >= _LEAST_DISPERSION:
        return None
    remedy, label = family.remedies.get("dispersion"), residuals.fit.design.response.label
    text = (
        f"The variance of {label} around f is {ratio:.1f} times what {type(family).__name__} "
        "allows here, so the intervals are too narrow, and f may bend to follow the noise. "
        + (f"Refit with {remedy}." if remedy else "Leave out the family's fixed scale or tight prior, to learn it.")
    )
    return Misfit(text, _quantiles(residuals), float(1 - 1 / ratio - explained))


def _positive(residuals: Residuals) -> Misfit | None:
    """Whether a log-normal noise around the same curve explains y better than the family, and than heavy tails."""
    family, rows = residuals.fit.family, slice(_MOST_ROWS)
    if "positive" not in family.remedies or residuals.fit.design.response.values.min() <= 0:
        return None
    y, known, drawn = residuals.y[rows], residuals.points[rows].known, residuals.distribution[:, rows]
    fitted = replace(drawn, **{name: each.mean(axis=0, keepdims=True) for name, each in vars(drawn).items()})
    center, spread = fitted.moments()[0], known.get("weights", np.ones(len(y))) ** -0.5
    logs = np.log(center.clip(np.quantile(y, 0.05)))

    def gain(errors: np.ndarray, noise: Callable[[float, np.ndarray], Distribution]) -> float:
        """The most that the log likelihood gains, over a shift and a scale."""
        sd = np.std(errors / spread)

        def loss(free: np.ndarray) -> float:
            return -family.log_likelihood(noise(free[0] * sd, sd * np.exp(free[1]) * spread), y, known).mean()

        return -minimize(loss, np.zeros(2), tol=1e-3).fun - family.log_likelihood(fitted, y, known).mean()

    found = gain(np.log(y) - logs, lambda shift, sd: LogNormalNoise(logs + shift, sd))
    if not found > max(_LEAST_GAIN, _LEAST_TOTAL_GAIN / len(y)):
        return None
    if found < gain(y - center, lambda shift, sd: StudentNoise(center + shift, sd, np.array(3.0))) - _LEAST_GAIN:
        return None
    text = (
        f"{residuals.fit.design.response.label} is positive, and its scatter is skewed or grows with its mean: "
        f"a log-normal noise gains {found:.2f} nats a row. Refit with {family.remedies['positive']}."
    )
    return Misfit(text, residuals.by_mean())


def _unevenness(residuals: Residuals) -> Misfit | None:
    """Breusch–Pagan tests on ranks, so that outliers do not sway them: along all the numbers, and by each factor."""
    fit, x = residuals.fit, residuals.x[: 2 * _MOST_ROWS]
    if not any(each.scatter for each in fit.family.parameters):
        return None
    numbers = () if fit.bound.family.variation else tuple(range(len(fit.design.numbers)))  # which a field follows
    factors = [(position,) for position, each in enumerate(fit.design.predictors) if each.role == "factor"]
    blocks, sizes = [each for each in (numbers, *factors) if each], np.abs(residuals.standard[:, : len(x)])
    shapes = {position: shapes_along(fit.design, x, position) for block in blocks for position in block}
    tests = {block: regress_sizes(sizes, {position: shapes[position] for position in block}) for block in blocks}
    tests = {b: t for b, t in tests.items() if t.chance * len(blocks) < CHANCE and t.ratio > _LEAST_UNEVENNESS}
    if not tests:
        return None
    joint = regress_sizes(sizes, {position: shapes[position] for block in tests for position in block})
    # f bends toward gross outliers, which makes the residuals around them large too.
    if np.abs(residuals.mean).max() > _GROSS * joint.largest / ndtri(0.75) and (outliers := _outliers(residuals)):
        return outliers
    positions, labels = [each.position for each in tests.values()], [each.label for each in fit.x.columns]
    where = (
        f"{'in some places along' if each in numbers else 'in some levels of'} {labels[each]}" for each in positions
    )
    text = (
        f"The residuals are about {joint.ratio:.1f} times as large {' and '.join(where)} as in others, so the "
        f"intervals are too wide here and too narrow there. {model_scatter(fit, positions)}"
    )
    shown = joint.position
    return Misfit(text, residuals.against(x[:, shown], labels[shown], shown, slice(len(x))))


def _outliers(residuals: Residuals) -> Misfit | None:
    """A residual that is too large for the family, among enough of them to inflate the noise."""
    sizes = np.abs(residuals.mean)
    inflation = np.mean(sizes**2) / np.mean(sizes.clip(max=3 * np.median(sizes) / ndtri(0.75)) ** 2)
    if not (2 * ndtr(-sizes.max()) * residuals.count < CHANCE and inflation >= _LEAST_INFLATION):
        return None
    family, largest = residuals.fit.family, "over 8" if sizes.max() > 8 else f"{sizes.max():.1f}"
    remedy, row = family.remedies.get("outliers"), residuals.name(int(sizes.argmax()))
    text = (
        f"Row {row} lies {largest} noise sds from f, which {type(family).__name__} would hardly "
        f"give, and outliers add {inflation - 1:.0%} to the residuals' variance. Check such rows"
        + (f", or refit with {remedy}." if remedy else ".")
    )
    return Misfit(text, _quantiles(residuals))


def _quantiles(residuals: Residuals) -> Picture:
    normal = ndtri((np.arange(residuals.count) + 0.5) / residuals.count)
    return Picture(normal, np.sort(residuals.mean), "normal quantile", LABEL, 2.0).thinned()
