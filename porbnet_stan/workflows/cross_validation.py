"""Score a model on rows that it was not fitted to."""

import warnings
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice, check_count, check_level, check_name, resolve_seed
from porbnet_stan.data.containers import as_table
from porbnet_stan.data.design import Design
from porbnet_stan.errors import ConvergenceWarning
from porbnet_stan.results.run import Refitting
from porbnet_stan.workflows.batch import batch_options, run_all, seeded
from porbnet_stan.workflows.groups import split_groups


def cross_validate(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    folds: int = 5,
    split: str = "random",
    groups: Any = None,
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
    model : PoRBNet, Additive, FixedRBFNet, RidgeRBFNet or a model of `porbnet_stan.baselines`
    x, y, data, missing
        As for the model's ``fit``. An `Additive` model takes only `data`.
    folds : int
    split : {"random", "blocked"}
        Random folds test interpolation. Blocked ones are runs along the first input, and test how gaps are bridged
        and the ends extended. Rows with the same value of it stay together.
    groups : str or list of str, optional
        The columns of `data` that name groups, such as subjects. Each fold then holds whole groups, chosen at random,
        which tests how well a new group is predicted.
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
    if groups is None:
        labels = assign_folds(design, folds, split, seed)
    else:
        members = _group_numbers(model, x, y, data, missing, groups, design)
        design = design if members.min() >= 0 else design.take(members >= 0, model._family)
        labels = _assign_groups(members[members >= 0], folds, split, seed)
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
    if folds > (rows := len(design.x.values)):
        raise ValueError(f"folds must be at most the number of rows, {rows}, not {folds}.")
    if split == "random":
        return np.random.default_rng(seed).permutation(rows) % folds
    if not design.numbers:
        raise ValueError('split="blocked" cuts along the first numeric input, but the model has none.')
    first = design.numbers[0]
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


def _group_numbers(model: Any, x: Any, y: Any, data: Any, missing: str, groups: Any, design: Design) -> np.ndarray:
    """The number of the group of each of the design's rows, or −1 for a row that has none and may be dropped."""
    if data is None:
        raise TypeError("groups= names columns, so pass the table that has them as data=.")
    for name in groups if isinstance(groups, list) else [groups]:
        check_name("groups", name)
    table = pd.DataFrame(as_table(data)).reset_index(drop=True)  # so that a row's label is its position
    members = np.full(len(table), -1)
    for number, (_, rows) in enumerate(split_groups(table, groups, missing, "groups=")):
        members[rows.index] = number
    if len(table) != len(design.x.values) + design.dropped:
        raise ValueError(f"data has {len(table)} rows, which are not those of x, so groups= cannot label them.")
    return members[model._read(x, y, table, missing).x.index] if design.dropped else members


def _assign_groups(members: np.ndarray, folds: int, split: str, seed: int) -> np.ndarray:
    """The number of each row's fold, given the number of its group."""
    check_count("folds", folds, least=2)
    if split != "random":
        raise ValueError(f"With groups=, whole groups go to folds at random, so split cannot be {split!r}.")
    distinct, members = np.unique(members, return_inverse=True)
    if folds > len(distinct):
        raise ValueError(f"folds must be at most the number of groups, {len(distinct)}, not {folds}.")
    return (np.random.default_rng(seed).permutation(len(distinct)) % folds)[members]


def _score_fold(refit: Refitting, design: Design, held: np.ndarray, level: float | None) -> pd.DataFrame:
    fit = refit(design.take(~held, refit.model._family))
    if fit._ensemble.interrupted:
        raise KeyboardInterrupt
    points, y = design.rows[held], design.response.values[held]
    table = pd.DataFrame({"y": y, "log_predictive_density": fit._ensemble.log_density(points, y)})
    if level is not None:
        table = table.join(fit._ensemble.predict(points, level, "observation"))
    return table.assign(converged=fit.diagnose().converged).set_axis(np.flatnonzero(held))
