"""The stationary Gaussian process."""

import itertools
import math
import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from porbnet_stan.baselines.base import Baseline, Extent, check_rows
from porbnet_stan.baselines.gp_fit import GPFit, GPPosterior, basis_of
from porbnet_stan.baselines.linear import EvenBasis, LinearModel
from porbnet_stan.baselines.scaled import NO_ROWS, Observed, sorted_rows, x_unit
from porbnet_stan.baselines.term import with_curve
from porbnet_stan.binding.draws import Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.data.checks import check_count, resolve_seed
from porbnet_stan.data.containers import Source
from porbnet_stan.data.dates import in_days
from porbnet_stan.data.design import Design
from porbnet_stan.data.quantities import Interval, Length
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.families.noise import LEAST_NOISE
from porbnet_stan.models.reading import Reading
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.numerics.threads import single_thread
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.parameters.time_options import model_in_time
from porbnet_stan.priors import Prior
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.run import Kind, Run

MOST_ROWS = 10_000
# The limits of the search: the lengthscale is in ranges of x, and the amplitude and noise are in sds of y.
_LONGEST, _AMPLITUDES, _NOISES = 10.0, (1e-3, 1e3), (LEAST_NOISE, 10.0)


@dataclass(frozen=True, kw_only=True)
class GP(Baseline):
    """A Gaussian process with the covariance amplitude² exp(−(x − x')² / (2 lengthscale²)).

    Of `lengthscale`, `amplitude` and the noise sd, those that are left out maximise the marginal likelihood. They
    take no priors.

    Parameters
    ----------
    lengthscale : float, optional
        In the units of x. The search goes up to ten times its range.
    min_lengthscale : float, optional
        Where the search stops. The default is the mean gap between values of x, but at least 1/500 of the range.
    amplitude : float, optional
    bias_mean : float, optional
        The prior mean of f. The default is the mean of y.
    family : Gaussian
        With a constant noise.
    region : (float, float), optional
        Where f can be predicted. It does not change the fit. By default it reaches past each end of x by half of the
        range, or up to the whole range for very smooth data.
    """

    lengthscale: Length | None = None
    min_lengthscale: Length | None = None
    amplitude: float | None = None
    region: Interval | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.family.sd, Prior):
            raise TypeError("A GP's noise sd takes a value, not a prior. Leave it out to maximise the likelihood.")

    def fit(
        self,
        x: Source,
        y: Source,
        *,
        data: Source = None,
        draws: int = 4000,
        seed: int | None = None,
        missing: str = "raise",
    ) -> GPFit:
        """Fit at most 10,000 rows. Stan is not needed.

        Parameters
        ----------
        x, y, data, seed, missing
            As for `PoRBNet.fit`.
        draws : int
            The number of independent draws of f, given the hyperparameters.
        """
        check_count("draws", draws)
        seed, started, design = resolve_seed(seed), time.perf_counter(), self.read(x, y, data, Reading(missing))
        bound = self.bind(design)
        bound, found = self._draw(bound, sorted_rows(bound), draws, np.random.default_rng(seed))
        run = Run(self, {"draws": draws, "seed": seed}, "exact", Kind.EXACT, seed, 1, time.perf_counter() - started)
        return GPFit(GPPosterior(bound, found, run))

    def defaults(self, data: Extent) -> dict[str, object]:
        length = in_days(or_default(self.lengthscale, math.inf))
        if length < in_days(or_default(self.min_lengthscale, 0.0)):
            raise ValueError("lengthscale is below min_lengthscale. The bound is only for one that is left out.")
        shortest = data.span * max(1 / (data.distinct - 1), 1 / 500)  # below the gaps, f could pass for noise
        return {"region": data.region, "min_lengthscale": min(shortest, length)}

    def noise_default(self, data: Extent) -> Gaussian:
        return self.family

    def bind(self, design: Design) -> BoundModel:
        check_rows(self, design, MOST_ROWS)
        bound = super().bind(design)
        model, y_unit = bound.in_days, bound.y_scaling.unit
        given, units = (model.lengthscale, model.amplitude, model.family.sd), (x_unit(bound), y_unit, y_unit)
        best = [DIMENSIONS[1].typical_lengthscale, 1.0, 0.5]
        if design.y is not None:
            fixed = [None if value is None else value / unit for value, unit in zip(given, units, strict=True)]
            with single_thread():
                best = _maximise(*sorted_rows(bound), model.min_lengthscale / x_unit(bound), *fixed)
        lengthscale, amplitude, sd = map(or_default, given, np.multiply(best, units).tolist())
        lengthscale = max(lengthscale, model.min_lengthscale)
        model = replace(model, lengthscale=lengthscale, amplitude=amplitude, family=Gaussian(sd=sd))
        return replace(bound, in_days=model, model=model_in_time(model, self, design.inputs))

    def simulate(self, design: Design, draws: int, rng: np.random.Generator) -> Ensemble:
        return Ensemble(*self._draw(self.bind(design), NO_ROWS, draws, rng))

    def rescaled(self, length: float, height: float) -> "GP":
        return Baseline.rescaled(replace(self, min_lengthscale=None), length, height)

    def _draw(
        self, bound: BoundModel, rows: Observed, count: int, rng: np.random.Generator
    ) -> tuple[BoundModel, Draws]:
        """Draw f exactly, given the rows. Returns the model with its term, and the draws."""
        (x, y), noise_sd = rows, bound.in_days.family.sd / bound.y_scaling.unit
        model, (basis, amplitude) = bound.in_days, basis_of(bound)
        with single_thread():
            linear = LinearModel.of(amplitude * basis(x), y)
            weights = amplitude * linear.draw(noise_sd, count, rng)
        pairs = {
            "noise_sd": (self.family.sd, model.family.sd),
            "amplitude": (self.amplitude, model.amplitude),
            "lengthscale": (self.lengthscale, model.lengthscale),
        }
        chosen = {name: np.full(count, value) for name, (given, value) in pairs.items() if given is None}
        level = Networks.of_one_size(0.0, 1.0, np.empty((count, 0)), np.full(count, math.log(basis.lengthscale)))
        networks = basis.networks(weights, np.zeros(count))
        return with_curve(bound, networks, level, np.full(count, noise_sd), chosen)


