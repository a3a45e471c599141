"""The terms of one linear predictor and their priors, as a user states them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from porbnet_stan.data.checks import check_number
from porbnet_stan.data.columns import Column
from porbnet_stan.data.inputs import own_column
from porbnet_stan.formula.parse import parse_one_sided, parse_terms
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.parameters.settings import Setting, check_setting, or_default
from porbnet_stan.records import Specification
from porbnet_stan.terms.formula_smooth import FormulaSmooth
from porbnet_stan.terms.smooth_prior import Smooth

TermPrior = Smooth | Setting | tuple[Setting, ...]


class Request(NamedTuple):
    """The terms of a linear predictor, and as much of its prior as has been stated."""

    terms: tuple[FormulaTerm, ...]
    priors: Mapping[str, TermPrior]  # by each term's text, and of the kind that the term takes
    bias_mean: float | None
    bias_sd: float | None

    def smooth(self, text: str) -> Smooth:
        """The prior of the smooth that is written so."""
        return prior if isinstance(prior := self.priors.get(text), Smooth) else Smooth()


@dataclass(frozen=True)
class Formula(Specification):
    """Terms that model a family's parameter, as in ``Gaussian(sd=Formula("~ sex + s(age)"))``.

    Their sum is the parameter's logarithm, in the user's units, and that is the scale of every prior here. The text
    alone, as in ``Gaussian(sd="~ sex + s(age)")``, is short for a formula with the default priors.

    Parameters
    ----------
    formula : str
        A ``~`` and then any terms that `Additive` takes.
    priors : dict, optional
        As for `Additive`. The defaults shrink toward a constant. They are those of a y whose sd is 0.5 for the
        parameter ``sd``, and 1 for the others, with a smooth's amplitude around 0.6 of that.
    bias_mean, bias_sd : float, optional
        The normal prior of the bias. By default its sd is 2, and its mean is the logarithm of a third of y's sd, or of
        the median of the parameter's own default prior.
    """

    formula: str
    _: KW_ONLY
    priors: Mapping[str, TermPrior] | None = field(default=None, hash=False)
    bias_mean: float | None = None
    bias_sd: float | None = None

    def __post_init__(self) -> None:
        check_bias(self.bias_mean, self.bias_sd)
        object.__setattr__(self, "priors", _checked_priors(self.priors, self.terms))

    @cached_property
    def terms(self) -> tuple[FormulaTerm, ...]:
        """The terms as written, with the factor of each ``by=`` and the z of each ``z:s(x)`` where it is lacking.

        The line of ``s(z)`` counts as z.
        """
        written, terms = parse_one_sided(self.formula), dict[FormulaTerm, None]()
        for term in written:
            terms[term] = None
            if isinstance(term, SmoothTerm) and term.by:
                terms[LinearTerm((Variable(term.by),))] = None
            if isinstance(term, SmoothTerm) and term.times and SmoothTerm((term.times,)) not in written:
                terms[LinearTerm((term.times,))] = None
        return tuple(terms)

    @property
    def request(self) -> Request:
        return Request(self.terms, self.priors or {}, self.bias_mean, self.bias_sd)

    def with_default_bias(self, mean: float, sd: float) -> Self:
        return replace(self, bias_mean=or_default(self.bias_mean, mean), bias_sd=or_default(self.bias_sd, sd))

    def with_smooth(self, text: str, **changes: object) -> Self:
        return replace(self, priors={**self.request.priors, text: self.request.smooth(text).with_options(**changes)})

    def portable(self, smooths: Iterable[FormulaSmooth], x: Column) -> Self:
        """The formula with values in place of any function of the user's, given its bound smooths and their rows."""
        priors = dict(self.request.priors)
        for term in smooths:
            if isinstance(prior := priors.get(term.text), Smooth):
                geometry = term.units.geometry(own_column(term.inputs, x))
                priors[term.text] = replace(prior, intensity=prior.intensity.portable(geometry))
        return replace(self, priors=priors)


def check_bias(mean: float | None, sd: float | None) -> None:
    """Check the options ``bias_mean`` and ``bias_sd``, of which either may have been left out."""
    if mean is not None:
        check_number("bias_mean", mean, positive=False)
    if sd is not None:
        check_number("bias_sd", sd)


def _checked_priors(priors: object, in_order: Sequence[FormulaTerm]) -> dict[str, TermPrior] | None:
    """The priors, under each term's own text and in the formula's order."""
    if priors is None:
        return None
    if not isinstance(priors, Mapping):
        raise TypeError(f'priors must be a dict whose keys are terms, such as {{"s(x)": pn.Smooth()}}, not {priors!r}.')
    terms, checked = {term.identity: term for term in in_order}, {}
    for key, prior in priors.items():
        for written in parse_terms(key) or [None]:
            if written is None or (term := terms.get(written.identity)) is None:
                raise ValueError(f"priors has the key {key!r}, but the formula's terms are {[*map(str, in_order)]}.")
            if term in checked:
                raise ValueError(f"priors has two keys for the term {term}.")
            if _order(written) != _order(term):
                raise ValueError(f"priors has the key {key!r}. Write it in the formula's order, as {term}.")
            checked[term] = _checked_prior(term, prior)
    return {str(term): checked[term] for term in in_order if term in checked} or None


def _order(term: FormulaTerm) -> object:
    """The parts of a term to which a prior's lists correspond."""
    return term.inputs if isinstance(term, SmoothTerm) else term.slopes if isinstance(term, GroupTerm) else None


def _checked_prior(term: FormulaTerm, prior: Any) -> TermPrior:
    if isinstance(term, LinearTerm):
        return check_number(f"The prior of {term}, which is the sd of its coefficients,", prior)
    if isinstance(term, GroupTerm):
        sds = tuple(prior) if (several := isinstance(prior, list | tuple | np.ndarray)) else (prior,)
        for each in sds:
            check_setting(f"The sd of {term}", "None" if each is None else each)
        return sds if several else prior
    if not isinstance(prior, Smooth):
        raise TypeError(f"The prior of {term} must be pn.Smooth(...), not {prior!r}.")
    if term.period is not None and (prior.region is not None or np.any(prior.slope_sd)):
        raise ValueError(f"{term} is periodic, so it takes no region and no slope_sd.")
    if prior.warp and (term.period is not None or term.inputs[0].transform):
        raise ValueError(f"{term} takes no warp, since it has a {'period' if term.period else 'function'} already.")
    if isinstance(prior.slope_sd, tuple) and len(prior.slope_sd) != len(term.inputs):
        raise ValueError(f"The slope_sd of {term} has {len(prior.slope_sd)} values. Give one, or one for each input.")
    return prior
