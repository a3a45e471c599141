"""The types of the lengths and places that users give, which are numbers or times as their x is."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

Length = float | timedelta | np.timedelta64
Place = Length | date | np.datetime64 | str  # text is a date in ISO 8601
Interval = Sequence[Place] | np.ndarray  # low and high
Box = Interval | Sequence[Interval]  # an interval for each input
