"""A y that takes values which a symmetric noise cannot describe: a few scores, counts, or amounts with zeros."""

import numpy as np

from porbnet_stan.families.negative_binomial import NegativeBinomial
from porbnet_stan.results.misfits.finding import Misfit
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.results.misfits.zeros import inflation

_LEAST_SHARE, _FEWEST = 0.02, 7.0  # of the rows: those that a fit expects where y cannot be, or those in a lump
_LUMP = 3.0  # times as many rows as any other value has
_FEW_SCORES, _MOST_SCORES = 7, 11  # a scale that is always too coarse for a noise, and one that is if its ends matter
_RARE_TOP = 0.05  # the share of rows at the greatest value, under which whole numbers from zero look like counts
_ROWS_PER_SCORE = 5


def wrong_values(residuals: Residuals) -> Misfit | None:
    """The misfit, which outranks any other since it shows in y alone."""
    family = residuals.fit.family
    if "positive" not in family.remedies or "censored" in family.known:
        return None
    text = (_lump(residuals) or _floor(residuals)) if np.any(residuals.y % 1) else _whole_numbers(residuals)
    return Misfit(f"{residuals.fit.design.response.label} {text}", residuals.by_mean(), share=1.0) if text else None


def _whole_numbers(residuals: Residuals) -> str | None:
    y = residuals.y
    low, high, span = y.min(), y.max(), np.ptp(y) + 1
    below = _expected_below(residuals, low - 0.5)
    never = f"is never negative, but the fit expects {below:.0%} of it to be."
    if (low, high) == (0, 1):
        return f"{never} It is binary: refit with family=Binomial()."
    coarse = span <= _FEW_SCORES or _many(below + 1 - _expected_below(residuals, high + 0.5), len(y))
    scores = coarse and 2 < span <= min(_MOST_SCORES, len(y) / _ROWS_PER_SCORE)
    if scores and not (low == 0 and np.mean(y == high) < _RARE_TOP):
        counts = " If they are counts, refit with NegativeBinomial(), or with BetaBinomial(trials=) under a limit."
        return (
            f"takes only the whole numbers from {low:.0f} to {high:.0f}, but the fit treats it as continuous and "
            f"unbounded. If they are ordered scores, refit with family=Ordinal().{counts * int(low >= 0)}"
        )
    if low != 0 or not (scores or _many(below, len(y)) or _lump(residuals)):
        return None
    rates = residuals.distribution.moments()[0].mean(axis=0).clip(0.1 * y.mean())
    if inflation(NegativeBinomial(), np.log(rates), np.ones(len(y)), y, {"exposure": np.ones(len(y))}):
        return (
            f"is zero in {np.mean(y == 0):.0%} of the rows, and never negative. Refit counts with "
            "family=ZeroInflated(NegativeBinomial()), or amounts such as costs with Hurdle(Gamma())."
        )
    return (
        f"{never} It holds counts: refit with family=NegativeBinomial(), or with BetaBinomial(trials=) if they have a "
        f"limit.{' If they are ordered scores, refit with Ordinal().' * int(scores)}"
    )


def _lump(residuals: Residuals) -> str | None:
    """Far more zeros than rounding would give, and no negative value."""
    values, counts = np.unique(y := residuals.y, return_counts=True)
    if values[0] != 0 or not _many(counts[0] / len(y), len(y)) or counts[0] < _LUMP * counts[1:].max(initial=0):
        return None
    cure = "Hurdle(Beta()) for shares, or else with " * int(values[-1] < 1) + "Hurdle(Gamma()) or Tweedie()"
    return (
        f"is exactly zero in {counts[0] / len(y):.0%} of the rows, and never negative, which the fit cannot describe. "
        f"Refit with family={cure}. If a zero means at most some limit, mark those rows for Gaussian(censored=)."
    )


def _floor(residuals: Residuals) -> str | None:
    """A few zeros and no negative values, where the fit expects many."""
    if residuals.y.min() != 0 or not _many(below := _expected_below(residuals, 0.0), residuals.count):
        return None
    return (
        f"is never negative, but the fit expects {below:.0%} of it to be. Refit with family=Hurdle(Gamma()) or "
        "Tweedie(). If a zero means at most some limit, mark those rows for Gaussian(censored=)."
    )


def _expected_below(residuals: Residuals, bound: float) -> float:
    return float(residuals.distribution.cdf(np.full(residuals.count, bound)).mean())


def _many(share: float, rows: int) -> bool:
    return share >= max(_LEAST_SHARE, _FEWEST / rows)
