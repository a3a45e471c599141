"""Noise that is correlated in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_name
from porbnet_stan.data.columns import Arrays, Column, read_numbers_or_times
from porbnet_stan.data.containers import decoded
from porbnet_stan.data.dates import as_durations, dates_from_text, in_days
from porbnet_stan.data.predictors import label_codes
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.parameters.settings import checked_length
from porbnet_stan.parameters.time_options import map_lengths
from porbnet_stan.priors import LogNormal, Prior
from porbnet_stan.records import Specification

TIME_KINDS = ("numbers", "durations", "dates", "dates with a time zone")  # the known array "time_kind" has its place
_LONGEST = 1000  # timescale, over its prior's 99.9% quantile. By default that is 100,000 steps
_SLOW = 1 / 40  # as a mean step. A varying noise's default lengthscale then spans ten steps


@dataclass(frozen=True, kw_only=True)
class AR1(Specification):
    """Stationary noise whose correlation within a series is exp(−|t − t′| / timescale), for `Gaussian`.

    Rows may have any spacing and any order. At even steps of one, the correlation of neighbours is exp(−1 / timescale).

    Parameters
    ----------
    time : str
        The column that holds each row's time, as numbers, durations or dates, which may be ISO 8601 text. It may be an
        input too.
    by : str, optional
        The column that names each row's series, such as a subject. Different series are independent.
    timescale : float, Timedelta or prior, optional
        In the units of `time`. The default is log-normal with a sigma of 1.5, around the median step between rows.
    """

    time: str
    by: str | None = None
    timescale: Any = None

    def __post_init__(self) -> None:
        check_name("AR1's time", self.time)
        if self.by is not None:
            check_name("AR1's by", self.by)
        object.__setattr__(self, "timescale", checked_length("timescale", self.timescale))

    @property
    def known(self) -> Mapping[str, str | float]:
        return {"time": self.time} | ({} if self.by is None else {"by": self.by})

    @property
    def written(self) -> str:
        """The noise as a user would type it, with its columns."""
        return f"AR1({', '.join(f'{option}={name!r}' for option, name in self.known.items())})"

    def read_known(self, option: str, series: pd.Series) -> Arrays:
        """Times in days, which for dates count from 1970, and codes of the series. Any table gives the same."""
        if option == "by":
            return {"by": label_codes(series)}
        series = dates_from_text(decoded(series), Column(np.empty(0), "time", series.name))
        column = read_numbers_or_times(series, "time")
        clock, kind = column.clock, 0
        if clock:
            kind = 1 if clock.origin is None else 2 + (clock.zone is not None)
        days = replace(clock, origin=0).days(series, column) if clock and kind > 1 else column.values
        return {"time": days, "time_kind": np.full(len(days), float(kind))}

    def check_times(self, y: Column, known: Arrays) -> None:
        """Refuse two rows of one series at one time, since their noise would have to be equal."""
        earlier, gaps = predecessors(known)
        if len(ties := np.flatnonzero(gaps == 0)):
            labels = np.arange(len(gaps)) if y.index is None else y.index
            cure = "name the column that tells their series apart with by=" if self.by is None else "drop one"
            raise ValueError(
                f"Rows {labels[earlier[ties[0]]]} and {labels[ties[0]]} are in one series and have the same time "
                f"(column {self.time!r}), as do {len(ties) - 1:,} more pairs. Average them, or {cure}."
            )

    def resolve(self, known: Arrays) -> "AR1":
        kind, given = TIME_KINDS[int(known["time_kind"][0])], self.timescale
        if given is not None:
            if (given.in_time if isinstance(given, Prior) else isinstance(given, pd.Timedelta)) == (kind == "numbers"):
                needed = "numbers" if kind == "numbers" else "Timedeltas"
                raise TypeError(f"The column {self.time!r} holds {kind}, so timescale needs {needed}, not {given}.")
            return self
        gaps = predecessors(known)[1]
        if not len(gaps := gaps[np.isfinite(gaps) & (gaps > 0)]):
            raise ValueError(f"No series of by={self.by!r} has two rows, so there is no correlation to learn.")
        step = float(np.median(gaps))
        median: Any = step if kind == "numbers" else as_durations(step)
        return replace(self, timescale=LogNormal(median=median, sigma=1.5))

    def hyperparameter(self) -> Hyperparameter:
        """The timescale, in days for dates. Without a bound, data that have no noise would shrink its steps to zero."""
        timescale = Hyperparameter("noise_timescale", map_lengths(self.timescale, in_days), in_stan=False)
        return replace(timescale, most=float(_LONGEST * timescale.quantile(0.999))) if timescale.learned else timescale


def changes_slowly(shares: np.ndarray, known: Arrays, periodic: bool = False) -> bool:
    """Whether values, as shares of their range or of a cycle, are close at rows that follow each other in time.

    A serial noise's sd should follow no other input. If the sd swings while the noise persists, their product is a
    pattern in that input, which can take the place of f's own, and of anything that f lacks.
    """
    earlier, gaps = predecessors(known)
    steps = np.abs(shares - shares[earlier])[np.isfinite(gaps)]
    return bool(np.sum(np.minimum(steps, 1 - steps) if periodic else steps) <= _SLOW * len(steps))


def series_and_times(known: Arrays) -> np.ndarray:
    """One complex number for each row, which NumPy sorts by series and then by time."""
    return known.get("by", 0) + 1j * known["time"]


def predecessors(known: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each row's predecessor in its series, and the time since then. A first row has itself, at an infinite gap."""
    keys = series_and_times(known)
    order = np.argsort(keys, kind="stable")
    steps, earlier, gaps = np.diff(keys[order]), np.arange(len(keys)), np.full(len(keys), np.inf)
    follows = steps.real == 0
    earlier[order[1:][follows]], gaps[order[1:][follows]] = order[:-1][follows], steps.imag[follows]
    return earlier, gaps
