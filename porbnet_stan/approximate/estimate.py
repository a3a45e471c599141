"""Turn a problem into draws, by the paper's methods or by Stan's."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from porbnet_stan.approximate import gaussian
from porbnet_stan.approximate.modes import Mode
from porbnet_stan.approximate.problem import Precision, RBFProblem, mean_of
from porbnet_stan.priors import Gamma
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.programs import nuts_statistics, whole_program

OWN_METHODS = ("variational", "laplace")
STAN_METHODS = ("nuts", "advi", "pathfinder", "stan_laplace")
PROGRAM = SOURCES / "fixed_rbf.stan"


@dataclass(frozen=True, eq=False)
class Estimate:
    """Draws on the problem's scale, with whatever else their method knows."""

    offsets: np.ndarray  # (draws, size)
    alpha: np.ndarray
    beta: np.ndarray
    log_ratios: np.ndarray | None = None  # log p − log q, for draws from an approximation q
    approximation: gaussian.Approximation | None = None
    statistics: dict[str, np.ndarray] = field(default_factory=dict)
    complaint: str | None = None  # why it should not be trusted

    @classmethod
    def at_point(cls, offsets: np.ndarray, alpha: float, beta: float) -> "Estimate":
        """A point estimate, held as a single draw."""
        return cls(offsets[None], np.array([alpha]), np.array([beta]))


def estimate_own(problem: RBFProblem, modes: list[Mode], method: str, draws: int, rng: np.random.Generator) -> Estimate:
    """Draw from Laplace's approximation at the best mode, or from the best variational fit of the distinct modes."""
    if method == "laplace":
        best = gaussian.laplace(problem, modes[0].offsets)
    else:
        distinct = [mode for i, mode in enumerate(modes) if i == 0 or mode.error > modes[i - 1].error + 1e-4]
        best = max((gaussian.variational(problem, mode.offsets) for mode in distinct), key=lambda q: q.bounds[-1])
    noise = rng.standard_normal((draws, problem.size))
    offsets = best.mean + noise @ best.root.T
    log_ratios = problem.log_joint(offsets**2, problem.squared_error(offsets)) + 0.5 * np.sum(noise**2, axis=1)
    alpha, beta = (_draw_precision(each, draws, rng) for each in (best.alpha, best.beta))
    return Estimate(offsets, alpha, beta, log_ratios, best, complaint=best.complaint)


def estimate_stan(
    problem: RBFProblem,
    modes: list[Mode],
    method: str,
    draws: int,
    rng: np.random.Generator,
    chains: int,
    cores: int | None,
    warmup: int,
) -> Estimate:
    """Run one of Stan's algorithms from the best mode. NUTS's chains start from the best few."""
    program, data, seed = whole_program(PROGRAM), stan_data(problem), int(rng.integers(2**31))
    best = [modes[i % len(modes)].offsets for i in range(chains)]
    # Stan's line search fails if it starts on the mode, and Pathfinder learns the curvature on its way there.
    starts = [_stan_values(problem, rng.normal(each, 0.1 if method == "pathfinder" else 0.01)) for each in best]

    if method == "nuts":
        columns = program.nuts(data, starts, draws=draws, seed=seed, adapt_delta=0.95, cores=cores, warmup=warmup)
        return replace(_from_columns(problem, columns), statistics=nuts_statistics(columns))
    if method == "pathfinder":
        columns = program.pathfinder(data, starts, draws=draws, seed=seed)
        return _from_columns(problem, columns, log_ratios=columns["lp__"] - columns["lp_approx__"])
    if method == "stan_laplace":
        columns = program.laplace(data, starts, draws=draws, seed=seed)
        return _from_columns(problem, columns, log_ratios=columns["log_p__"] - columns["log_q__"])
    columns, converged = program.advi(data, starts, draws=draws, seed=seed)
    complaint = None if converged else 'ADVI stopped at its limit of iterations. Use method="variational" or "nuts".'
    return replace(_from_columns(problem, columns, columns["log_p__"] - columns["log_g__"]), complaint=complaint)


def stan_data(problem: RBFProblem) -> dict[str, object]:
    """The problem as the data of ``fixed_rbf.stan``."""
    precisions = problem.alpha, problem.beta
    return {
        **dict(zip("NDKP", (*problem.x.shape, len(problem.anchors), problem.size), strict=True)),
        **{"x": problem.x, "y": problem.y, "rates": problem.rates, "anchors": problem.anchors},
        "own_precision": problem.own_precision,
        "learned": [int(isinstance(each, Gamma)) for each in precisions],
        "shape": [each.shape if isinstance(each, Gamma) else each for each in precisions],
        "rate": [each.rate if isinstance(each, Gamma) else 1.0 for each in precisions],
    }


def _stan_values(problem: RBFProblem, offsets: np.ndarray) -> dict[str, object]:
    precisions = {"alpha": problem.alpha, "beta": problem.beta}
    return {"offsets": offsets} | {name: [mean_of(p)] if isinstance(p, Gamma) else [] for name, p in precisions.items()}


def _from_columns(
    problem: RBFProblem, columns: dict[str, np.ndarray], log_ratios: np.ndarray | None = None
) -> Estimate:
    offsets = np.column_stack([columns[f"offsets[{i + 1}]"] for i in range(problem.size)])
    alpha, beta = (
        columns.get(f"{name}[1]", np.full(len(offsets), mean_of(precision)))
        for name, precision in (("alpha", problem.alpha), ("beta", problem.beta))
    )
    return Estimate(offsets, alpha, beta, log_ratios)


def _draw_precision(precision: Precision, count: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(precision, Gamma):
        return rng.gamma(precision.shape, 1 / precision.rate, count)
    return np.full(count, precision)


def log_relabellings(problem: RBFProblem) -> float:
    """The log of the number of ways to reorder the units that leave the model as it is."""
    _, counts = np.unique(np.hstack([problem.rates, problem.anchors]), axis=0, return_counts=True)
    return sum(math.lgamma(count + 1) for count in counts)
