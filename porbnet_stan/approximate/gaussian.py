"""Gaussian approximations to the posterior: Laplace's (section 3.1) and the Kullback–Leibler one (3.2)."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from porbnet_stan.approximate.expectations import expected_error
from porbnet_stan.approximate.problem import Precision, RBFProblem, mean_of, updated
from porbnet_stan.parameters.settings import read_setting, record_setting
from porbnet_stan.priors import Gamma
from porbnet_stan.records import Record

_MOST_ITERATIONS = 300
_TOLERANCE = 1e-6  # iteration stops when the bound rises by less than this, in nats


@dataclass(frozen=True, eq=False)
class Approximation:
    """An approximate posterior Q(m) R(α) S(β). Q is a Gaussian over the offsets, of covariance `root @ root.T`."""

    mean: np.ndarray
    root: np.ndarray
    alpha: Precision
    beta: Precision
    bounds: tuple[float, ...] = ()  # the bound on the log evidence after each variational iteration
    complaint: str | None = None  # why it should not be trusted

    @property
    def covariance(self) -> np.ndarray:
        return self.root @ self.root.T

    @property
    def entropy(self) -> float:
        """The entropy of Q."""
        return np.linalg.slogdet(self.root)[1] + len(self.mean) / 2 * math.log(2 * math.pi * math.e)

    def record(self) -> Record:
        precisions = {"parameter_precision": record_setting(self.alpha), "noise_precision": record_setting(self.beta)}
        return {"mean": self.mean, "root": self.root, **precisions, "bounds": np.array(self.bounds, dtype=float)}

    @classmethod
    def from_record(cls, record: Record) -> "Approximation":
        alpha, beta = read_setting(record["parameter_precision"]), read_setting(record["noise_precision"])
        return cls(record["mean"], record["root"], alpha, beta, tuple(record["bounds"].tolist()))


def training_error(
    problem: RBFProblem, mean: np.ndarray, covariance: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The expected training error, with its gradient and Hessian, for a Gaussian over the offsets."""
    whole = problem.whole(mean), problem.whole_covariance(covariance)
    value, gradient, hessian = expected_error(problem.x, problem.y, *whole, problem.rates)
    return value, gradient[problem.free], hessian[problem.free, problem.free]


def penalised_hessian(problem: RBFProblem, offsets: np.ndarray) -> np.ndarray:
    """The exact Hessian of eq. 8, with α and β at their prior means."""
    hessian = training_error(problem, offsets, np.zeros((problem.size, problem.size)))[2]
    return mean_of(problem.beta) * hessian + np.diag(problem.prior_precision(mean_of(problem.alpha)))


def laplace(problem: RBFProblem, mode: np.ndarray) -> Approximation:
    """Laplace's Gaussian approximation at a mode. α and β stay at their prior means."""
    alpha, beta = mean_of(problem.alpha), mean_of(problem.beta)
    curvatures, axes = np.linalg.eigh(penalised_hessian(problem, mode))
    bad, complaint = curvatures <= 1e-14 * curvatures.max(), None
    if bad.any():
        complaint = (
            f"The Hessian is not positive definite: its least eigenvalue is {curvatures[0]:.3g}. The prior's spread "
            f"stands in along {bad.sum()} of its axes, so the error bars are not Laplace's. Use fewer units, or "
            'method="variational".'
        )
        curvatures = np.where(bad, problem.prior_precision(alpha) @ axes**2, curvatures)
    return Approximation(mode, axes / np.sqrt(curvatures), alpha, beta, complaint=complaint)


def variational(problem: RBFProblem, mode: np.ndarray) -> Approximation:
    """From a mode, improve Q (eq. 12) and re-estimate R and S (eqs. 18 and 20) in turn until the bound settles."""
    start = laplace(problem, mode)
    # Laplace's Gaussian can be wide enough to blur the units away, and Q would not find them again.
    current = replace(start, root=0.1 * start.root)
    bounds: list[float] = []
    while len(bounds) < _MOST_ITERATIONS:
        current, bound = _reestimate(problem, _improve_gaussian(problem, current))
        bounds.append(bound)
        if len(bounds) > 1 and bounds[-1] - bounds[-2] < _TOLERANCE:
            return replace(current, bounds=tuple(bounds), complaint=None)
    complaint = f"The evidence bound was still rising after {_MOST_ITERATIONS} iterations. Try fewer units."
    return replace(current, bounds=tuple(bounds), complaint=complaint)


def _reestimate(problem: RBFProblem, current: Approximation) -> tuple[Approximation, float]:
    """The best R and S for Q, and the bound that they give.

    At that optimum, the bound's terms in α and β, constants and all, sum to the log joint density with both
    integrated out, taken at Q's expected squares.
    """
    squares = current.mean**2 + np.diag(current.covariance)
    squared_error = 2 * training_error(problem, current.mean, current.covariance)[0]
    alpha = _posterior(problem.alpha, problem.governed.sum(), squares @ problem.governed)
    beta = _posterior(problem.beta, len(problem.y), squared_error)
    return replace(current, alpha=alpha, beta=beta), float(problem.log_joint(squares, squared_error)) + current.entropy


def _posterior(prior: Precision, count: int, squares: float) -> Precision:
    if not isinstance(prior, Gamma):
        return prior
    shape, rate = updated(prior, count, squares)
    return Gamma(shape=shape, rate=float(rate))


def _improve_gaussian(problem: RBFProblem, current: Approximation) -> Approximation:
    objective = GaussianObjective(problem, current)
    result = minimize(objective, objective.origin, jac=True, method="L-BFGS-B", options={"maxiter": 25, "ftol": 1e-13})
    if not result.fun < objective(objective.origin)[0]:
        return current
    mean, root, _ = objective.unpack(result.x)
    return replace(current, mean=mean, root=root)


class GaussianObjective:
    """The objective of eq. 12 and its gradient, in coordinates that whiten the current Q and so condition it well.

    A point is a shift of the mean, and then a lower triangle that multiplies the root, with its diagonal logged.
    """

    def __init__(self, problem: RBFProblem, current: Approximation) -> None:
        self.problem, self.current = problem, current
        self.lower = np.tril_indices(problem.size)
        self.origin = np.zeros(problem.size + len(self.lower[0]))

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean and root of the Q that a point stands for, and the diagonal of the point's triangle."""
        size = self.problem.size
        triangle = np.zeros((size, size))
        triangle[self.lower] = point[size:]
        diagonal = np.exp(np.diag(triangle).clip(-20, 8))  # a line search may try anything
        np.fill_diagonal(triangle, diagonal)
        return self.current.mean + self.current.root @ point[:size], self.current.root @ triangle, diagonal

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        mean, root, diagonal = self.unpack(point)
        precision, beta = self.problem.prior_precision(mean_of(self.current.alpha)), mean_of(self.current.beta)
        error, gradient, hessian = training_error(self.problem, mean, root @ root.T)
        value = 0.5 * precision @ (mean**2 + np.sum(root**2, axis=1)) + beta * error - np.log(diagonal).sum()

        by_shift = self.current.root.T @ (precision * mean + beta * gradient)
        by_triangle = self.current.root.T @ (np.diag(precision) + beta * hessian) @ root
        np.fill_diagonal(by_triangle, np.diag(by_triangle) * diagonal - 1)
        return value, np.append(by_shift, by_triangle[self.lower])
