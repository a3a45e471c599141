"""What models have in common: drawing from the prior, and for those with Poisson centers, the samplers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import ClassVar, Self, cast

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.data.checks import check_count, resolve_seed
from porbnet_stan.data.containers import Source
from porbnet_stan.data.design import Design
from porbnet_stan.families.base import Family
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.fitting import fit_model
from porbnet_stan.models.options import CHAINS, ENGINE, SAMPLER, FitOptions, Venue, check_method
from porbnet_stan.models.reading import Reading
from porbnet_stan.records import Specification
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.fit import Fit, warned
from porbnet_stan.results.misfits.advice import write_formula
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.terms.smooth_prior import Smooth


class Model(Specification, ABC):
    """What every model offers the workflows. Subclasses are frozen dataclasses."""

    family: Family | None  # None leaves the noise to the data
    fit: Callable[..., Fit]  # whose options differ between models
    figure: ClassVar[str] = "curve"  # how a fit is drawn, as a key of `FIGURES` in results/plots.py

    @abstractmethod
    def read(self, x: Source, y: Source, data: Source, reading: Reading) -> Design:
        """The user's rows, checked for this model."""

    @abstractmethod
    def bind(self, design: Design) -> BoundModel:
        """The model with its defaults filled in from the rows, and on the sampler's scale."""

    @property
    def plain_family(self) -> Family:
        """The family, or if that is left to the data, the one that stays unless they prefer another."""
        return Gaussian() if self.family is None else self.family

    def smooth_prior(self, text: str) -> Smooth | None:
        """The prior of the smooth of f that is written so, in a model whose smooths take a warp."""
        return None

    def with_smooth(self, text: str, **changes: object) -> Self:
        """The model with other options for that smooth."""
        raise NotImplementedError

    def advise_term(self, bound: BoundModel, term: str, columns: Sequence[object]) -> str:
        """A sentence that says what to type for one more term, which uses the given columns."""
        return write_formula(bound, term, columns)

    def stated(self, design: Design) -> Self:
        """The model with its defaults filled in from the rows."""
        return cast(Self, self.bind(design).model)

    def fit_design(self, design: Design, **options: object) -> Fit:
        """A fit to rows that have been read already."""
        return self.fit(design, None, **options)

    def covering(self, design: Design) -> Self:
        """The model as it must be if a fit to some of these rows is to predict the others."""
        return self

    def within(self, stated: Self) -> Self:
        """The same as `covering`, given the model with the defaults for all the rows filled in."""
        return self

    def portable(self, bound: BoundModel) -> Self:
        """The same model with no code of the user's in it, so that a file can hold it."""
        if not (self.family and self.family.formulas):
            return self
        smooths = {option: each.smooths.values() for option, each in bound.parameters.items()}
        return self.with_options(family=self.family.portable(smooths, bound.design.x))


class Generative(Model):
    """A model whose prior can be sampled."""

    def sample_prior(
        self,
        x: Source,
        y: Source = None,
        *,
        data: Source = None,
        draws: int = 1000,
        seed: int | None = None,
        missing: str = "raise",
    ) -> PriorDraws:
        """Independent draws from the prior. Stan is not needed.

        Parameters
        ----------
        x, y, data, missing
            As for a fit, but only to scale the defaults. Without y, they suit a mean of 0 and an sd of 1.
        draws : int
        seed : int, optional
        """
        check_count("draws", draws)
        rng = np.random.default_rng(resolve_seed(seed))
        return PriorDraws(self.simulate(self.read(x, y, data, Reading(missing, prior=True)), draws, rng))

    @abstractmethod
    def simulate(self, design: Design, draws: int, rng: np.random.Generator) -> Ensemble:
        """Independent draws from the prior."""

    @abstractmethod
    def rescaled(self, length: float, height: float) -> Self:
        """A model that has no defaults left, with its lengthscale and the size of f − b multiplied by these."""


class PoissonModel(Generative):
    """A network whose centers are a Poisson process."""

    def fit(
        self,
        x: Source,
        y: Source,
        *,
        data: Source = None,
        method: str = "mcmc",
        chains: int = CHAINS,
        cores: int | None = None,
        draws: int | None = None,
        warmup: int | None = None,
        seed: int | None = None,
        progress: bool = True,
        sampler: str = SAMPLER,
        engine: str = ENGINE,
        missing: str = "raise",
        executor: Executor | None = None,
        checkpoint: str | PathLike | None = None,
        max_seconds: float | None = None,
    ) -> PoRBNetFit:
        """Find the posterior. Warns with `ConvergenceWarning` or `MisfitWarning` if `Fit.diagnose` finds fault.

        Ctrl-C returns the draws so far, or in warm-up the Laplace approximation, in a fit whose ``complete`` is False.

        Parameters
        ----------
        x, y : array_like, str or list of str
            Of shapes (rows,) or (rows, inputs), and (rows,); or names of columns of `data`. x may hold dates.
        data : DataFrame, optional
            Of pandas or polars. It also holds the columns that `linear` and the family name. Without it,
            a DataFrame x may hold them.
        method : {"mcmc", "laplace"}
            "mcmc" samples the exact posterior with Stan. "laplace" approximates it in about a second, and needs no
            Stan. It takes only `draws`, `cores`, `seed`, `progress`, `missing` and `max_seconds`.
        chains : int
        cores : int, optional
            Processes to use; by default, one for each chain or processor. The draws do not depend on it.
        draws : int, optional
            For each chain. By default, sampling goes on until `Fit.diagnose` passes or a limit is reached.
            With "laplace" they are independent, and the default is 1,000.
        warmup : int, optional
            Sweeps of each chain that adapt the sampler and are dropped: 300, or 500 for the paper's sampler. Without
            `draws`, the default sampler tries fewer first.
        seed : int, optional
        progress : bool
            Whether to show a progress bar, which estimates the time left from the mixing so far.
        sampler : {"collapsed", "paper"}
            Both have the same posterior. The paper's is far slower, and covers one input with constant Gaussian noise.
        engine : {"auto", "resident", "cmdstanpy"}
            How Stan is run. "auto" keeps it loaded if that builds, and otherwise goes through cmdstanpy.
        missing : {"raise", "drop"}
            What to do about rows in which a column that the model uses has no value.
        executor : concurrent.futures.Executor, optional
            Runs the chains, in place of `cores` processes. The draws do not depend on it.
        checkpoint : path, optional
            A file that holds the run's state as it goes, and at last the fit. If it exists, the same call goes on
            from there, to the draws that an unbroken run would give.
        max_seconds : float, optional
            Stop this long after the call, as Ctrl-C would.
        """
        options = FitOptions(chains, draws, warmup, seed, sampler, engine)
        venue = Venue(cores, executor, progress, max_seconds)
        check_method(method, options, venue, checkpoint)
        return warned(fit_model(self, self.read(x, y, data, Reading(missing)), method, options, venue, checkpoint))

    def simulate(self, design: Design, draws: int, rng: np.random.Generator) -> Ensemble:
        bound = self.bind(design)
        return Ensemble(bound, simulate_prior(bound, draws, rng))
