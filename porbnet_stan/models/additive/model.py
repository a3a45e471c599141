"""The additive model, whose terms a formula names."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from porbnet_stan.binding.confounding import refuse_lone_rows
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.simulate import simulate_prior
from porbnet_stan.data.checks import check_count, check_number, resolve_seed
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import own_column
from porbnet_stan.families.base import Family, check_family
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.formula.parse import parse_formula, parse_terms
from porbnet_stan.formula.syntax import Formula, FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.models.additive.binding import Binder
from porbnet_stan.models.additive.rows import read_rows
from porbnet_stan.models.base import Model
from porbnet_stan.models.fitting import fit_model
from porbnet_stan.models.options import CHAINS, ENGINE, SAMPLER, FitOptions, Venue, check_method
from porbnet_stan.parameters.settings import check_setting
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.prior import PriorDraws
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.smooth_prior import Smooth


@dataclass(frozen=True)
class Additive(Model):
    """A bias plus the terms of a formula: smooths that each learn a local lengthscale, linear terms and group effects.

    For example, ``Additive("height ~ s(age, by=sex) + (1 + age | child)").fit(data)``.

    Parameters
    ----------
    formula : str
        ``s(x)`` is a smooth of one to three inputs, which takes ``by=g`` or ``period=P``. ``x``, ``a:b`` and ``a*b``
        are linear. ``(1 + x | g)`` and ``(s(x) | g)`` are group effects. ``log``, ``sqrt`` and ``log1p`` may be applied
        to a column, and a name with spaces goes in backticks. A formula is only parsed, and never run as code.
    family : Gaussian, StudentT, LogNormal, Gamma, Beta, Binomial, BetaBinomial, Poisson or NegativeBinomial
        How y scatters around f.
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
    family: Family = field(default_factory=Gaussian)
    priors: Mapping[str, Any] | None = field(default=None, hash=False)
    bias_mean: float | None = None
    bias_sd: float | None = None

    def __post_init__(self) -> None:
        check_family(self.family)
        for name in ("bias_mean", "bias_sd"):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, positive=name != "bias_mean")
        object.__setattr__(self, "priors", _checked_priors(self.priors, self.parsed))

    def fit(
        self,
        data: Any,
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
        design = self.read(None, None, data, missing)
        return fit_model(self, design, method, options, venue, checkpoint)._warned()

    def sample_prior(
        self, data: Any, *, draws: int = 1000, seed: int | None = None, missing: str = "raise"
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
        design = read_rows(self.parsed, data, self.family, missing, prior=True)
        rng, bound = (np.random.default_rng(resolve_seed(seed)), Binder(self, design).bind())
        return PriorDraws(Ensemble(bound, simulate_prior(bound, draws, rng)))

    @cached_property
    def parsed(self) -> Formula:
        """The formula, with the factor of each ``by=`` added where it is lacking."""
        formula = parse_formula(self.formula)
        terms: dict[FormulaTerm, None] = {}
        for term in formula.terms:
            terms[term] = None
            if isinstance(term, SmoothTerm) and term.by:
                terms[LinearTerm((Variable(term.by),))] = None
        return replace(formula, terms=tuple(terms))

    def read(self, x: Any, y: Any, data: Any, missing: str, **options: Any) -> Design:
        if y is not None or (x is not None and data is not None):
            raise TypeError("The formula names the columns, so an Additive model takes no x or y. Pass only data=.")
        data = x if data is None else data
        return data if isinstance(data, Design) else read_rows(self.parsed, data, self.family, missing, **options)

    def fit_design(self, design: Design, **options: Any) -> PoRBNetFit:
        return self.fit(design, **options)

    def bind(self, design: Any) -> BoundModel:
        bound = Binder(self, design).bind()
        refuse_lone_rows(bound)
        return bound

    def covering(self, design: Design) -> Self:
        return self.within(self.bind(design).model)

    def within(self, stated: Any) -> Self:
        own, smooths = self.priors or {}, {text: p for text, p in stated.priors.items() if isinstance(p, Smooth)}
        placed = {text: replace(own.get(text, Smooth()), region=each.region) for text, each in smooths.items()}
        return replace(self, priors={**own, **placed})

    def portable(self, bound: BoundModel) -> Self:
        priors = dict(self.priors or {})
        for term in bound.terms:
            if isinstance(term, FormulaSmooth) and isinstance(prior := priors.get(term.text), Smooth):
                geometry = term.units.geometry(own_column(term.inputs, bound.design.x))
                priors[term.text] = replace(prior, intensity=prior.intensity.portable(geometry))
        return replace(self, priors=priors)


def _checked_priors(priors: Any, formula: Formula) -> dict[str, Any] | None:
    """The priors, under each term's own text and in the formula's order."""
    if priors is None:
        return None
    if not isinstance(priors, Mapping):
        raise TypeError(f'priors must be a dict whose keys are terms, such as {{"s(x)": pn.Smooth()}}, not {priors!r}.')
    terms, checked = {term.identity: term for term in formula.terms}, {}
    for key, prior in priors.items():
        for written in parse_terms(key) or [None]:
            if written is None or (term := terms.get(written.identity)) is None:
                raise ValueError(
                    f"priors has the key {key!r}, but the formula's terms are {[*map(str, formula.terms)]}."
                )
            if term in checked:
                raise ValueError(f"priors has two keys for the term {term}.")
            if _order(written) != _order(term):
                raise ValueError(f"priors has the key {key!r}. Write it in the formula's order, as {term}.")
            checked[term] = _checked_prior(term, prior)
    return {str(term): checked[term] for term in formula.terms if term in checked} or None


def _order(term: FormulaTerm) -> object:
    """The parts of a term to which a prior's lists correspond."""
    return term.inputs if isinstance(term, SmoothTerm) else term.slopes if isinstance(term, GroupTerm) else None


def _checked_prior(term: FormulaTerm, prior: Any) -> Any:
    if isinstance(term, LinearTerm):
        check_number(f"The prior of {term}, which is the sd of its coefficients,", prior)
        return float(prior)
    if isinstance(term, GroupTerm):
        sds = tuple(prior) if (several := isinstance(prior, list | tuple | np.ndarray)) else (prior,)
        for each in sds:
            check_setting(f"The sd of {term}", "None" if each is None else each)
        return sds if several else prior
    if not isinstance(prior, Smooth):
        raise TypeError(f"The prior of {term} must be pn.Smooth(...), not {prior!r}.")
    if term.period is not None and (prior.region is not None or np.any(prior.slope_sd)):
        raise ValueError(f"{term} is periodic, so it takes no region and no slope_sd.")
    if isinstance(prior.slope_sd, tuple) and len(prior.slope_sd) != len(term.inputs):
        raise ValueError(f"The slope_sd of {term} has {len(prior.slope_sd)} values. Give one, or one for each input.")
    return prior
