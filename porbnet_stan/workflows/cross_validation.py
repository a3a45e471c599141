"""Score a model on rows that it was not fitted to."""

import warnings
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice, check_count, check_level, resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.errors import ConvergenceWarning
from porbnet_stan.results.run import Refitting
from porbnet_stan.workflows.batch import batch_options, run_all, seeded


def cross_validate(
    model: Any,
    x: Any,
    y: Any,
    *,
    data: Any = None,
    folds: int = 5,
    split: str = "random",
    level: float = 0.9,
    missing: str = "raise",
    seed: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Predict each row from a fit that leaves out its fold.

    A default region is set once, from all rows, so that every fit can predict the rows that it lacks.

    Parameters
    ----------
    model : PoRBNet, FixedRBFNet, RidgeRBFNet or a model of `porbnet_stan.baselines`
    x, y, data, missing
        As for the model's ``fit``.
    folds : int
    split : {"random", "blocked"}
        Random folds test interpolation. Blocked ones are runs along the first input, and test how gaps are bridged
        and the ends extended. Rows with the same value of it stay together.
    level : float
        The probability of the intervals.
    seed : int, optional
        For the split and the fits. Models that are to be compared should share one.
    executor : concurrent.futures.Executor, optional
        Runs each fold as one task. The result does not depend on it.
    **options
        For the model's ``fit``.

    Returns
    -------
    DataFrame
        On the rows' index: ``fold``, ``y``, its ``log_predictive_density``, the ``mean``, ``sd``, ``lower`` and
        ``upper`` of a new observation, and whether that fold's fit ``converged``.
    """
    options, seed = batch_options(model, options, executor), resolve_seed(seed)
    check_level(level)
    design = model._read(x, y, data, missing)
    labels = assign_folds(design, folds, split, seed)
    table = score_folds(
        Refitting(model._covering(design), seeded(model, options, seed)), design, labels, level, executor
    )
    if failures := failed_folds(table):
        message = (
            f"The fits for {failures} of {folds} folds have not converged. The column 'converged' marks their rows."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return table if design.x.index is None else table.set_axis(design.x.index)


def assign_folds(design: Design, folds: int, split: str, seed: int) -> np.ndarray:
    """The number of each row's fold."""
    check_count("folds", folds, least=2)
    check_choice("split", split, ("random", "blocked"))
    first = design.x.columns[0]
    if folds > (rows := len(first.values)):
        raise ValueError(f"folds must be at most the number of rows, {rows}, not {folds}.")
    if split == "random":
        return np.random.default_rng(seed).permutation(rows) % folds
    labels = np.searchsorted(np.sort(first.values), first.values) * folds // rows
    if len(np.unique(labels)) < folds:
        raise ValueError(f"{first} has too many ties to make {folds} blocks. Ask for fewer folds.")
    return labels


def score_folds(
    refit: Refitting, design: Design, labels: np.ndarray, level: float | None, executor: Executor | None
) -> pd.DataFrame:
    """Score each of the design's rows by the fit that lacks its fold. Without a `level`, intervals are left out."""
    tasks = {fold: partial(_score_fold, refit, design, labels == fold, level) for fold in range(labels.max() + 1)}
    table = pd.concat([result() for _, result in run_all(tasks, executor)]).sort_index()
    table.insert(0, "fold", labels)
    return table


def failed_folds(table: pd.DataFrame) -> int:
    """The number of folds in a table from `score_folds` that have not converged."""
    return table["fold"][~table["converged"]].nunique()


def _score_fold(refit: Refitting, design: Design, held: np.ndarray, level: float | None) -> pd.DataFrame:
    fit = refit(design.take(~held, refit.model._family))
    if not fit.complete:
        raise KeyboardInterrupt
    points, y = design.rows[held], design.response.values[held]
    table = pd.DataFrame({"y": y, "log_predictive_density": fit._ensemble.log_density(points, y)})
    if level is not None:
        table = table.join(fit._ensemble.predict(points, level, "observation"))
    return table.assign(converged=fit.diagnose().converged).set_axis(np.flatnonzero(held))
