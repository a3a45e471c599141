"""Refuse values of y that a continuous family cannot have, and name a family that would serve."""

from porbnet_stan.data.columns import Column


def check_positive(y: Column, family: str) -> None:
    y.refuse(y.values < 0, "negative", f"{family} needs y above zero. Gaussian() and StudentT() take any values.")
    y.refuse(
        y.values == 0,
        "zero",
        f"{family} needs y above zero. For amounts that can be zero, use Hurdle({family}()) or Tweedie(), and for "
        "counts NegativeBinomial(). If a zero means below a limit of detection, put the limit in its place, and mark "
        "the row for LogNormal(censored=).",
    )


def check_not_negative(y: Column, family: str) -> None:
    y.refuse(y.values < 0, "negative", f"{family} takes amounts of zero or more. Gaussian() takes any values.")


def check_shares(y: Column) -> None:
    advice = "Beta needs y strictly between 0 and 1."
    y.refuse((y.values < 0) | (y.values > 1), "out of range", f"{advice} Divide percentages by 100, or use Gaussian().")
    y.refuse(
        (y.values == 0) | (y.values == 1),
        "extreme (0 or 1)",
        f"{advice} For shares of some trials, fit the counts with BetaBinomial(trials=). For yes and no, use "
        "Binomial(). For a measurement that stops at its limits, use Gaussian(censored=). Hurdle(Beta()) takes zeros.",
    )
