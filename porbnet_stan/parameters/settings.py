"""A setting is a number, which fixes a quantity, or a prior, which learns it. None asks for the default."""

from numbers import Real
from typing import Any, TypeVar

import pandas as pd

from porbnet_stan.data.checks import check_number, check_quantity
from porbnet_stan.data.dates import DURATIONS
from porbnet_stan.data.quantities import Length
from porbnet_stan.priors import Normal, Prior
from porbnet_stan.records import Record, read_specification

Value = TypeVar("Value")
Setting = float | Prior


def check_setting(name: str, setting: object, *, positive: bool = True, least: float = 0.0) -> None:
    """Check that `setting` is None (the default), a number or a prior. If `positive`, a prior is cut at `least`."""
    if setting is None:
        return
    if not isinstance(setting, Prior):
        try:
            check_number(name, setting, positive=positive)
        except TypeError:
            raise TypeError(f"{name} must be a number or a prior from pn.priors, not {setting!r}.") from None
    elif setting.in_time:
        raise TypeError(f"{name} is no length in time, so its prior takes numbers, not Timedeltas.")
    elif positive and isinstance(setting, Normal) and setting.mean < -3 * setting.sd:
        raise ValueError(f"{name} must be positive, but its prior {setting} has almost no mass above zero.")
    elif least > 0 and setting.mass_above(least) < 1e-3:
        raise ValueError(f"A learned {name} is above {least:g}, where its prior {setting} has almost no mass.")


def check_between(name: str, setting: object, least: float, most: float) -> None:
    """Check that `setting` is None, a number strictly between two bounds, or a prior that has mass there."""
    check_setting(name, setting, positive=False)
    if isinstance(setting, Prior) and setting.mass_above(least) - setting.mass_above(most) < 1e-3:
        raise ValueError(f"{name} lies between {least:g} and {most:g}, where its prior {setting} has almost no mass.")
    if isinstance(setting, Real) and not least < float(setting) < most:
        raise ValueError(f"{name} must lie strictly between {least:g} and {most:g}, not {setting}.")


def checked_length(name: str, setting: object) -> object:
    """Check and return the setting of a length, which may be in time. A duration comes back as a Timedelta."""
    if isinstance(setting, DURATIONS):
        return check_quantity(name, setting)
    if not (isinstance(setting, Prior) and setting.in_time):
        check_setting(name, setting)
    return setting


def or_default(given: Value | None, default: Value) -> Value:
    return default if given is None else given


def rescale(setting: Length | Prior | None, factor: float) -> Setting:
    """The setting of a quantity times a positive factor. The setting's default must have been filled in."""
    assert setting is not None
    if isinstance(setting, Prior):
        return setting.times(factor)
    return pd.Timedelta(setting) * factor if isinstance(setting, DURATIONS) else float(setting) * factor


def record_setting(setting: Setting) -> Record | float:
    """The record of a setting: a number as it is, or a prior's own record."""
    return setting.record() if isinstance(setting, Prior) else setting


def read_setting(record: Record | float) -> Any:
    """The number or prior that a setting's record holds."""
    return read_specification(record) if isinstance(record, dict) else record
