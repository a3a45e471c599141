"""Run many fits, one after another or on an executor."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from typing import Any

from porbnet_stan.data.checks import check_executor
from porbnet_stan.errors import quiet_fits
from porbnet_stan.models.base import Model


def batch_options(model: Any, options: Mapping[str, Any], executor: Executor | None) -> dict[str, Any]:
    """Check and return the options for each fit. On an executor, fits default to one core and no progress bar."""
    check_executor(executor)
    if not isinstance(model, Model):
        raise TypeError(f"model must be a model that can be fitted, such as pn.PoRBNet(), not {model!r}.")
    accepted = inspect.signature(model.fit).parameters.keys() - {"x", "y", "data", "checkpoint"}
    if unknown := sorted(options.keys() - accepted):
        raise TypeError(f"{unknown[0]}= is not an option here. The fit takes {', '.join(sorted(accepted))}.")
    return {"cores": 1, "progress": False, **options} if executor and "progress" in accepted else dict(options)


def seeded(model: Any, options: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """The options with the seed added, unless the model draws nothing and so takes none."""
    return {**options, "seed": seed} if "seed" in inspect.signature(model.fit).parameters else dict(options)


def run_all(
    tasks: Mapping[Any, Callable[[], Any]], executor: Executor | None
) -> Iterator[tuple[Any, Callable[[], Any]]]:
    """Yield each task's key, and a function that returns its result or raises its error, in the order that they end."""
    if executor is None:
        yield from ((key, partial(_quietly, task)) for key, task in tasks.items())
        return
    futures: dict[Future, Any] = {}
    try:
        futures.update((executor.submit(_quietly, task), key) for key, task in tasks.items())
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _quietly(task: Callable[[], Any]) -> Any:
    with quiet_fits():
        return task()
