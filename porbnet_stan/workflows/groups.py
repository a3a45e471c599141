"""Fit one model to each group of rows on its own."""

import hashlib
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

import pandas as pd

from porbnet_stan.data.checks import check_choice, resolve_seed
from porbnet_stan.data.columns import marked, refuse_gaps
from porbnet_stan.data.containers import Source, as_table, decoded, select
from porbnet_stan.data.design import Codings
from porbnet_stan.data.labels import Labels, locate, refuse_lookalikes, unified
from porbnet_stan.errors import ConvergenceWarning, MisfitWarning
from porbnet_stan.models.base import Model
from porbnet_stan.models.reading import Reading
from porbnet_stan.results.fit import Fit
from porbnet_stan.workflows.batch import batch_options, run_all, seeded


class GroupFits(Mapping[Hashable, Fit]):
    """A read-only dict from each group's key to its fit, in the keys' sorted order. `fit_groups` makes it.

    Attributes
    ----------
    errors : dict
        For each group that has no fit, the exception that says why.
    """

    def __init__(
        self, fits: Mapping[Hashable, Fit], errors: Mapping[Hashable, BaseException], by: Sequence[object] = ("by",)
    ) -> None:
        self._by = by
        self._fits = dict(fits)
        self.errors = dict(errors)

    def __getitem__(self, key: Hashable) -> Fit:
        if key not in self._fits:
            key = self._as_known(key)
        if key in self.errors:
            raise KeyError(f"The group {key!r} has no fit: {self.errors[key]}")
        return self._fits[key]

    def _as_known(self, key: object) -> object:
        """The group's key that has the same value as the given one, if there is any."""
        keys = [*self._fits, *self.errors]
        try:
            (place,) = locate([_as_labels(key)], [*map(_as_labels, keys)], self._by)
        except ValueError as error:
            raise KeyError(str(error)) from None
        return key if place < 0 else keys[place]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        lines = [
            f"{key!r}: {fit.ensemble.n_rows:,} rows, {'converged' if fit.diagnose().converged else 'NOT converged'}"
            + "".join(f"\n  - Misfit: {each}" for each in fit.diagnose().misfits)
            for key, fit in self.items()
        ]
        lines += [f"{key!r}: no fit. {error}" for key, error in self.errors.items()]
        return "\n".join([f"Fits for {len(self)} of {len(lines)} groups", *lines])


def fit_groups(
    model: Model,
    x: Source = None,
    y: Source = None,
    *,
    data: Source,
    by: Hashable | Sequence[Hashable],
    missing: str = "raise",
    seed: int | None = None,
    executor: Executor | None = None,
    **options: object,
) -> GroupFits:
    """One fit for each group, with defaults scaled to its own rows. Nothing is pooled.

    A group that fails gives a warning, and the others go on. If all fail, the first error is raised. Ctrl-C returns
    the fits so far.

    Parameters
    ----------
    model : PoRBNet, Additive, FixedRBFNet, RidgeRBFNet or a model of `porbnet_stan.baselines`
    x, y : str or list of str
        Names of columns of `data`. An `Additive` model takes none, since its formula names them.
    data : DataFrame
    by : str or list of str
        The column that names the groups. With a list, the keys are tuples.
    missing : {"raise", "drop"}
        As for the model's ``fit``. It applies to `by` too.
    seed : int, optional
        Each group's own seed follows from this and its key, so groups have independent draws, and a group's draws
        do not change when others are added.
    executor : concurrent.futures.Executor, optional
        Runs each group as one task. The draws do not depend on it.
    **options
        For the model's ``fit``.
    """
    options, seed = batch_options(model, options, executor) | {"missing": missing}, resolve_seed(seed)
    groups, like = split_groups(data, by, missing), _codings(model, x, y, data)
    tasks = {
        key: partial(_fit_group, model, x, y, rows, seeded(model, options, _seed_for(key, seed)), like)
        for key, rows in groups
    }
    fits, errors = {}, {}
    try:
        for key, result in run_all(tasks, executor):
            try:
                fits[key] = result()
            except Exception as error:
                errors[key] = error
            else:
                if fits[key].ensemble.interrupted:
                    break
    except KeyboardInterrupt:
        if not fits:
            raise
    if not fits:
        raise errors[next(iter(tasks))]
    unfitted = {key: errors.get(key, KeyboardInterrupt("The run was interrupted.")) for key in tasks if key not in fits}
    names = by if isinstance(by, list) else [by]
    return _warned(GroupFits({key: fits[key] for key in tasks if key in fits}, unfitted, names))


def split_groups(
    data: Source, by: Hashable | Sequence[Hashable], missing: str, option: str = "by="
) -> list[tuple[Hashable, pd.DataFrame]]:
    """Each group's key and rows. Rows with no group are refused, or left out if `missing` is "drop"."""
    check_choice("missing", missing, ("raise", "drop"))
    table = pd.DataFrame(as_table(data))
    keys = [decoded(select(table, name, option)) for name in (by if isinstance(by, list) else [by])]
    for key in keys if missing == "raise" else []:
        refuse_gaps(marked(key, option))
    refuse_lookalikes(keys)
    keys = [unified(key) for key in keys]
    if not (groups := list(table.groupby(keys if isinstance(by, list) else keys[0], observed=True))):
        raise ValueError(f"data has no rows with a value of {by!r}.")
    return groups


def _as_labels(key: object) -> Labels:
    return key if isinstance(key, tuple) else (key,)


def _codings(model: Model, x: Source, y: Source, data: Source) -> Codings | None:
    """How all the rows are coded, so that a group may lack a category or have a constant covariate."""
    try:
        return model.read(x, y, data, Reading("drop")).codings
    except (TypeError, ValueError):
        return None  # the groups that hold the bad rows report them, and the others go on


def _seed_for(key: Hashable, seed: int) -> int:
    words = [seed, *_as_labels(key)]
    return int.from_bytes(hashlib.sha256("\0".join(map(str, words)).encode()).digest()[:7])


def _fit_group(
    model: Model, x: Source, y: Source, rows: pd.DataFrame, options: Mapping[str, object], like: Codings | None
) -> Fit:
    fit = model.fit_design(model.read(x, y, rows, Reading(str(options["missing"]), like=like)), **options)
    fit.diagnose()  # here, so that an executor shares this work too
    return fit


def _warned(fits: GroupFits) -> GroupFits:
    if fits.errors:
        key, error = next(iter(fits.errors.items()))
        message = f"There is no fit for the groups {list(fits.errors)}; .errors says why. For {key!r}: {error}"
        warnings.warn(message, stacklevel=3)
    if failed := [key for key, fit in fits.items() if not fit.diagnose().converged]:
        message = f"The fits for the groups {failed} have not converged. See each one's diagnose()."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    if wrong := [key for key, fit in fits.items() if fit.diagnose().misfits]:
        message = (
            f"The model does not suit the groups {wrong}. For {wrong[0]!r}: {fits[wrong[0]].diagnose().misfits[0]}"
        )
        warnings.warn(message, MisfitWarning, stacklevel=3)
    return fits
