"""Independent draws from the prior of a bound model."""

from dataclasses import replace
from typing import Any

import numpy as np

from porbnet_stan.binding.centring import centre
from porbnet_stan.binding.draws import Draw, Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.parameters.hyperparameters import Hyperparameters
from porbnet_stan.terms.base import Term
from porbnet_stan.terms.formula_smooth import FormulaSmooth

# Each group of names has a random number kept for it, whether or not the model has such a hyperparameter. So with one
# seed, a change of family or intensity leaves the draws of the others as they were. Any other name takes a further one.
_RESERVED = (
    ("noise_sd",),
    ("amplitude", "weight_sd"),
    ("gp_mean", "lengthscale", "squared_intensity"),
    ("gp_sd", "expected_units"),
    ("gp_lengthscale",),
    ("varying_sd",),
    ("df", "dispersion"),
    ("aspect_1",),
    ("aspect_2",),
)


def draw_hyperparameters(
    hyperparameters: Hyperparameters, rng: np.random.Generator, shape: tuple[int, ...], tail: float = 0.0
) -> dict[str, Any]:
    """Arrays of the given shape from the priors, less a share `tail` of each prior at either end."""
    places = {name: place for place, names in enumerate(_RESERVED) for name in names}
    others = [name for name in hyperparameters if name not in places]
    places |= {name: place for place, name in enumerate(others, len(_RESERVED))}
    uniform = rng.uniform(tail, 1 - tail, (*shape, len(_RESERVED) + len(others)))
    return hyperparameters.quantiles(uniform[..., [places[name] for name in hyperparameters]])


def simulate_prior(bound: BoundModel, count: int, rng: np.random.Generator) -> Draws:
    """`count` draws of the hyperparameters, and of every term and the family given those."""
    drawn, draws = draw_hyperparameters(bound.hyperparameters, rng, (count,)), []
    parts: list[Any] = [term for term in bound.terms if term.covariate is None]
    parts += [bound.family, *(term for term in bound.terms if term.covariate is not None)]
    own = {t: draw_hyperparameters(t.own_hyperparameters, rng, (count,)) for t in bound.terms if t.formula_text}
    for i in range(count):
        simulated = {part: part.simulate({n: v[i] for n, v in own.get(part, drawn).items()}, rng) for part in parts}
        draws.append(Draw([simulated[term] for term in bound.terms], simulated[bound.family], {}))
    return _centred(bound, Draws.collect(draws))


def _centred(bound: BoundModel, draws: Draws) -> Draws:
    means: dict[Term, np.ndarray] = {}
    for term, own in zip(bound.terms, draws.terms, strict=True):
        if isinstance(term, FormulaSmooth):
            rows = bound.design.rows[term.covers(bound.design.x.values)]
            sums = (term.evaluate(own, rows[some]).sum(axis=1) for some in chunks(len(rows), len(draws)))
            means[term] = sum(sums, np.zeros(len(draws))) / max(len(rows), 1)
    return replace(draws, terms=tuple(centre(bound.terms, draws.terms, means))) if means else draws
