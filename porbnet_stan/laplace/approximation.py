"""The steps of Laplace's method: find the hyperparameters' mode, measure their spread, and mix over draws of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.joint_prior import PartStart, Start
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.laplace.evidence import Evidence, Unreachable
from porbnet_stan.laplace.networks import Drawer
from porbnet_stan.laplace.search import Peak, Search, covariance_at, find_mode
from porbnet_stan.laplace.smooths import SmoothBasis
from porbnet_stan.laplace.spread import Spread

__all__ = ["Approximation", "Result", "Unreachable"]

_COMPONENTS = 16, 40  # the fewest and the most
_WORK_OF_COMPONENTS = 1e10  # in floating point operations, which sets their number within those limits
_LEAST_THREADED_WORK = 5e7  # of one component; with less, threads would only wait for each other
_RESTARTS = 2
_DISPERSION = 1.5  # of the chains' starts, in posterior sds
_DECIMALS = 2  # of a start, so that the rounding errors of a search, as under other units, change no draw
_SKEWED, _MANY_SKEWED = 1.25, 0.1  # a row's sd of f times the slope of its log weight; and a share of the rows
_LEAST_GROUP_INFORMATION = 1.0  # on its intercept, on the scale of the link
_COARSE = 1.5  # the factor by which a lattice may be thinned without a note
_SAMPLE = 'Use method="mcmc", which is exact.'


class Result(NamedTuple):
    """Draws, with all that is known of their worth."""

    draws: Draws
    components: int  # the draws of the hyperparameters that they share
    steps: int  # of the search
    problems: tuple[str, ...]
    notes: tuple[str, ...]


class Approximation:
    """It finds the mode when it is made. `keep_going` is asked between steps, and may end the work early."""

    def __init__(self, bound: BoundModel, most_crossed: int, keep_going: Callable[[], bool]) -> None:
        self.bound, self._evidence = bound, Evidence(bound, most_crossed)
        self.peak = find_mode(self._evidence, keep_going)

    def starts(self, count: int, rng: np.random.Generator) -> list[Start]:
        """Draws of the hyperparameters that lie farther apart than the posterior's, so that R-hat can tell."""
        evidence, peak = self._evidence, self.peak
        root, starts = np.linalg.cholesky(covariance_at(evidence, peak)), []
        steps = _DISPERSION * rng.standard_normal((count, len(root))).clip(-2, 2) @ root.T
        for free in np.round(peak.conditional.free + steps, _DECIMALS):
            parts = []
            for coordinates, own, scales in zip(evidence.coordinates, evidence.places, peak.scales, strict=True):
                values, whitened = coordinates.values(free[own]), np.empty(0)
                if (process := coordinates.process) and scales:
                    values |= {name: each[0] for name, each in process.draw_scales(scales, 1, rng).items()}
                    remainder = process.draw_remainders(scales, 1, rng)[0]
                    whitened = process.whiten(free[own][coordinates.of_process], remainder, values).round(_DECIMALS)
                parts.append(PartStart({name: np.float64(each) for name, each in values.items()}, whitened))
            of_part = dict(zip(evidence.parts, parts, strict=False))
            smooths, groups = ([of_part[p] for p in each] for each in (evidence.smooths, evidence.groups))
            starts.append(Start(parts[-1], smooths, groups))
        return starts

    def draw(self, count: int, rng: np.random.Generator, threads: int, keep_going: Callable[[], bool]) -> Result:
        """So many draws, in random order. They do not depend on the number of threads."""
        evidence, spread = self._evidence, self._spread(keep_going)
        peak, work, drawer = spread.peak, spread.peak.conditional.regression.work, Drawer(evidence)
        wanted = min(count, 2 * int(np.clip(_WORK_OF_COMPONENTS / work, *_COMPONENTS) / 2)) if len(spread.center) else 1
        offsets, generators = spread.draw(wanted, rng), rng.spawn(wanted)
        sizes = np.diff(np.arange(wanted + 1) * count // wanted)
        pairs = [(each.process, scales) for each, scales in zip(evidence.coordinates, peak.scales, strict=True)]
        remainders = [p.draw_remainders(s, wanted, rng) if p and s else None for p, s in pairs]

        def component(number: int, size: int) -> Draws:
            with np.errstate(all="ignore"):
                own = [None if each is None else each[number] for each in remainders]
                conditional, of_noise = spread.conditional(offsets[number], own)
                return drawer(conditional, of_noise, size, generators[number])

        parts: list[Draws] = []
        threads = threads if work >= _LEAST_THREADED_WORK else 1
        with ThreadPoolExecutor(threads) as pool:
            while (done := len(parts)) < wanted and keep_going():
                some = range(done, min(done + threads, wanted))
                parts += (pool.map if threads > 1 else map)(component, some, sizes[some])
        if len(parts) < wanted:  # the mode stands in for the components that there was no time for
            parts.append(drawer(peak.conditional, None, int(sizes[len(parts) :].sum()), rng))
        draws = Draws.join(parts).take(rng.permutation(count))
        draws = drawer.with_scales(draws, [p.draw_scales(s, count, rng) if p and s else {} for p, s in pairs])
        return Result(draws, len(parts), peak.steps, tuple(_problems(spread)), tuple(self._notes(spread)))

    def _spread(self, keep_going: Callable[[], bool]) -> Spread:
        """The spread around the mode. If a probe finds higher ground, the search goes on from there."""
        evidence, spread = self._evidence, Spread(self._evidence, self.peak, keep_going)
        for _ in range(_RESTARTS):
            if spread.higher is None or not keep_going():
                break
            try:
                start = evidence.at(spread.higher, spread.peak.conditional)
            except np.linalg.LinAlgError:
                break
            peak: Peak = Search(evidence, start, spread.peak.scales, keep_going).finish()
            spread = Spread(evidence, peak._replace(steps=peak.steps + spread.peak.steps), keep_going)
        return spread

    def _notes(self, spread: Spread) -> Iterator[str]:
        if (share := np.mean(np.abs(spread.skewness) > _SKEWED)) > _MANY_SKEWED:
            yield (
                f"At {share:.0%} of the rows the data only bound f, as few events, separated outcomes or very small "
                f"groups do. Laplace's approximation is poor there, in its intervals and in any group sd. {_SAMPLE}"
            )
        elif spread.skewness.any():
            weights = spread.peak.conditional.expansion.weights
            for part in self._evidence.groups:
                if np.median(np.bincount(part.codes, weights)[np.unique(part.codes)]) < _LEAST_GROUP_INFORMATION:
                    yield (
                        f"A typical group of {part.term.text} says less than four binary rows or one event would, so "
                        f"Laplace's approximation makes the groups' sd too small. {_SAMPLE}"
                    )
        bases = [each for each in spread.peak.conditional.regression.bases if isinstance(each, SmoothBasis)]
        if max((each.thinning for each in bases), default=1) > _COARSE:
            yield f"A smooth needs more units than the approximation allows, so its intervals are too narrow. {_SAMPLE}"


def _problems(spread: Spread) -> Iterator[str]:
    if not spread.peak.found:
        yield (
            f"The optimiser stopped after {spread.peak.steps} steps without finding the mode of the hyperparameters. "
            f"{_SAMPLE} Or fix those that the data say little of, or give them narrower priors."
        )
    elif not spread.concave:
        yield (
            "The Hessian of the hyperparameters is not positive definite where the optimiser stopped, so their "
            f"posterior has a ridge or several modes. {_SAMPLE} Or drop a term that another can stand in for."
        )
