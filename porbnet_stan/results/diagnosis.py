"""Judge whether chains have converged, and say what to do if not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from porbnet_stan.results.arviz_adapter import mixing

MOST_RHAT = 1.01
LEAST_ESS = 400
HIGH_PARETO_K = 0.7
_MANY_DIVERGENCES = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The verdict on a fit. Print it to read what is wrong and what to do.

    Attributes
    ----------
    table : DataFrame
        ``ess_bulk``, ``ess_tail`` and ``r_hat`` of every quantity that is watched. Empty without Markov chains.
    problems : tuple of str
        Why the fit has not converged. Empty if it has.
    notes : tuple of str
        Advice that does not bear on convergence, such as a limit that the posterior presses against.
    misfits : tuple of str
        What in the data the model does not describe, by how much, and what to type instead. The likeliest cause comes
        first. They do not bear on `converged`. Only `PoRBNet` and `Additive` fits are checked for them.
    """

    table: pd.DataFrame
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    misfits: tuple[str, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether the fit has converged.

        For Markov chains, that is whether all that is watched has R-hat ≤ 1.01 and bulk and tail ESS ≥ 400.
        """
        return not self.problems

    def __repr__(self) -> str:
        parts = {"": self.problems, "Misfit: ": self.misfits, "Note: ": self.notes}
        return "\n".join([self._verdict, *(f"- {kind}{text}" for kind, texts in parts.items() for text in texts)])

    @property
    def _verdict(self) -> str:
        if self.table.empty:
            return "The optimiser has converged." if self.converged else "The fit has NOT converged."
        if not self.converged:
            return "The chains have NOT converged."
        return (
            f"The chains have converged: R-hat is at most {self.table['r_hat'].max():.3f} and ESS at least "
            f"{least_ess(self.table).min():.0f} on the {len(self.table)} quantities watched."
        )


def diagnose(watched: Mapping[str, np.ndarray], sweeps: int, notes: Sequence[str]) -> Diagnosis:
    """Judge quantities that should all move, each of shape (chain, draw), from chains of `sweeps` sweeps."""
    table = _table(watched)
    problems = []
    if len(undefined := table.index[table.isna().any(axis=1)]):
        more = f" and {len(undefined) - 1} more" if len(undefined) > 1 else ""
        problems.append(
            f"R-hat is undefined for {undefined[0]}{more}: the chains are stuck, or too short to judge. "
            "Ask for more draws; if that does not help, check that the fixed hyperparameters suit the data."
        )
    rhat, ess = table["r_hat"].dropna(), least_ess(table).dropna()
    if (rhat > MOST_RHAT).any():
        problems.append(
            f"R-hat is above {MOST_RHAT} for {(rhat > MOST_RHAT).sum()} of {len(table)} quantities. "
            f"The worst is {rhat.idxmax()}, at {rhat.max():.3f}."
        )
    if (ess < LEAST_ESS).any():
        problems.append(
            f"The effective sample size is under {LEAST_ESS} for {(ess < LEAST_ESS).sum()} of {len(table)} "
            f"quantities. The worst is {ess.idxmin()}, at {ess.min():.0f}."
        )
    if problems and not len(undefined):
        wanted = int(float(f"{1.5 * sweeps * min(shortfall(table), 20):.2g}"))
        problems.append(f"Run longer chains: try draws={wanted}.")
    return Diagnosis(table, tuple(problems), tuple(notes))


def divergence_notes(diverging: np.ndarray, smooths: int = 1) -> list[str]:
    """A note on how many NUTS transitions diverged and what to do, given the count for each draw."""
    if not diverging.any():
        return []
    advice = (
        "That is enough to slow the chains and hide parts of the posterior. Try a longer warmup."
        if diverging.mean() > _MANY_DIVERGENCES * smooths
        else "A few are usual, since one step size must serve networks of many shapes."
    )
    if smooths > 1:  # not all of which move in every sweep
        return [
            f"{diverging.sum():.0f} of the smooths' NUTS transitions diverged in {len(diverging):,} sweeps. {advice}"
        ]
    return [f"{diverging.sum():.0f} of {len(diverging):,} NUTS transitions diverged. {advice}"]


def shortfall(table: pd.DataFrame) -> float:
    """About how many times longer the chains must be to pass. Both 1 / ESS and R-hat − 1 fall as 1 / length."""
    if table.isna().any(axis=None):
        return np.inf
    return max(LEAST_ESS / least_ess(table).min(), (table["r_hat"].max() - 1) / (MOST_RHAT - 1))


def likely_shortfall(table: pd.DataFrame) -> float:
    """How many times longer the chains are likely to be when they pass.

    R-hat says little of that, since it varies by chance. It tends to pass at an ESS somewhat above the least allowed.
    """
    if table.isna().any(axis=None):
        return np.inf
    return max(1.3 * LEAST_ESS / least_ess(table).min(), np.sqrt(shortfall(table)))


def slowest(watched: Mapping[str, np.ndarray], count: int = 3) -> pd.DataFrame:
    """The table of a diagnosis, for the few quantities that are likeliest to have the least ESS or the worst R-hat.

    The first are those whose means differ most between short stretches of the chains. The second are those whose means
    or spreads differ most between halves.
    """

    def persistence(values: np.ndarray, parts: int) -> float:
        stretches = values[:, values.shape[1] % parts :].reshape(len(values), parts, -1)
        return stretches.mean(axis=2).var() / variance if stretches.size and (variance := values.var()) > 0 else np.inf

    def disagreement(values: np.ndarray) -> float:
        return max(persistence(values, 2), persistence(np.abs(values - np.median(values)), 2))

    slow = sorted(watched, key=lambda name: persistence(watched[name], math.isqrt(watched[name].shape[1])))[-count:]
    apart = sorted(watched, key=lambda name: disagreement(watched[name]))[-count:]
    return _table({name: watched[name] for name in slow + apart})


def _table(watched: Mapping[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame([mixing(values) for values in watched.values()], index=list(watched))


def least_ess(table: pd.DataFrame) -> pd.Series:
    """The lesser of each quantity's bulk and tail ESS."""
    return table[["ess_bulk", "ess_tail"]].min(axis=1)
