"""Say when Laplace's method has failed, and where its approximation is likely to be poor."""

from collections.abc import Iterator, Sequence

import numpy as np

from porbnet_stan.laplace.smooths import SmoothBasis
from porbnet_stan.laplace.spread import Spread

_SKEWED, _MANY_SKEWED = 1.25, 0.1  # a row's sd of f times the slope of its log weight; and a share of the rows
_LEAST_GROUP_INFORMATION = 1.0  # on its intercept, on the scale of the link
_COARSE = 1.5  # the factor by which a lattice may be thinned without a note
_SAMPLE = 'Use method="mcmc", which is exact.'


def problems(spread: Spread) -> Iterator[str]:
    """Why a predictor's fit has not converged, if it has not."""
    if not spread.peak.found:
        yield (
            f"The optimiser stopped without finding the mode of the hyperparameters. {_SAMPLE} Or mend any misfit, "
            "or fix the hyperparameters that the data say little of."
        )
    elif not spread.concave:
        yield (
            "The Hessian of the hyperparameters is not positive definite where the optimiser stopped, so their "
            f"posterior has a ridge or several modes. {_SAMPLE} Or drop a term that another can stand in for."
        )


def notes_on_rows(spread: Spread) -> Iterator[str]:
    """Notes on a mean whose likelihood is far from any Gaussian."""
    if (share := np.mean(np.abs(spread.skewness) > _SKEWED)) > _MANY_SKEWED:
        yield (
            f"At {share:.0%} of the rows the data only bound f, as few events, separated outcomes or censored values "
            f"do. Laplace's approximation is poor there, in its intervals and in any group sd. {_SAMPLE}"
        )
    elif spread.skewness.any():
        for part in spread.peak.evidence.groups:
            information = np.bincount(part.codes, spread.peak.conditional.expansion.weights)[np.unique(part.codes)]
            if np.median(information) < _LEAST_GROUP_INFORMATION:
                yield (
                    f"A typical group of {part.term.text} says less than four binary rows or one event would, so "
                    f"Laplace's approximation makes the groups' sd too small. {_SAMPLE}"
                )


def notes_on_units(spread: Spread) -> Iterator[str]:
    """A note if the limit on units has made a lattice too coarse."""
    bases = [each for each in spread.peak.conditional.regression.bases if isinstance(each, SmoothBasis)]
    if max((each.thinning for each in bases), default=1) > _COARSE:
        yield f"A smooth needs more units than the approximation allows, so its intervals are too narrow. {_SAMPLE}"


def note_on_scalars(scalars: Sequence[str], modelled: Sequence[str]) -> str:
    """A note on a family whose scalars are fitted in turn with its parameters' predictors."""
    return (
        f"The approximation takes {' and '.join(scalars)} to be independent of {' and '.join(modelled)}, so their "
        f"intervals may be too narrow. {_SAMPLE}"
    )
