"""Write out a changed model, as a user would type it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.families.base import Family
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable, quoted, writable
from porbnet_stan.results.ensemble import Ensemble

_FEW_VALUES = 3  # of a number, to which a line does as well as a smooth
_DURATIONS = {"D": 1, "h": 24, "min": 1440, "s": 86_400}  # how many make a day


def add_term(fit: Ensemble, term: str, *columns: object) -> str:
    """A sentence that says how to refit with one more term, which uses the given columns."""
    return fit.bound.model.advise_term(fit.bound, term, columns)


def write_formula(bound: BoundModel, term: str, columns: Sequence[object]) -> str:
    """The advice of `add_term` for a model that has no formula yet."""
    y = "y" if bound.design.response.name is None else bound.design.response.name
    if refusal := _unwritable([*columns, y, *bound.design.names()]):
        return refusal
    whole = f"{quoted(str(y))} ~ {' + '.join(map(str, _with_term(parse_terms(bound.mean.text), term)))}"
    return (
        f"Refit with pn.Additive({whole!r}){'' if _is_plain(bound.family.specification) else ' and the same family='}."
    )


def change_formula(bound: BoundModel, text: str, columns: Sequence[object]) -> str:
    """The advice of `add_term` for a model that has a formula."""
    if refusal := _unwritable(columns):
        return refusal
    terms = parse_terms(bound.mean.text)
    if parse_terms(text)[0].identity in {each.identity for each in terms}:
        return f"The formula's {text} does not follow that."
    changed = _with_term(terms, text)
    gone, added = ([str(t) for t in own if t not in other] for own, other in ((terms, changed), (changed, terms)))
    if gone:
        return f"Replace {' + '.join(gone)} with {' + '.join(added)} in the formula."
    return f"Add {text} to the formula."


def model_scatter(fit: Ensemble, along: Iterable[int], option: str | None = None) -> str:
    """A sentence that says how to let the family's own scatter, or another option, depend on some columns of x too."""
    family, names = fit.family, fit.x.names
    option, positions = option or family.parameters[0].option, sorted({*along, *fit.bound.family.needs})
    if refusal := _unwritable([names[each] for each in positions]):
        return refusal
    kept = [str(each) for each in family.formulas[option].terms] if option in family.formulas else []
    if not (added := [text for each in positions if (text := term_along(fit.bound, each)) not in kept]):
        return f"The formula for {option} does not follow that. Check its priors, and the rows that lie far out."
    return f"Refit with family={family.written_with(option, '~ ' + ' + '.join([*kept, *added]))}."


def _unwritable(columns: Iterable[object]) -> str | None:
    for name in (each for each in columns if not writable(each)):
        return f"A formula could mend that, once the column {name!r} has a name that is text with no backtick."
    return None


def term_along(bound: BoundModel, position: int) -> str:
    """The term for one column: plain if it has few values, and else a smooth, along any function that f's takes."""
    design, name = bound.design, bound.design.x.names[position]
    if design.predictors[position].role == "factor" or len(np.unique(design.x.values[:, position])) <= _FEW_VALUES:
        return quoted(name)
    for smooth in bound.mean.smooths.values():
        if [each.position for each in smooth.inputs] == [position] and not smooth.units.periodic:
            return str(SmoothTerm((Variable(name, smooth.inputs[0].transform),)))
    return f"s({quoted(name)})"


def written_period(period: float, error: float, in_days: bool) -> str:
    """The value of ``period=`` with the fewest digits that lies within the error."""
    if not in_days:
        return _rounded(period, error)
    numbers = {unit: _rounded(period * count, error * count) for unit, count in _DURATIONS.items()}
    unit = min(numbers, key=lambda unit: len(numbers[unit]))
    return f'"{numbers[unit]}{unit}"'


def _rounded(value: float, error: float) -> str:
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return np.format_float_positional(next(each for each in roundings if abs(each - value) <= error), trim="-")


def _with_term(terms: Sequence[FormulaTerm], text: str) -> list[FormulaTerm]:
    """The terms with a new one, less what that includes.

    A smooth by a factor includes the common smooth. A group's curve includes its level, and off a circle its slope.
    """
    (new,), kept, rests = parse_terms(text), [], []
    for old in terms:
        if isinstance(new, SmoothTerm) and new.by and old == replace(new, by=None):
            continue
        curve = new if isinstance(new, GroupTerm) else None
        if (
            curve
            and curve.smooth
            and isinstance(old, GroupTerm)
            and not old.smooth
            and {*old.grouping} == {*curve.grouping}
        ):
            slopes = tuple(each for each in old.slopes if curve.period or each != LinearTerm((curve.smooth,)))
            rests += [replace(old, intercept=False, slopes=slopes)] if slopes else []
        else:
            kept.append(old)
    return [*kept, new, *rests]


def _is_plain(family: Family) -> bool:
    """Whether the family is the default one, with no columns or options of its own but its sd."""
    return isinstance(family, Gaussian) and not (
        family.varying or family.correlation or family.known_columns or family.formulas
    )