def _maximise(
    x: np.ndarray,
    y: np.ndarray,
    shortest: float,
    lengthscale: float | None,
    amplitude: float | None,
    noise_sd: float | None,
) -> list[float]:
    """The lengthscale, amplitude and noise sd that maximise the marginal likelihood. Those given stay fixed.

    The likelihood often has several peaks along the lengthscale, so each peak of a grid is climbed.
    """
    from scipy.optimize import minimize, minimize_scalar  # slow to import

    bounds = np.log(
        [_AMPLITUDES if amplitude is None else [amplitude] * 2, _NOISES if noise_sd is None else [noise_sd] * 2]
    )
    starts = list(itertools.product(*(np.unique(np.linspace(low, high, 9)) for low, high in bounds)))

    def profile(log_length: float) -> tuple[float, list[float]]:
        linear = LinearModel.of(EvenBasis.covering(0, 1, math.exp(log_length))(x), y)

        def loss(logs: ArrayLike) -> float:
            return -linear.log_evidence(*np.exp(logs))

        found = minimize(loss, min(starts, key=loss), bounds=bounds)
        return found.fun, np.exp([log_length, *found.x]).tolist()

    if lengthscale is not None:
        return profile(math.log(lengthscale))[1]
    longest = max(_LONGEST, 2 * shortest)
    grid = np.linspace(math.log(shortest), math.log(longest), 2 + round(2 * math.log2(longest / shortest)))
    tried = [profile(each) for each in grid]
    losses = np.array([np.inf, *(loss for loss, _ in tried), np.inf])
    peaks = np.flatnonzero((losses[1:-1] < losses[:-2]) & (losses[1:-1] <= losses[2:])).tolist()
    for peak in sorted(peaks, key=lambda i: tried[i][0])[:3]:
        between = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
        tried.append(profile(minimize_scalar(lambda at: profile(at)[0], bounds=between, options={"xatol": 1e-4}).x))
    return min(tried)[1]
