"""Write out a changed model, as a user would type it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.formula.syntax import GroupTerm, LinearTerm, SmoothTerm, Variable, quoted, writable
from porbnet_stan.results.ensemble import Ensemble

_FEW_VALUES = 3  # of a number, to which a line does as well as a smooth
_DURATIONS = {"D": 1, "h": 24, "min": 1440, "s": 86_400}  # how many make a day


def add_term(fit: Ensemble, term: str, *columns: object) -> str:
    """A sentence that says how to refit with one more term, which uses the given columns."""
    design, y = fit.design, "y" if fit.design.response.name is None else fit.design.response.name
    if refusal := _unwritable([*columns, y, *design.names()] if design.n_inputs else columns):
        return refusal
    if not design.n_inputs:
        return _change_formula(fit, term)
    whole = f"{quoted(y)} ~ {fit.bound.mean.text} + {term}"
    return f"Refit with pn.Additive({whole!r}){'' if _is_plain(fit) else ' and the same family='}."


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


def _change_formula(fit: Ensemble, text: str) -> str:
    """A group's curve includes its level and its slope, so it takes the place of a term that has either."""
    (new,) = parse_terms(text)
    terms = parse_terms(fit.bound.mean.text)
    if new.identity in {each.identity for each in terms}:
        return f"The formula's {text} does not follow that."
    replaced, kept = [], [text]
    if isinstance(new, GroupTerm) and new.smooth:
        slope = LinearTerm((new.smooth,))
        for old in dict.fromkeys(terms):
            if isinstance(old, GroupTerm) and not old.smooth and set(old.grouping) == set(new.grouping):
                rest = replace(old, intercept=False, slopes=tuple(each for each in old.slopes if each != slope))
                if rest != old:
                    replaced.append(str(old))
                    kept += [str(rest)] if rest.slopes else []
    if replaced:
        return f"Replace {' + '.join(replaced)} with {' + '.join(kept)} in the formula."
    return f"Add {text} to the formula."


def _is_plain(fit: Ensemble) -> bool:
    """Whether the family is the default one, with no columns or options of its own but its sd."""
    family = fit.family
    return isinstance(family, Gaussian) and not (
        family.varying or family.correlation or family.known_columns or family.formulas
    )
