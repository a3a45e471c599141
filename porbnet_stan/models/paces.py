"""Choose how often each smooth of an additive model moves, so that the time goes to those that hold the fit back.

A sweep that leaves out some smooths at random has the same posterior. The paces are set once, and after that can only
return to one, so the chains adapt no more than a few times.
"""

from collections.abc import Sequence

import numpy as np

LEAST_PACE = 0.2
_MARGIN = 0.75  # a smooth is slowed until its autocorrelation time is this share of the slowest one's


def choose_paces(times: Sequence[float], paces: Sequence[float]) -> tuple[float, ...]:
    """The share of the sweeps in which each smooth is to move, given its autocorrelation time and any present paces.

    At a pace of p, a time of τ sweeps becomes (τ + 1) / p − 1.
    """
    if not np.isfinite(times).all():
        return tuple(paces)
    wanted = np.clip((np.array(times) + 1) / (_MARGIN * max(times) + 1), LEAST_PACE, 1)
    return tuple((np.where(np.array(times) == max(times), 1.0, paces) if paces else wanted).tolist())
