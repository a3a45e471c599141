"""Example data."""

from importlib.resources import files

import pandas as pd

__all__ = ["motorcycle"]


def motorcycle() -> pd.DataFrame:
    """Head acceleration in a simulated motorcycle crash.

    Returns
    -------
    DataFrame
        133 rows of ``times`` (milliseconds after impact) and ``accel`` (in g).

    References
    ----------
    Silverman, B. W. (1985). Some aspects of the spline smoothing approach to non-parametric regression
    curve fitting. *Journal of the Royal Statistical Society B*, 47, 1–52. The values are those of
    ``mcycle`` in Venables and Ripley's R package MASS.
    """
    with (files(__name__) / "motorcycle.csv").open() as file:
        return pd.read_csv(file)


def __dir__() -> list[str]:
    return __all__
