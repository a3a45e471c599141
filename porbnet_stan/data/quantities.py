"""The types of the lengths and places that users give, which are numbers or times as their x is."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

Length = float | timedelta | np.timedelta64
Lengths = Length | Sequence[Length] | np.ndarray  # one for all inputs, or one for each
Place = Length | date | np.datetime64 | str  # text is a date in ISO 8601
Interval = Sequence[Place] | np.ndarray  # low and high
Box = Interval | Sequence[Interval]  # an interval for each input
Warps = Literal[False] | Sequence[Place] | Sequence[Sequence[Place]]  # none, a center and a width, or several such

# Once they have been checked, times are pandas's, and sequences are tuples.
Quantity: TypeAlias = float | pd.Timedelta | pd.Timestamp
Nested: TypeAlias = "Quantity | tuple[Nested, ...]"
