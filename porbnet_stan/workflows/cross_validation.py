"""Score a model on rows that it was not fitted to."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice, check_count, check_level, check_name, resolve_seed
from porbnet_stan.data.columns import Column, read_numbers_or_times
from porbnet_stan.data.containers import Source, as_table, decoded, select
from porbnet_stan.data.dates import dates_from_text
from porbnet_stan.data.design import Design
from porbnet_stan.data.new_rows import known_from
from porbnet_stan.errors import ConvergenceWarning
from porbnet_stan.models.base import Model
from porbnet_stan.models.reading import Reading
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.fixed import FixedRBFFit
from porbnet_stan.workflows.batch import batch_options, run_all, seeded
from porbnet_stan.workflows.groups import split_groups


class Refitting(NamedTuple):
    """A recipe that repeats a fit on other rows. It is small, and can be sent to another process."""

    model: Model
    options: Mapping[str, object]
    plug_in: bool = False

    def __call__(self, design: Design) -> Fit:
        fit = self.model.fit_design(design, **self.options)
        return fit.plug_in if self.plug_in and isinstance(fit, FixedRBFFit) else fit


def cross_validate(
    model: Model,
    x: Source = None,
    y: Source = None,
    *,
    data: Source = None,
    folds: int = 5,
    split: str = "random",
    groups: Hashable | Sequence[Hashable] = None,
    time: Hashable = None,
    level: float = 0.9,
    missing: str = "raise",
    seed: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> pd.DataFrame:
    """Predict each row from a fit that leaves out its fold.

    What the model leaves to the data, such as its noise, is chosen again from each fold's training rows.

    Parameters
    ----------
    model : PoRBNet, Additive, FixedRBFNet, RidgeRBFNet or a model of `porbnet_stan.baselines`
    x, y, data, missing
        As for the model's ``fit``. An `Additive` model takes only `data`.
    folds : int
    split : {"random", "blocked", "forward"}
        Random folds test interpolation. Blocked ones are runs along the first input, and test how gaps are bridged
        and the ends extended. Rows with the same value of it stay together. Forward ones test forecasts: the rows are
        cut into ``folds + 1`` runs along `time`, and each run but the first is predicted from those before it alone.
    groups : str or list of str, optional
        The columns of `data` that name groups, such as subjects. Each fold then holds whole groups, chosen at random,
        which tests how well a new group is predicted.
    time : str, optional
        The column of `data` along which forward folds are cut, with numbers or dates. It need not be in the model. By
        default it is the first input.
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
        ``upper`` of a new observation, and whether that fold's fit ``converged``. The rows of a forward split's
        first run are left out, since nothing predicts them.
    """
    options, seed = batch_options(model, options, executor), resolve_seed(seed)
    check_level(level)
    design = model.read(x, y, data, Reading(missing))
    check_choice("split", split, ("random", "blocked", "forward"))
    if time is not None and split != "forward":
        raise ValueError(f'time= orders the rows for split="forward", but split is {split!r}.')
    if groups is not None:
        table = _by_position(data, "groups=")
        members = _group_numbers(table, groups, missing)[_kept_rows(model, x, y, table, missing, design)]
        design = design if members.min() >= 0 else design.take(members >= 0, model.plain_family)
        labels = _assign_groups(members[members >= 0], folds, split, seed)
    elif time is not None:
        check_name("time", time)
        table = _by_position(data, "time=")
        times = decoded(select(table, time, "time")).iloc[_kept_rows(model, x, y, table, missing, design)]
        if missing == "drop" and times.isna().any():
            design, times = design.take(times.notna().to_numpy(), model.plain_family), times.dropna()
        labels = _runs(read_numbers_or_times(dates_from_text(times, f"time (column {time!r})"), "time"), folds, 1)
    else:
        labels = assign_folds(design, folds, split, seed)
    refit = Refitting(model.covering(design), seeded(model, options, seed))
    table = score_folds(refit, design, labels, level, executor, forward=split == "forward")
    if failures := failed_folds(table):
        message = (
            f"The fits for {failures} of {folds} folds have not converged. The column 'converged' marks their rows."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return table if design.x.index is None else table.set_axis(design.x.index[table.index])


def assign_folds(design: Design, folds: int, split: str, seed: int) -> np.ndarray:
    """The number of each row's fold. The first run of a forward split has −1."""
    check_count("folds", folds, least=2)
    if folds > (rows := len(design.x.values)):
        raise ValueError(f"folds must be at most the number of rows, {rows}, not {folds}.")
    if split == "random":
        return np.random.default_rng(seed).permutation(rows) % folds
    if not design.numbers:
        cure = " Name a column with time=." * (split == "forward")
        raise ValueError(f'split="{split}" cuts along the first numeric input, but the model has none.{cure}')
    return _runs(design.numbers[0], folds, int(split == "forward"))


