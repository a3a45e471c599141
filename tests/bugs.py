"""Errors to plant in the samplers, which show that a statistical test is long enough to catch them."""

from porbnet_stan.sampling.collapsed import smooth_moves
from porbnet_stan.sampling.nuts import Nuts
from porbnet_stan.sampling.paper import birth_death, thinning


def scaled_births(factor):
    """Return a bug for `move_points`, which multiplies the expected number of units and leaves their widths right."""

    def bug(right, layout, rows, point, crowding, *rest):
        return right(layout, rows, point, factor * crowding, *rest)

    return bug


def higher_ratio(right, *arguments):
    return right(*arguments) + 0.25


def wrong_prior_in_nuts(right, nuts, data, *rest):
    return right(nuts, data | {"prior_a": 1.1 * data["prior_a"]}, *rest)


# Each entry holds the arguments of `helpers.wrap`.
BUGS = {
    "birth ratio": (birth_death, "log_birth_ratio", higher_ratio),
    "thinned birth ratio": (thinning, "log_birth_ratio", higher_ratio),
    "too many units": (smooth_moves, "move_points", scaled_births(1.1)),
    "too few units": (smooth_moves, "move_points", scaled_births(0.8)),
    "prior in NUTS": (Nuts, "transition", wrong_prior_in_nuts),
}
