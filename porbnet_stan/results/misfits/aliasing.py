"""Terms that stand in for each other."""

import numpy as np

from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.misfits.finding import Misfit, Picture
from porbnet_stan.results.quantity import Quantity
from porbnet_stan.terms.group_effects import GroupEffects

_LEAST_RATIO = 3.0  # of a term's posterior sd to that of the sum of all
_DRAWS, _ROWS = 400, 500  # they give a ratio to within about 4%
_FEWEST_DRAWS = 20


def aliased_terms(fit: Ensemble) -> list[Misfit]:
    """Terms of which each is far less certain than their sum is."""
    if len(blocks := _blocks(fit)) < 2 or fit.n_draws < _FEWEST_DRAWS:
        return []
    fewer, points = fit.thinned(_DRAWS), fit.design.rows
    points = points[np.random.default_rng(0).permutation(len(points))[:_ROWS]]
    errors = {}
    for name, numbers in blocks.items():
        values = fewer.values(points, Quantity("link", numbers))
        errors[name] = (centred := values - values.mean(axis=0)) - centred.mean(axis=1, keepdims=True)
    whole = np.std(sum(errors.values()))
    ratios = {name: each.std() / whole for name, each in errors.items()}
    names = sorted(ratios, key=lambda name: -ratios[name])
    if not ratios[names[1]] > _LEAST_RATIO:
        return []
    names = [name for name in names if ratios[name] > _LEAST_RATIO]
    text = (
        f"The data cannot tell {', '.join(names[:-1])} and {names[-1]} apart: each is at least "
        f"{ratios[names[-1]]:.0f} times as uncertain as their sum. Predictions at such rows are sound, but the "
        "separate effects are not. Drop one. If one is a factor g whose levels lie within another's, write (1 | g)."
    )
    row = errors[names[0]].var(axis=0).argmax()
    first, rest = errors[names[0]][:, row], sum(errors[name][:, row] for name in names[1:])
    labels = f"draws of {names[0]} at one row, less their mean", f"those of {' + '.join(names[1:])}"
    return [Misfit(text, Picture(first, np.asarray(rest), *labels))]


def _blocks(fit: Ensemble) -> dict[str, tuple[int, ...]]:
    """The numbers of the population's terms, by name. Those that share a column overlap on purpose, and are joined."""
    blocks: list[tuple[set, dict[int, str]]] = []
    for number, term in fit.bound.mean.written.items():
        if not isinstance(term, GroupEffects):
            columns, name = set(term.needs), term.text
            members = {number: name}
            for block in [each for each in blocks if each[0] & columns]:
                blocks.remove(block)
                columns, members = columns | block[0], block[1] | members
            blocks.append((columns, members))
    return {" + ".join(dict.fromkeys(members.values())): tuple(members) for _, members in blocks}
