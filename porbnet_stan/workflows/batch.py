"""Run many fits, one after another or on an executor."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from typing import TypeVar

from porbnet_stan.data.checks import check_executor
from porbnet_stan.errors import quiet_fits
from porbnet_stan.models.base import Model

Key = TypeVar("Key")
Result = TypeVar("Result")


def batch_options(model: Model, options: Mapping[str, object], executor: Executor | None) -> dict[str, object]:
    """Check and return the options for each fit. On an executor, fits default to one core and no progress bar."""
    check_executor(executor)
    if not (isinstance(model, Model) and hasattr(model, "fit")):
        raise TypeError(f"model must be a model that can be fitted, such as pn.PoRBNet(), not {model!r}.")
    accepted = inspect.signature(model.fit).parameters.keys() - {"x", "y", "data", "checkpoint"}
    if unknown := sorted(options.keys() - accepted):
        raise TypeError(f"{unknown[0]}= is not an option here. The fit takes {', '.join(sorted(accepted))}.")
    return {"cores": 1, "progress": False, **options} if executor and "progress" in accepted else dict(options)


def seeded(model: Model, options: Mapping[str, object], seed: int) -> dict[str, object]:
    """The options with the seed added, unless the model draws nothing and so takes none."""
    return {**options, "seed": seed} if "seed" in inspect.signature(model.fit).parameters else dict(options)


def run_all(
    tasks: Mapping[Key, Callable[[], Result]], executor: Executor | None
) -> Iterator[tuple[Key, Callable[[], Result]]]:
    """Yield each task's key, and a function that returns its result or raises its error, in the order that they end."""
    if executor is None:
        yield from ((key, partial(_quietly, task)) for key, task in tasks.items())
        return
    futures: dict[Future, Key] = {}
    try:
        futures.update((executor.submit(_quietly, task), key) for key, task in tasks.items())
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _quietly(task: Callable[[], Result]) -> Result:
    with quiet_fits():
        return task()
