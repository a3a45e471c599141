import numpy as np
import oracle
import pytest
from helpers import ENGINES, INTENSITIES, X, Y, small_model, small_problem
from joint import paper_log_density, weight_variance
from scipy import integrate, stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.sampling.paper import birth_death, gp, thinning
from porbnet_stan.sampling.paper.sampler import PaperSampler


def start(intensity, n_units=None, n_thinned=None):
    problem, rng = small_problem(intensity), np.random.default_rng(seeded(3))
    while True:
        state = PaperSampler(problem, "resident").initial_state(
            problem.prior.rough_start(rng, problem.prior.hyperparameters.medians()), rng
        )
        if len(state.centers) >= (n_units or 0) and len(state.g_thinned) >= (n_thinned or 0):
            return problem, state.select_units(slice(n_units)).select_thinned(slice(n_thinned)), rng


def log_conditional(model, state, point, g):
    """The density of a new point's g, given the state's."""
    points, known = np.r_[state.centers, state.thinned, point], np.r_[state.g_centers, state.g_thinned]
    mean, sd, length = (state.values[name] for name in ("gp_mean", "gp_sd", "gp_lengthscale"))
    matrix = oracle.correlation(model.intensity.kernel, (points[:, None] - points) / length)
    matrix += gp.JITTER * np.eye(len(points))
    weights = np.linalg.solve(matrix[:-1, :-1], matrix[:-1, -1])
    return stats.norm(mean + weights @ (known - mean), sd * np.sqrt(matrix[-1, -1] - weights @ matrix[:-1, -1])).logpdf(
        g
    )


def undo(propose_death, problem, larger, smaller, rng):
    """The log ratio of the death that leads back to `smaller`."""
    while True:
        proposal, log_ratio = propose_death(problem, larger, rng)
        if all(np.array_equal(ours, theirs) for ours, theirs in zip(proposal, smaller, strict=True)):
            return log_ratio


@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize("n_units", [0, 1, None])
def test_a_units_birth_has_the_ratio_of_densities_and_its_death_the_reciprocal(intensity, n_units):
    model, (problem, state, rng) = small_model(intensity), start(intensity, n_units)
    larger, log_ratio = birth_death.propose_birth(problem, state, rng)
    assert undo(birth_death.propose_death, problem, larger, state, rng) == pytest.approx(-log_ratio)

    center, proposal = (
        larger.centers[-1],
        stats.norm(0, weight_variance(model, state.values) ** 0.5).logpdf(larger.weights[-1]),
    )
    if isinstance(model.intensity, pn.FixedIntensity):
        total = integrate.quad(lambda at: 1 / model.intensity.lengthscale(at), *model.region)[0]
        proposal -= np.log(model.intensity.lengthscale(center) * total)
    else:
        proposal -= np.log(np.ptp(model.region))
    if isinstance(model.intensity, pn.CoxIntensity):
        proposal += log_conditional(model, state, center, larger.g_centers[-1])
    change = paper_log_density(model, X, Y, larger) - paper_log_density(model, X, Y, state)
    assert log_ratio == pytest.approx(change - proposal - np.log(len(larger.centers)), abs=1e-4)


@pytest.mark.parametrize("kernel", ["matern32", "squared_exponential"])
@pytest.mark.parametrize("n_thinned", [0, 1, None])
def test_a_thinned_points_birth_has_the_ratio_of_densities_and_its_death_the_reciprocal(kernel, n_thinned):
    model, (problem, state, rng) = small_model(kernel), start(kernel, None, n_thinned)
    larger, log_ratio = thinning.propose_birth(problem, state, rng)
    assert undo(thinning.propose_death, problem, larger, state, rng) == pytest.approx(-log_ratio)

    proposal = log_conditional(model, state, larger.thinned[-1], larger.g_thinned[-1]) - np.log(np.ptp(model.region))
    change = paper_log_density(model, X, Y, larger) - paper_log_density(model, X, Y, state)
    assert log_ratio == pytest.approx(change - proposal - np.log(len(larger.thinned)), abs=1e-4)


def test_a_relocation_has_the_ratio_of_densities():
    model, (problem, state, rng) = small_model("matern32"), start("matern32")
    proposals = (thinning.propose_relocation(problem, state, rng) for _ in range(100))
    moved, log_ratio = next(each for each in proposals if each[0] is not state)  # a step can leave the region
    gone, others = ~np.isin(state.thinned, moved.thinned), moved.select_thinned(slice(-1))
    forward = log_conditional(model, others, moved.thinned[-1], moved.g_thinned[-1])
    backward = log_conditional(model, others, state.thinned[gone][0], state.g_thinned[gone][0])
    change = paper_log_density(model, X, Y, moved) - paper_log_density(model, X, Y, state)
    assert log_ratio == pytest.approx(change + backward - forward, abs=1e-6)


@pytest.mark.parametrize("move", [birth_death.propose_death, thinning.propose_death, thinning.propose_relocation])
def test_a_move_with_nothing_to_act_on_is_refused(move):
    problem, state, rng = start("matern32", 0, 0)
    assert move(problem, state, rng) == (state, -np.inf)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("n_units", "n_thinned"), [(0, 0), (0, 2), (1, 0), (1, 2)])
def test_nuts_moves_the_smallest_states(engine, n_units, n_thinned):
    problem, state, rng = start("matern32", n_units, n_thinned)
    sampler = PaperSampler(problem, engine)
    moved, _ = sampler._run_nuts(state, sampler.initial_tuning(), rng)
    assert (len(moved.centers), len(moved.g_thinned)) == (n_units, n_thinned)
    assert np.isfinite([moved.bias, *moved.centers, *moved.g_thinned]).all()
    assert moved.bias != state.bias
    assert np.all(moved.centers != state.centers)
    assert np.all(moved.g_thinned != state.g_thinned)
