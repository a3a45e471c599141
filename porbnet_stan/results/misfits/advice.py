"""Write out a changed model, as a user would type it."""

from dataclasses import replace

import numpy as np

from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.formula.syntax import GroupTerm, LinearTerm, quoted
from porbnet_stan.results.ensemble import Ensemble

_DURATIONS = {"D": 1, "h": 24, "min": 1440, "s": 86_400}  # how many make a day


def add_term(fit: Ensemble, term: str, *columns: object) -> str:
    """A sentence that says how to refit with one more term, which uses the given columns."""
    formula = isinstance(fit.design, FormulaDesign)
    y = "y" if fit.design.response.name is None else fit.design.response.name
    for name in columns if formula else (*columns, y, *fit.x.names, *fit.design.coded):
        if not isinstance(name, str) or not name or "`" in name:
            return f"A formula could mend that, once the column {name!r} has a name that is text with no backtick."
    if formula:
        return _change_formula(fit, term)
    terms = [f"s({', '.join(map(quoted, fit.x.names))})", *map(quoted, fit.design.coded), term]
    whole = f"{quoted(y)} ~ {' + '.join(terms)}"
    return f"Refit with pn.Additive({whole!r}){'' if _is_plain(fit) else ' and the same family='}."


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
    terms = [each for term in fit.bound.terms if term.formula_text for each in parse_terms(term.formula_text)]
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
    return isinstance(family, Gaussian) and not (family.varying or family.correlation or family.known_columns)
