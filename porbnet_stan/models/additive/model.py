"""The additive model, whose terms a formula names."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from porbnet_stan.binding.confounding import refuse_lone_rows
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.data.checks import check_count, resolve_seed
from porbnet_stan.data.containers import Source
from porbnet_stan.data.design import Design
from porbnet_stan.families.base import Family, check_family
from porbnet_stan.formula.parse import parse_formula
from porbnet_stan.formula.syntax import Equation
from porbnet_stan.models.additive.binding import bind_model
from porbnet_stan.models.additive.siting import Siting
from porbnet_stan.models.base import Model
from porbnet_stan.models.fitting import fit_model
from porbnet_stan.models.options import CHAINS, ENGINE, SAMPLER, FitOptions, Venue, check_method
from porbnet_stan.models.reading import Reading, read_formula
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.fit import warned
from porbnet_stan.results.misfits.advice import change_formula
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.terms.formula import Formula, Request, TermPrior
from porbnet_stan.terms.smooth_prior import Smooth


@dataclass(frozen=True)
class Additive(Model):
    """A bias plus the terms of a formula: smooths that each learn a local lengthscale, linear terms and group effects.

    For example, ``Additive("height ~ s(age, by=sex) + (1 + age | child)").fit(data)``.

    Parameters
    ----------
    formula : str
        ``s(x)`` is a smooth of one to three inputs, which takes ``by=g`` or ``period=P``, and ``z:s(x)`` is a
        coefficient of z that varies with x. ``x``, ``a:b`` and ``a*b`` are linear. ``(1 + x | g)``, ``(s(x) | g)`` and
        ``(s(x, period=P) | g)`` are group effects. ``log``, ``sqrt`` and ``log1p`` may be applied to a column, and a
        name with spaces goes in backticks. A formula is only parsed, and never run as code.
    family : a family, such as Gaussian or Poisson, optional
        How y scatters around f. By default the data choose a Gaussian noise: constant, varying, serial or both.
    priors : dict, optional
        The keys are terms as the formula writes them. A smooth takes a `Smooth`. A linear term takes the sd of its
        coefficients' normal priors, which by default is 2.5 times the sd of y, divided by its numeric columns' sds. A
        group term takes the sd of its effects as a number or a prior, or a list with one for each effect. The default
        is half-normal, on the scale of y's sd.
    bias_mean, bias_sd : float, optional
        The normal prior of the bias. The defaults are the mean and sd of y. The sd is wider beside a product whose
        numbers are not centred, since the bias is then f where they are zero.
    """

    formula: str
    _: KW_ONLY
    family: Family | None = None
    priors: Mapping[str, TermPrior] | None = field(default=None, hash=False)
    bias_mean: float | None = None
    bias_sd: float | None = None

    figure = "terms"

    def __post_init__(self) -> None:
        check_family(self.plain_family)
        object.__setattr__(self, "priors", self.mean.priors)

    def fit(
        self,
        data: Source,
        *,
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

        Parameters
        ----------
        data : DataFrame
            Of pandas or polars, with the columns that the formula and the family name.
        method : {"mcmc", "laplace"}
            Explore with "laplace", which takes about a second, and confirm with "mcmc", which is exact.
        chains, cores, draws, warmup, seed, progress, sampler, engine, missing, executor, checkpoint, max_seconds
            As for `PoRBNet.fit`. The paper's sampler covers no formula.
        """
        options = FitOptions(chains, draws, warmup, seed, sampler, engine)
        venue = Venue(cores, executor, progress, max_seconds)
        check_method(method, options, venue, checkpoint)
        design = self.read(None, None, data, Reading(missing))
        return warned(fit_model(self, design, method, options, venue, checkpoint))

    def sample_prior(
        self, data: Source, *, draws: int = 1000, seed: int | None = None, missing: str = "raise"
    ) -> PriorDraws:
        """Independent draws from the prior. Stan is not needed.

        Parameters
        ----------
        data, missing
            As for a fit, but only to scale the defaults. Without the response, they suit a mean of 0 and an sd of 1.
        draws : int
        seed : int, optional
        """
        check_count("draws", draws)
        design = read_formula(self.parsed, data, self.plain_family, Reading(missing, prior=True))
        rng, bound = np.random.default_rng(resolve_seed(seed)), self._bind(design)
        return PriorDraws(Ensemble(bound, simulate_prior(bound, draws, rng)))

    @cached_property
    def mean(self) -> Formula:
        """The right side of the formula, with its priors."""
        terms = " + ".join(map(str, parse_formula(self.formula).terms)) or "1"
        return Formula(f"~ {terms}", priors=self.priors, bias_mean=self.bias_mean, bias_sd=self.bias_sd)

    @cached_property
    def parsed(self) -> Equation:
        return Equation(parse_formula(self.formula).response, self.mean.terms)

    def read(self, x: Source, y: Source, data: Source, reading: Reading) -> Design:
        if y is not None or (x is not None and data is not None):
            raise TypeError("The formula names the columns, so an Additive model takes no x or y. Pass only data=.")
        data = x if data is None else data
        return data if isinstance(data, Design) else read_formula(self.parsed, data, self.plain_family, reading)

    def fit_design(self, design: Design, **options: Any) -> PoRBNetFit:
        return self.fit(design, **options)

    def bind(self, design: Design) -> BoundModel:
        refuse_lone_rows(bound := self._bind(design))
        return bound

    def _bind(self, design: Design) -> BoundModel:
        return bind_model(self.mean.request, Siting(), self.plain_family, design, self._stated)

    def _stated(self, mean: Request, family: Family) -> Self:
        return replace(self, family=family, priors=mean.priors, bias_mean=mean.bias_mean, bias_sd=mean.bias_sd)

    def advise_term(self, bound: BoundModel, term: str, columns: Sequence[object]) -> str:
        return change_formula(bound, term, columns)

    def smooth_prior(self, text: str) -> Smooth:
        return self.mean.request.smooth(text)

    def with_smooth(self, text: str, **changes: object) -> Self:
        return replace(self, priors=self.mean.with_smooth(text, **changes).priors)

    def portable(self, bound: BoundModel) -> Self:
        return replace(
            super().portable(bound), priors=self.mean.portable(bound.mean.smooths.values(), bound.design.x).priors
        )
