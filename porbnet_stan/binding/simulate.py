"""Independent draws from the prior of a bound model."""

from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draw, Draws
from porbnet_stan.binding.model import BoundModel
from porbnet_stan.parameters.hyperparameters import Hyperparameters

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
    for i in range(count):
        values = {name: each[i] for name, each in drawn.items()}
        simulated = {part: part.simulate(values, rng) for part in parts}
        draws.append(Draw([simulated[term] for term in bound.terms], simulated[bound.family], {}))
    return Draws.collect(draws)
