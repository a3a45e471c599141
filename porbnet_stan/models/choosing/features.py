"""Narrow features that a smooth has missed, as short runs of residuals that lie far to one side."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from porbnet_stan.models.choosing.candidates import Trial
from porbnet_stan.results.misfits.finding import FEWEST_ROWS
from porbnet_stan.results.misfits.sequences import Run, usual_step, worst_run
from porbnet_stan.terms.formula_smooth import FormulaSmooth

MOST_FEATURES = 4  # that one smooth's warp may focus on
_LEAST_RUN_MEAN = 1.0  # in noise sds
_NARROW = 0.02  # the greatest share of the rows that a narrow feature covers


class Feature(NamedTuple):
    """A run of residuals. Features compare by their scores."""

    score: float  # in standard errors
    center: float
    width: float  # which is at least the usual step between rows
    row: int  # of the farthest residual


def narrow_feature(trial: Trial, smooth: FormulaSmooth, x: np.ndarray, chance: float) -> Feature | None:
    """The clearest one along x in the rows that a smooth covers. Without any, one is found by the given `chance`."""
    rows = np.flatnonzero(smooth.covers(trial.bound.design.x.values))
    rows = np.random.default_rng(0).permutation(rows)  # so that ties are in no order
    rows = rows[np.argsort(x[rows], kind="stable")]
    if len(rows) < FEWEST_ROWS or not np.ptp(x[rows]):
        return None
    z, is_serial = trial.approximation.departures[rows], trial.bound.family.specification.correlation
    run = _lone_run(z, _threshold(chance, len(z))) if is_serial else worst_run(z, _LEAST_RUN_MEAN)
    places, sizes = x[rows][run.rows], z[run.rows] ** 2
    if abs(run.score) <= _threshold(chance, run.tried) or len(places) > max(_NARROW * len(rows), 6):
        return None
    center, width = float(np.average(places, weights=sizes)), max(float(np.ptp(places)), usual_step(x[rows]))
    return Feature(score=abs(run.score), center=center, width=width, row=rows[run.rows][sizes.argmax()])


def _lone_run(z: np.ndarray, threshold: float) -> Run:
    """The farthest run of a serial noise's residuals that are each too large for chance, if there are few such runs.

    A serial noise makes runs of moderate residuals by itself, and many large ones mean that its tails are heavy.
    """
    runs = [rows for (rows,) in ndimage.find_objects(ndimage.label(np.abs(z) > threshold)[0])]
    long = [Run(rows, np.abs(z[rows]).max(), len(z)) for rows in runs if rows.stop - rows.start > 1]
    return max(long, key=lambda run: run.score) if long and len(runs) <= MOST_FEATURES else Run(slice(0), 0.0, len(z))


def _threshold(chance: float, tried: int) -> float:
    return -ndtri(chance / tried / 2)
