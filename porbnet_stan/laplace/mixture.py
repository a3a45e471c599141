"""One predictor's approximate posterior: a mixture of Gaussians, one for each draw of its hyperparameters."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.laplace.coupling import Coupling
from porbnet_stan.laplace.evidence import Conditional, Evidence
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.networks import Drawer
from porbnet_stan.laplace.parameters import anchored
from porbnet_stan.laplace.search import Peak, search_again
from porbnet_stan.laplace.spread import Offset, Spread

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

    def draw(
        self,
        count: int,
        rng: np.random.Generator,
        threads: int,
        vary: Vary | None = None,
        partner: "tuple[Coupling, Mixture] | None" = None,
    ) -> Draws:
        """So many draws, in random order, with those of any `partner`. They do not depend on the number of threads."""
        wanted = min(count, self.size) if len(self.spread.center) or vary else 1
        own, generators = Components(self, wanted, rng), rng.spawn(wanted)
        sizes = np.diff(np.arange(wanted + 1) * count // wanted)
        others = {partner[0].option: Components(partner[1], wanted, rng)} if partner else {}

        def component(number: int | None, size: int, rng: np.random.Generator) -> Draws:
            with np.errstate(all="ignore"):
                conditional, of_noise = own.at(number, vary(rng) if vary else None)
                if not partner:
                    return own.drawer(conditional, of_noise, rng.standard_normal((len(conditional.latent), size)), rng)
                ((option, other),) = others.items()
                white, of_other = partner[0].whites(conditional, second := other.at(number)[0], size, rng)
                parameters = {option: other.drawer(second, None, of_other, rng).terms}
                return replace(own.drawer(conditional, of_noise, white, rng), parameters=parameters)

        threads = threads if self._work >= _LEAST_THREADED_WORK else 1
        parts = list(self._while_allowed(lambda n: component(n, int(sizes[n]), generators[n]), wanted, threads))
        if len(parts) < wanted:  # the mode stands in for the components that there was no time for
            parts.append(component(None, int(sizes[len(parts) :].sum()), rng))
        draws = own.with_scales(Draws.join(parts).take(rng.permutation(count)), rng)
        parameters = {o: each.with_scales(Draws(count, draws.parameters[o], {}, {}), rng) for o, each in others.items()}
        return replace(draws, parameters={option: each.terms for option, each in parameters.items()})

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


class Components:
    """Draws of a mixture's hyperparameters, each of which gives a conditional."""

    def __init__(self, mixture: Mixture, count: int, rng: np.random.Generator) -> None:
        self._spread, self._peak, self.drawer = mixture.spread, mixture.peak, Drawer(mixture.peak.evidence)
        self._offsets = self._spread.draw(count, rng)
        self._pairs = [(c.process, s) for c, s in zip(self._peak.evidence.coordinates, self._peak.scales, strict=True)]
        self._remainders = [p.draw_remainders(s, count, rng) if p and s else None for p, s in self._pairs]

    def at(self, number: int | None, evidence: Evidence | None = None) -> tuple[Conditional, np.ndarray | None]:
        """One draw's conditional, or without a number the mode's, and the remainder of the noise's process."""
        if number is None:
            return self._peak.conditional, None
        remainders = [None if each is None else each[number] for each in self._remainders]
        return self._spread.conditional(self._offsets[number], remainders, evidence or self._peak.evidence)

    def with_scales(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """The draws with those of the processes' scales."""
        scales = [p.draw_scales(s, len(draws), rng) if p and s else {} for p, s in self._pairs]
        return self.drawer.with_scales(draws, scales)


def draw_predictors(
    mean: Mixture,
    others: Mapping[str, Mixture],
    family: FamilyLikelihood,
    count: int,
    rng: np.random.Generator,
    threads: int,
) -> Draws:
    """Draws of all the predictors. Each of the mean's components is given a draw of the others, or is coupled to it."""
    partner, evidence = None, mean.peak.evidence
    family = family.given({name: each.peak.conditional.expansion.f for name, each in others.items()})
    family = anchored(family, evidence, mean.peak.conditional)
    if option := family.rival:
        center, _ = mean.spread.conditional(Offset(0 * mean.spread.center, 0), [None] * len(evidence.places), evidence)
        partner = Coupling(option, family, evidence, center), others[option]
    rest = {name: each for name, each in others.items() if name != option}

    def vary(own: np.random.Generator) -> Evidence:
        return evidence.under(family.given({name: each.draw_at_rows(own) for name, each in rest.items()}))

    draws = mean.draw(count, rng, threads, vary if others else None, partner)
    terms = {name: each.draw(count, rng, threads).terms for name, each in rest.items()} | {**draws.parameters}
    free = np.array([[*map(each.unconstrain, draws.family[each.name])] for each in family.coordinates.scalars]).T
    parameters = {
        name: tuple(
            own | {"bias": own["bias"] + family.shift(name, free)} if "bias" in own else own
            for own in map(dict, terms[name])
        )
        for name in others
    }
    return replace(draws, parameters=parameters)