def score_folds(
    refit: Refitting,
    design: Design,
    labels: np.ndarray,
    level: float | None,
    executor: Executor | None,
    forward: bool = False,
) -> pd.DataFrame:
    """Score each fold's rows by a fit to all other folds, or going `forward` to the earlier ones.

    The table's index has the rows' positions. Without a `level`, intervals are left out.
    """
    tasks = {
        fold: partial(_score_fold, refit, design, labels < fold if forward else labels != fold, labels == fold, level)
        for fold in range(labels.max() + 1)
    }
    table = pd.concat([result() for _, result in run_all(tasks, executor)]).sort_index()
    table.insert(0, "fold", labels[table.index])
    return table


def failed_folds(table: pd.DataFrame) -> int:
    """The number of folds in a table from `score_folds` that have not converged."""
    return table["fold"][~table["converged"]].nunique()


def _runs(along: Column, folds: int, unscored: int) -> np.ndarray:
    """The number of each row's run along a column, where so many `unscored` runs come before the folds."""
    check_count("folds", folds, least=2)
    count = folds + unscored
    labels = np.searchsorted(np.sort(along.values), along.values) * count // len(along.values)
    if len(np.unique(labels)) < count:
        raise ValueError(f"{along} has too many ties to make {count} blocks. Ask for fewer folds.")
    return labels - unscored


def _by_position(data: Source, option: str) -> pd.DataFrame:
    """The table whose columns an option names, with each row's position as its label."""
    if data is None:
        raise TypeError(f"{option} names columns, so pass the table that has them as data=.")
    return pd.DataFrame(as_table(data)).reset_index(drop=True)


def _kept_rows(model: Model, x: Source, y: Source, table: pd.DataFrame, missing: str, design: Design) -> np.ndarray:
    """The positions in the table of the design's rows."""
    if len(table) != len(design.x.values) + design.dropped:
        raise ValueError(f"data has {len(table)} rows, which are not those of x, so its columns cannot label them.")
    return np.asarray(model.read(x, y, table, Reading(missing)).x.index) if design.dropped else np.arange(len(table))


def _group_numbers(table: pd.DataFrame, groups: Hashable | Sequence[Hashable], missing: str) -> np.ndarray:
    """The number of each row's group, or −1 for a row that has none and may be dropped."""
    for name in groups if isinstance(groups, list) else [groups]:
        check_name("groups", name)
    members = np.full(len(table), -1)
    for number, (_, rows) in enumerate(split_groups(table, groups, missing, "groups=")):
        members[rows.index] = number
    return members


def _assign_groups(members: np.ndarray, folds: int, split: str, seed: int) -> np.ndarray:
    """The number of each row's fold, given the number of its group."""
    check_count("folds", folds, least=2)
    if split != "random":
        raise ValueError(f"With groups=, whole groups go to folds at random, so split cannot be {split!r}.")
    distinct, members = np.unique(members, return_inverse=True)
    if folds > len(distinct):
        raise ValueError(f"folds must be at most the number of groups, {len(distinct)}, not {folds}.")
    return (np.random.default_rng(seed).permutation(len(distinct)) % folds)[members]


def _score_fold(
    refit: Refitting, design: Design, known: np.ndarray, held: np.ndarray, level: float | None
) -> pd.DataFrame:
    fit = refit(design.take(known, refit.model.plain_family))
    if fit.ensemble.interrupted:
        raise KeyboardInterrupt
    points, y = design.rows[held], design.response.values[held]
    if refit.model.family is None:  # the fold has chosen its own
        points = replace(points, known=known_from(design, points.x, fit.ensemble.family))
    table = pd.DataFrame({"y": y, "log_predictive_density": fit.ensemble.log_density(points, y)})
    if level is not None:
        table = table.join(fit.ensemble.predict(points, level, "observation"))
    return table.assign(converged=fit.diagnose().converged).set_axis(np.flatnonzero(held))
