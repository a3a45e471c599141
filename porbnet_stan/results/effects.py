"""Which terms matter, which bend, and how much of y they explain. docs/results.md gives the methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from porbnet_stan.data.design import Points
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.results import regions
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.product import Product

COLUMNS = ["size", "lower", "upper", "p_flat", "p_straight"]
_MOST_DRAWS = 1000
_MOST_ROWS = 50_000  # among which a term's distinct ones are sought
_MOST_PLACES, _MOST_FOR_SURFACES = 2000, 600  # at which a term is evaluated
_OF_BENDS = 0.05  # their share of the probability outside a smooth's region
_MOST_EXPLAINED = 1000  # rows


class Effect(NamedTuple):
    """What the draws say of one term."""

    sizes: np.ndarray  # each draw's sd over the training rows
    p_flat: float
    p_straight: float


def weigh_terms(predictor: Ensemble) -> dict[str, Effect]:
    """The effect of each term of a predictor, by its text."""
    numbers: dict[str, list[int]] = {}
    for number, term in predictor.bound.mean.written.items():
        numbers.setdefault(term.text, []).append(number)
    fewer, x = predictor.thinned(_MOST_DRAWS), predictor.design.x.values
    x = x[np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]]
    with single_thread():
        return {text: _weigh(predictor, fewer, own, x) for text, own in numbers.items()}


def tabulate(effects: dict[str, Effect], level: float) -> pd.DataFrame:
    """The table of `Fit.effects`."""
    rows = [[*summarise_draws(sizes[:, None], level)[0, [0, 2, 3]], *chances] for sizes, *chances in effects.values()]
    return pd.DataFrame(rows, list(effects), COLUMNS, float)


def explain(fit: Ensemble) -> np.ndarray:
    """Draws of the variance of y's mean over the rows, as a share of that plus the mean of y's own variance."""
    points, fewer = fit.design.rows[fit.bound.some_rows(_MOST_EXPLAINED)], fit.thinned(_MOST_DRAWS)
    with np.errstate(all="ignore"):
        means, variances = np.broadcast_arrays(*fewer.independent(points).moments())
        sizes = points.known[fit.family.per] if fit.family.per else 1.0
        between = np.var(means / sizes, axis=1)
        within = np.mean(variances / sizes**2, axis=1)
        return np.where(np.isfinite(within), between / (between + within), np.nan)


def describe_share(shares: np.ndarray, level: float) -> pd.Series:
    """The result of `Fit.explained`."""
    return pd.Series(summarise_draws(shares[:, None], level)[0], SUMMARY_COLUMNS, name="variance explained")


def _weigh(whole: Ensemble, fewer: Ensemble, numbers: Sequence[int], x: np.ndarray) -> Effect:
    term, smooths = whole.bound.terms[numbers[0]], [s for n, s in whole.bound.mean.smooths.items() if n in numbers]
    most = _MOST_FOR_SURFACES if smooths and len(smooths[0].inputs) > 1 else _MOST_PLACES
    x, shares = _distinct_rows(x, sorted(term.needs), most)
    values, roots = fewer.values(Points(x), Quantity("link", tuple(numbers), alone=True)), np.sqrt(shares)
    values = (values - (values @ shares)[:, None]) * roots
    sizes = np.linalg.norm(values, axis=1)
    if isinstance(term, Product):
        return Effect(sizes, regions.outside_ellipsoid(whole.draws.terms[numbers[0]]["coefficients"]), np.nan)
    if not smooths:
        return Effect(sizes, regions.outside_ball(values, shrunken=True), np.nan)
    flat, straight = (_without(values, _simple_shapes(smooths, x, lines) * roots[:, None]) for lines in (False, True))
    whole_curve, bends = regions.outside_ball(flat), regions.outside_ball(straight)
    # A line that other terms leave uncertain would hide plain bends, so the region is the intersection of both balls.
    return Effect(sizes, float(np.fmin(whole_curve / (1 - _OF_BENDS), bends / _OF_BENDS).clip(max=1)), bends)


def _distinct_rows(x: np.ndarray, needs: list[int], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows that stand for all, as far as some columns go, and the share of all that each stands for."""
    _, first, counts = np.unique(x[:, needs], axis=0, return_index=True, return_counts=True)
    if len(first) > most:
        steps = np.searchsorted(counts.cumsum(), (np.arange(most) + 0.5) * len(x) / most)
        kept, counts = np.unique(steps, return_counts=True)
        first = first[kept]
    return x[first], counts / counts.sum()


def _simple_shapes(smooths: Sequence[FormulaSmooth], x: np.ndarray, lines: bool) -> np.ndarray:
    """Columns that span what a smooth's term can be if each level's profile is flat, or with `lines` straight."""
    columns = [np.ones(len(x))]
    for smooth in smooths:
        columns.append(factors := smooth.factors(x) * smooth.covers(x))
        for each in smooth.inputs if lines and not smooth.units.periodic else ():
            values = each._replace(warp=None).at(x)
            columns.append(factors * (values - values.mean()) / (np.ptp(values) or 1))
    return np.column_stack(columns)


def _without(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each draw less its projection on the columns."""
    basis = orth(columns, 1e-9)
    return values - values @ basis @ basis.T if basis.shape[1] < len(basis) else 0 * values
