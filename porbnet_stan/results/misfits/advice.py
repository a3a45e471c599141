"""Write out a changed model, as a user would type it."""

from porbnet_stan.data.formula_design import FormulaDesign
from porbnet_stan.formula.syntax import quoted
from porbnet_stan.results.ensemble import Ensemble


def add_term(fit: Ensemble, term: str) -> str:
    """A sentence that says how to refit with one more term."""
    if isinstance(fit.design, FormulaDesign):
        return f"Add {term} to the formula."
    y, inputs = fit.design.response.name, ", ".join(quoted(str(name)) for name in fit.x.names)
    terms = [f"s({inputs})", *(quoted(str(name)) for name in fit.design.coded), term]
    formula = f"{quoted('y' if y is None else str(y))} ~ {' + '.join(terms)}"
    return f"Refit with pn.Additive({formula!r})."
