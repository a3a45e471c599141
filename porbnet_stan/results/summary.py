"""The tables of a fit's learned scalars and of its terms."""

import numpy as np
import pandas as pd

from porbnet_stan.parameters.time_options import LENGTHS
from porbnet_stan.results.arviz_adapter import mixing
from porbnet_stan.results.effects import tabulate
from porbnet_stan.results.intervals import SUMMARY_COLUMNS, summarise_draws
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind
from porbnet_stan.terms.base import AdditiveTerm

_UNITS = dict.fromkeys(LENGTHS, "days") | {"squared_intensity": "1/day²"}
_SLOPES = dict.fromkeys(("slope", "coefficient"), "per day")


def summarise(posterior: Posterior, level: float = 0.9) -> pd.DataFrame:
    """The table of `Fit.summary`."""
    scalars = posterior.scalars()
    described = summarise_draws(np.reshape(list(scalars.values()), (-1, posterior.n_draws)).T, level)
    table = pd.DataFrame(described, list(scalars), SUMMARY_COLUMNS)
    if posterior.run.kind is Kind.CHAINS:
        table = table.join(pd.DataFrame([mixing(posterior.by_chain(each)) for each in scalars.values()], table.index))
    units = time_units(posterior)
    return table.assign(unit=[units.get(name, "") for name in scalars]) if units else table


def list_effects(posterior: Posterior, level: float = 0.9, parameter: str | None = None) -> pd.DataFrame:
    """The table of `Fit.effects`."""
    if parameter is not None:
        return tabulate(posterior.effects.get(posterior.for_parameter(parameter).parameter, {}), level)
    named = {f"{p}:{text}" if p else text: each for p, own in posterior.effects.items() for text, each in own.items()}
    return tabulate(named, level)


def time_units(posterior: Posterior) -> dict[str, str]:
    """The units of the variables that are measured in time, by name."""
    units = {"noise_timescale": "days"} if np.any(posterior.design.known.get("time_kind", 0)) else {}
    units |= _UNITS if posterior.design.inputs.clock else {}
    clocks = [each.clock for each in posterior.design.numbers]
    for own in posterior.predictors:
        for term, draws in own.drawn(AdditiveTerm):
            if [bool(clocks[position]) for position in term.needs if position < len(clocks)] == [True]:
                rows = {**term.reported(draws), **term.scalars(draws, posterior.x)}
                for name, label in zip(rows, own.labelled(rows), strict=True):
                    units[label] = (_UNITS | _SLOPES).get(name.partition("[")[0], "")
    return units
