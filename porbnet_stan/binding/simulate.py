"""Independent draws from the prior of a bound model."""

import numpy as np

from porbnet_stan.binding.centring import centre
from porbnet_stan.binding.draws import Draws, stack
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Design
from porbnet_stan.families.bound import BoundFamily
from porbnet_stan.numerics.chunks import chunks
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.terms.base import AdditiveTerm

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
) -> Values:
    """Arrays of the given shape from the priors, less a share `tail` of each prior at either end."""
    places = {name: place for place, names in enumerate(_RESERVED) for name in names}
    others = [name for name in hyperparameters if name not in places]
    places |= {name: place for place, name in enumerate(others, len(_RESERVED))}
    uniform = rng.uniform(tail, 1 - tail, (*shape, len(_RESERVED) + len(others)))
    return hyperparameters.quantiles(uniform[..., [places[name] for name in hyperparameters]])


def simulate_prior(bound: BoundModel, count: int, rng: np.random.Generator) -> Draws:
    """`count` draws of the hyperparameters, and of every term and the family given those."""
    # Each part has a stream of its own, so that a change to one leaves the draws of the others as they were.
    of_family, *streams = rng.spawn(1 + len(bound.predictors))
    terms = [
        _simulate_terms(p, bound.design, count, own) for p, own in zip(bound.predictors.values(), streams, strict=True)
    ]
    family = _simulate(bound.family, bound.family.hyperparameters, count, of_family)
    return Draws(count, terms[0], family, {}, dict(zip(bound.parameters, terms[1:], strict=True)))


def _simulate(
    part: AdditiveTerm | BoundFamily, hyperparameters: Hyperparameters, count: int, rng: np.random.Generator
) -> Arrays:
    drawn = draw_hyperparameters(hyperparameters, rng, (count,))
    return stack([part.simulate({name: values[i] for name, values in drawn.items()}, rng) for i in range(count)])


def _simulate_terms(
    predictor: LinearPredictor, design: Design, count: int, rng: np.random.Generator
) -> tuple[Arrays, ...]:
    terms, means = predictor.numbered(AdditiveTerm).values(), {}
    draws = [_simulate(t, t.own_hyperparameters, count, r) for t, r in zip(terms, rng.spawn(len(terms)), strict=True)]
    for number, smooth in predictor.smooths.items():
        if smooth.centred:
            rows = design.rows[smooth.covers(design.x.values)]
            sums = (smooth.profile(draws[number], rows.x[some]).sum(axis=1) for some in chunks(len(rows), count))
            means[smooth] = sum(sums, np.zeros(count)) / max(len(rows), 1)
    return tuple(centre(predictor.terms, draws, means))
