"""The closed forms, their derivatives and the evidence bound, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_agree, assert_close, independent_mean, z_score
from scipy import stats
from scipy.special import logsumexp
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.approximate import expectations, gaussian
from porbnet_stan.approximate.modes import find_modes
from porbnet_stan.approximate.problem import RBFProblem
from porbnet_stan.priors import Gamma

ALPHA, BETA = Gamma(shape=2, rate=3), Gamma(shape=4, rate=0.2)
CENTER_SDS = {"governed": None, "pulled": 0.7, "fixed": 0.0}


def random_problem(inputs, centers="governed", units=3, rows=9):
    rng = np.random.default_rng(seeded(inputs))
    sd = None if CENTER_SDS[centers] is None else np.full(inputs, CENTER_SDS[centers])
    x, rates, anchors = (
        rng.normal(size=(rows, inputs)),
        rng.uniform(0.3, 2, (units, inputs)),
        rng.normal(size=(units, inputs)),
    )
    problem = RBFProblem(x, np.sin(2 * x[:, 0]), rates, anchors, sd, ALPHA, BETA)
    root = rng.normal(0, 0.2, (problem.size, problem.size))
    return problem, gaussian.Approximation(rng.normal(0, 0.7, problem.size), root, ALPHA, BETA), rng


def terms_of(problem, offsets):
    """w_l φ_l(x), of shape (..., rows, units)."""
    centers, weights = problem.split(offsets)
    squares = (problem.x[:, None] - centers[..., None, :, :]) ** 2
    return weights[..., None, :] * np.exp(-np.sum(problem.rates * squares, axis=-1))


def finite_differences(function, point, step=1e-5):
    return np.array(
        [(function(point + step * e) - function(point - step * e)) / (2 * step) for e in np.eye(len(point))]
    )


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("centers", CENTER_SDS)
def test_the_closed_forms_match_monte_carlo(inputs, centers):
    problem, q, rng = random_problem(inputs, centers)
    problem = replace(problem, rates=problem.rates / 8)  # a far unit's mean would rest on draws too rare to sample
    terms = terms_of(problem, q.mean + rng.normal(size=(100_000, problem.size)) @ q.root.T)
    whole = problem.whole(q.mean), problem.whole_covariance(q.covariance), problem.rates

    pairs = expectations.Pairs(*whole)
    parts = pairs.terms(problem.x, 1.0)
    with_constant = np.dstack([terms, np.ones(terms.shape[:2])])
    for first, second, exact in list(zip(pairs.first, pairs.second, parts.z * parts.product, strict=True))[:-1]:
        sampled = independent_mean(with_constant[..., first] * with_constant[..., second])  # eqs. 14 and 15, k = l too
        assert_agree(dict(enumerate(z_score(sampled, (exact, 1e-7)))))

    f, (mean, variance) = terms.sum(axis=2), expectations.function_moments(problem.x, *whole)
    assert_agree(dict(enumerate(z_score(independent_mean(f), (mean, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean((f - mean) ** 2), (variance, 0)))))
    error = gaussian.training_error(problem, q.mean, q.covariance)[0]
    assert_agree({"eq. 13": z_score(independent_mean(0.5 * np.sum((f - problem.y) ** 2, axis=1)), (error, 0))})


def test_chunks_of_rows_change_nothing(monkeypatch):
    problem, q, _ = random_problem(2)
    whole = gaussian.training_error(problem, q.mean, q.covariance)
    monkeypatch.setattr(expectations, "_MOST_VALUES", 100)
    for chunked, expected in zip(gaussian.training_error(problem, q.mean, q.covariance), whole, strict=True):
        assert_close(chunked, expected)


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("centers", CENTER_SDS)
def test_the_variational_gradient_is_exact(inputs, centers):
    problem, q, rng = random_problem(inputs, centers)
    objective = gaussian.GaussianObjective(problem, q)
    point = rng.normal(0, 0.2, len(objective.origin))
    assert_close(objective(point)[1], finite_differences(lambda p: objective(p)[0], point), atol=1e-6)


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("centers", CENTER_SDS)
def test_the_hessian_matches_finite_differences_and_modes_are_stationary(inputs, centers):
    problem, q, rng = random_problem(inputs, centers)
    precision = np.full(problem.size, 2 / 3)
    if centers == "pulled":
        precision[: 3 * inputs] = 0.7**-2

    def penalised_error(offsets):
        return 0.5 * precision @ offsets**2 + 20 * 0.5 * np.sum(
            (terms_of(problem, offsets).sum(axis=1) - problem.y) ** 2
        )

    numerical = finite_differences(lambda point: finite_differences(penalised_error, point, 1e-4), q.mean, 1e-4)
    assert_close(gaussian.penalised_hessian(problem, q.mean), numerical, atol=1e-4)
    best = find_modes(problem, 3, rng)[0]
    assert best.error == pytest.approx(penalised_error(best.offsets))
    assert_close(finite_differences(penalised_error, best.offsets), 0, atol=1e-3)


@pytest.mark.parametrize("inputs", [1, 2])
@pytest.mark.parametrize("centers", CENTER_SDS)
def test_the_bound_never_falls(inputs, centers):
    problem, _, rng = random_problem(inputs, centers, rows=30)
    for mode in find_modes(problem, 3, rng):
        q = gaussian.variational(problem, mode.offsets)
        assert q.complaint is None
        assert np.diff(q.bounds).min() > -1e-9
        assert q.bounds[-1] > q.bounds[0]


@pytest.mark.parametrize("centers", CENTER_SDS)
def test_the_bound_is_the_whole_elbo(centers):
    problem, _, rng = random_problem(1, centers, rows=30)
    q = gaussian.variational(problem, find_modes(problem, 1, rng)[0].offsets)
    factors = [
        stats.multivariate_normal(q.mean, q.covariance),
        *(stats.gamma(g.shape, scale=1 / g.rate) for g in (q.alpha, q.beta)),
    ]
    offsets, alpha, beta = draws = [factor.rvs(50_000, random_state=rng) for factor in factors]
    sds = np.where(problem.governed, alpha[:, None] ** -0.5, 0.7)
    log_p = (
        stats.norm(terms_of(problem, offsets).sum(axis=2), beta[:, None] ** -0.5).logpdf(problem.y).sum(axis=1)
        + stats.norm(0, sds).logpdf(offsets).sum(axis=1)
        + stats.gamma(2, scale=1 / 3).logpdf(alpha)
        + stats.gamma(4, scale=5).logpdf(beta)
    )
    log_q = sum(factor.logpdf(each) for factor, each in zip(factors, draws, strict=True))
    assert_agree({"bound": z_score(independent_mean(log_p - log_q), (q.bounds[-1], 0))})


@pytest.mark.parametrize(("rows", "noise", "most_gap"), [(80, 0.05, 0.1), (6, 0.5, np.inf)])
def test_for_one_unit_the_bound_lies_just_under_the_evidence(rows, noise, most_gap):
    rng = np.random.default_rng(seeded(0))
    x = rng.uniform(-3, 3, rows)
    y = rng.normal(1.3 * np.exp(-((x - 0.4) ** 2)), noise)
    model = pn.FixedRBFNet(n_units=1, lengthscale=1, parameter_precision=ALPHA, noise_precision=BETA, standardize=False)
    bound = model.fit(x, y, seed=seeded(1)).evidence_bound

    # A Gamma precision makes the parameters, and the residuals, multivariate t.
    reach = 0.25 if most_gap < 1 else 12
    center, weight = (np.linspace(middle - reach, middle + reach, 400) for middle in (0.4, 1.3))
    grid = np.stack(np.meshgrid(center, weight), axis=-1).reshape(-1, 2)
    residuals = y - grid[:, 1:] * np.exp(-((x - grid[:, :1]) ** 2))
    log_joint = stats.multivariate_t(shape=np.eye(2) * 3 / 2, df=4).logpdf(grid)
    log_joint += stats.multivariate_t(shape=np.eye(rows) * 0.2 / 4, df=8).logpdf(residuals)
    evidence = logsumexp(log_joint) + 2 * np.log(center[1] - center[0])
    assert 0 < evidence - bound < most_gap


def test_a_hessian_that_is_not_positive_definite_is_reported():
    problem, _, _ = random_problem(1)
    # Two equal units that share a bump between them gain by parting.
    problem = replace(problem, rates=np.full((3, 1), 3.0), anchors=np.full((3, 1), 0.7))
    saddle = np.array([0, 0, 0, 0.3, 0.3, 0.0])
    assert np.linalg.eigvalsh(gaussian.penalised_hessian(problem, saddle))[0] < 0
    q = gaussian.laplace(problem, saddle)
    assert "not positive definite" in q.complaint
    assert np.isfinite(q.root).all()
