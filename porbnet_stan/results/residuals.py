"""Whether the residuals of a fit with additive noise call for another family."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from porbnet_stan.families import AdditiveNoise, Gaussian

if TYPE_CHECKING:
    from porbnet_stan.results.porbnet import PoRBNetFit

_FALSE_ALARM = 0.002  # the chance of each note when the family is right
_LEAST_RATIO = 1.5  # of the noise's greatest sd to its least, to be worth a note
_MOST_ROWS, _MOST_DRAWS, _FEWEST_ROWS = 5000, 100, 25
_WAVES = 4  # cosines along each input


def residual_notes(fit: "PoRBNetFit") -> Iterator[str]:
    family, rows = fit._family, slice(None, None, -(-len(fit._y.values) // _MOST_ROWS))
    if not isinstance(family, AdditiveNoise) or len(fit._y.values) < _FEWEST_ROWS:
        return
    points = fit._design.rows[rows]
    # Under the model, each draw's residuals are a sample of the noise itself, however closely f follows the data.
    observation = fit._thinned(_MOST_DRAWS)._observation(points)
    standard = ndtri(observation.cdf(fit._y.values[rows]).clip(1e-16, 1 - 1e-16))
    sizes = np.sqrt(np.mean(standard**2, axis=0))

    uneven = False
    if not family.varying:
        chance, ratio = _unevenness(points.x.reshape(len(points), -1), sizes)
        if uneven := chance < _FALSE_ALARM and ratio > _LEAST_RATIO:
            yield (
                f"The residuals are about {ratio:.1f} times as large in some places as in others. "
                f"Refit with family={type(family).__name__}(varying=True)."
            )
    largest = np.abs(standard.mean(axis=0)).max()
    if isinstance(family, Gaussian) and not uneven and 2 * ndtr(-largest) * len(points) < _FALSE_ALARM:
        yield (
            f"The largest residual is {'over 8' if largest > 8 else f'{largest:.1f}'} noise sds, which Gaussian noise "
            "would hardly give. If there are outliers, refit with family=StudentT()."
        )


def _unevenness(x: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """A Breusch–Pagan test on ranks, so that outliers do not sway it.

    Returns its p value, and the ratio of the median size in the third of the rows where it is expected to be
    largest to that in the third where it is expected to be least.
    """
    from scipy.stats import rankdata  # slow to import

    places = np.pi * (rankdata(x, axis=0) - 0.5) / len(x)
    waves = np.hstack([np.cos(wave * places) for wave in range(1, _WAVES + 1)])
    waves -= waves.mean(axis=0)
    scores = rankdata(sizes) - (len(x) + 1) / 2
    slopes, _, rank, _ = np.linalg.lstsq(waves, scores, rcond=1e-8)
    fitted = waves @ slopes
    least, _, most = np.array_split(sizes[np.argsort(fitted)], 3)
    return chdtrc(rank, len(x) * (fitted @ fitted) / max(scores @ scores, 1)), np.median(most) / np.median(least)
