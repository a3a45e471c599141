"""One predictor's approximate posterior: a mixture of Gaussians, one for each draw of its hyperparameters."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.laplace.evidence import Evidence
from porbnet_stan.laplace.networks import Drawer
from porbnet_stan.laplace.search import Peak, search_again
from porbnet_stan.laplace.spread import Spread

_COMPONENTS = 16, 32  # the fewest and the most
_WORK_OF_COMPONENTS = 1e10  # in floating point operations, which sets their number within those limits
_LEAST_THREADED_WORK = 5e7  # of one component; with less, threads would only wait for each other
_RESTARTS = 2

Vary = Callable[[np.random.Generator], Evidence]  # gives the evidence under a draw of the other predictors


class Mixture:
    """It measures the spread around a peak when it is made. If that finds higher ground, the search goes on there."""

    def __init__(self, peak: Peak, keep_going: Callable[[], bool]) -> None:
        self.spread, self._keep_going = Spread(peak, keep_going), keep_going
        for _ in range(_RESTARTS):
            if self.spread.higher is not None and keep_going():
                peak = search_again(peak, peak.evidence, self.spread.higher, keep_going)
                self.spread = Spread(peak, keep_going)
        self.peak, self._work = peak, peak.conditional.regression.work
        self.size = 2 * int(np.clip(_WORK_OF_COMPONENTS / self._work, *_COMPONENTS) / 2)

    def draw(self, count: int, rng: np.random.Generator, threads: int, vary: Vary | None = None) -> Draws:
        """So many draws, in random order. They do not depend on the number of threads."""
        peak, drawer = self.peak, Drawer(self.peak.evidence)
        wanted = min(count, self.size) if len(self.spread.center) or vary else 1
        offsets, generators = self.spread.draw(wanted, rng), rng.spawn(wanted)
        sizes = np.diff(np.arange(wanted + 1) * count // wanted)
        pairs = [(each.process, scales) for each, scales in zip(peak.evidence.coordinates, peak.scales, strict=True)]
        remainders = [p.draw_remainders(s, wanted, rng) if p and s else None for p, s in pairs]

        def component(number: int) -> Draws:
            with np.errstate(all="ignore"):
                own = [None if each is None else each[number] for each in remainders]
                evidence = vary(generators[number]) if vary else peak.evidence
                conditional, of_noise = self.spread.conditional(offsets[number], own, evidence)
                return drawer(conditional, of_noise, int(sizes[number]), generators[number])

        parts = list(self._while_allowed(component, wanted, threads if self._work >= _LEAST_THREADED_WORK else 1))
        if len(parts) < wanted:  # the mode stands in for the components that there was no time for
            parts.append(drawer(peak.conditional, None, int(sizes[len(parts) :].sum()), rng))
        draws = Draws.join(parts).take(rng.permutation(count))
        return drawer.with_scales(draws, [p.draw_scales(s, count, rng) if p and s else {} for p, s in pairs])

    def draw_at_rows(self, rng: np.random.Generator) -> np.ndarray:
        """One draw of the predictor at the training rows, with its hyperparameters at their mode."""
        mode = self.peak.conditional
        return mode.regression.at_rows(
            mode.latent + mode.regression.factor.colour(rng.standard_normal(len(mode.latent)))
        )

    def _while_allowed(self, task: Callable[[int], Draws], count: int, threads: int) -> Iterator[Draws]:
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, count, threads):
                if not self._keep_going():
                    return
                some = range(first, min(first + threads, count))
                yield from pool.map(task, some) if threads > 1 else map(task, some)
