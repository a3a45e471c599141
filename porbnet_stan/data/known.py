"""What a family knows of each row beside y, such as its trials."""

from collections.abc import Hashable, Mapping
from typing import Protocol

import numpy as np
import pandas as pd

from porbnet_stan.data.columns import Arrays, Column, Levels, read_numbers_or_times


class Observer(Protocol):
    """What reading rows asks of a family. `porbnet_stan.families.base.Family` describes these members."""

    discrete: bool

    @property
    def known(self) -> Mapping[str, str | float]: ...

    @property
    def known_columns(self) -> Mapping[str, str]: ...

    def read_response(self, source: object, data: object, levels: Levels | None) -> Column: ...

    def read_known(self, option: str, series: pd.Series) -> Arrays: ...


def read_known(
    family: Observer, named: Mapping[Hashable, pd.Series], count: int, x: Column | None = None
) -> dict[str, np.ndarray]:
    """What the family knows of each of so many rows, from the `named` columns or from its own numbers.

    A time that is also a column of the fitted `x` is read in that column's zone.
    """
    zoned = {each.name: each for each in (x.columns if x else ()) if each.clock and each.clock.zone}
    known: dict[str, np.ndarray] = {}
    for option, source in family.known.items():
        if option in family.known_columns:
            series = named[source]
            if option == "time" and (like := zoned.get(source)) and like.clock:
                days = read_numbers_or_times(series, option, like).values
                series = pd.Series(like.clock.times(days), series.index, name=series.name)
            known |= family.read_known(option, series)
        else:
            known[option] = np.full(count, float(source))
    return known
