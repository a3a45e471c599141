"""Errors to plant in the samplers, which show that a statistical test is long enough to catch them."""

from porbnet_stan.sampling.nuts import Nuts
from porbnet_stan.sampling.paper import birth_death, thinning
from porbnet_stan.terms.fields import Field


def higher_ratio(right, *arguments):
    return right(*arguments) + 0.25


def wrong_prior_in_nuts(right, nuts, data, *rest):
    return right(nuts, data | {"prior_a": 1.1 * data["prior_a"]}, *rest)


# Each entry holds the arguments of `helpers.wrap`.
BUGS = {
    "birth ratio": (birth_death, "log_birth_ratio", higher_ratio),
    "thinned birth ratio": (thinning, "log_birth_ratio", higher_ratio),
    "too many units": (Field, "crowding", lambda right, *arguments: 1.1),
    "too few units": (Field, "crowding", lambda right, *arguments: 0.8),
    "prior in NUTS": (Nuts, "transition", wrong_prior_in_nuts),
}
