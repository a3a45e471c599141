"""Each move of the collapsed sampler without NUTS, which could hide a wrong ratio."""

from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import (
    X,
    Y,
    assert_agree,
    assert_detected,
    chain_mean,
    independent_mean,
    lone_state,
    quietly,
    small_model,
    small_problem,
    wrap,
    z_score,
)
from scipy import interpolate, signal
from scipy.special import expit
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics.grid import draw_process, inverse_widths_at, make_grid
from porbnet_stan.sampling.collapsed import (
    adaptation,
    birth_death,
    frontal,
    layout,
    points,
    position,
    proposal_weights,
    smooth_moves,
    thinning,
)
from porbnet_stan.sampling.collapsed.metric import with_level_directions
from porbnet_stan.sampling.collapsed.regression import Regression
from porbnet_stan.sampling.collapsed.rescaling import find_pins
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.sampler import Tuning

REGION = np.array([[-0.2, 1.2], [0.0, 1.0], [-0.1, 1.0]])
ASPECTS = {1: np.ones(1), 2: np.array([2.0, 0.5])}


def with_bugs(*bugs):
    """Run a test as it is, and with each bug, which it must detect."""
    planted = [pytest.param(bug, assert_detected, marks=pytest.mark.calibration, id=bug) for bug in bugs]
    return pytest.mark.parametrize(("bug", "judge"), [pytest.param(None, assert_agree, id="right"), *planted])


def three_rows(inputs):
    x = np.array([[0.1, 0.3, 0.8], [0.2, 0.6, 0.5]])[:inputs]
    return Regression(x, np.full(3, 3.0), np.array([4.0, -2.0, 1.0]), np.full((1, 3), 1.5), ASPECTS[inputs], 1.0)


def counts(centers, grid, bins):
    return np.histogramdd(centers, bins, list(zip(grid.low, grid.high, strict=True)))[0].ravel()


def against_importance_sampling(chain, values, log_weights):
    weights = np.exp(log_weights) / np.exp(log_weights).sum()
    mean = weights @ values
    error = np.linalg.norm(weights[:, None] * (values - mean), axis=0)
    return {i: z_score(chain_mean(each), (mean[i], error[i])) for i, each in enumerate(np.transpose(chain))}


@pytest.mark.slow
@with_bugs("too many units")
@pytest.mark.parametrize(
    ("table", "shape", "bins", "most", "units_per_window"),
    [
        ([0.5, 7, 0.4, 3], [4], 7, 1.0, 100.0),
        ([0.5, 0.8, 12, 1, 3], [5], 8, 12.0, 100.0),
        ([0.5, 9, 1, 3, 0.2, 6], [3, 2], 3, 12.0, 100.0),
        ([5, 9, 12, 4, 10, 7, 3, 9], [8], 7, 12.0, 1.5),
        ([4, 9, 12, 3, 2, 16, 9, 9, 3, 12], [5, 2], 3, 12.0, 2.0),
    ],
)
def test_births_deaths_and_shifts_sample_the_centers_posterior(table, shape, bins, most, units_per_window, bug, judge):
    """In the last two cases, several windows take turns, and each holds the weights of units that are far from it."""
    rng, data = np.random.default_rng(seeded(0)), three_rows(len(shape))
    if units_per_window < 100:  # a vague bias ties each window to the units that are far from it
        data = data._replace(response=np.array([5.0, -4.0, 6.0]), linear=6 * data.linear)
    table, grid = np.array(table, float), make_grid(REGION[: len(shape)], shape)
    draws = [draw_process(table, grid, rng) for _ in range(40_000)]
    log_weights = [frontal.log_marginal(data, each, inverse_widths_at(table, grid, each, 1.5)) for each in draws]

    centers, chain, crowding = draws[0], [], 1.1 if bug else 1.0
    process = birth_death.Process(intensity=crowding * table, grid=grid, s0=1.5 / crowding ** (1 / len(shape)))
    proposals = birth_death.Proposals(per_unit=5.0, most_weight=most, units_per_window=units_per_window, shift_step=1.0)
    for _ in range(15_000):
        centers, _ = birth_death.move_units(data, centers, process, proposals, rng)
        chain.append(counts(centers, grid, bins))
    judge(against_importance_sampling(chain, np.array([counts(c, grid, bins) for c in draws]), log_weights))


@pytest.mark.slow
def test_uneven_proposals_give_back_the_prior_under_a_flat_likelihood():
    """Births and deaths hide most of an error in the shifts' ratio, so this test is more precise than the last."""
    rng, data = np.random.default_rng(seeded(0)), three_rows(1)._replace(height=np.zeros(3))
    table, grid = np.array([3.0, 9, 3, 9, 3, 9, 40]), make_grid(REGION[:1], [7])
    centers, chain = draw_process(table, grid, rng), []
    process = birth_death.Process(intensity=table, grid=grid, s0=1.5)
    proposals = birth_death.Proposals(per_unit=2.0, most_weight=12.0, units_per_window=100.0, shift_step=1.0)
    for _ in range(30_000):
        centers, _ = birth_death.move_units(data, centers, process, proposals, rng)
        chain.append(centers[:, 0])
    edges = np.linspace(*REGION[0], 19)
    found = np.array([np.diff(np.searchsorted(np.sort(each), edges)) for each in chain])
    expected = np.interp((edges[1:] + edges[:-1]) / 2, edges[::3], table) * np.diff(edges)
    assert_agree({n: z_score(chain_mean(each), (expected[n], 0)) for n, each in enumerate(found.T)})


def test_proposals_go_to_low_intensities_up_to_a_limit():
    intensity = np.array([0, 0.5, 2, 4, 19])  # whose mean is 4
    births = proposal_weights.intensity_of_births(intensity, make_grid(REGION[:1], [5]), 12.0)
    assert births == pytest.approx(intensity * [12, 12, 4, 1, 1])


@pytest.mark.parametrize(("correlation", "most"), [(-0.3, 1), (0.6, 4), (0.99, proposal_weights.MOST_PROPOSAL_WEIGHT)])
def test_the_greatest_proposal_weight_follows_the_autocorrelation_time_of_the_bias(correlation, most):
    bias = signal.lfilter([1], [1, -correlation], np.random.default_rng(seeded(0)).normal(size=20_000))
    assert proposal_weights.most_proposal_weight(bias) == pytest.approx(most, rel=0.05)
    assert proposal_weights.most_proposal_weight(0 * bias) == 1


@pytest.mark.slow
@with_bugs("blind to the units", "steps of one sign")
def test_flips_sample_the_posterior_of_g_and_the_centers(bug, judge):
    """Some steps are so long that their prior ratio is judged first."""
    rng, data, grid = np.random.default_rng(seeded(0)), three_rows(1), make_grid(REGION[:1], [3])
    values, log_weights = [], []
    for g in rng.normal(size=(40_000, 3)):
        centers = draw_process(6 * expit(g), grid, rng)
        values.append([*g, *g**2, *counts(centers, grid, 3)])
        log_weights.append(frontal.log_marginal(data, centers, inverse_widths_at(6 * expit(g), grid, centers, 1.5)))

    seen, chain = data._replace(height=0 * data.height) if bug == "blind to the units" else data, []
    directions = np.vstack([np.eye(3), np.ones(3), [2, -1, 0]])
    for _ in range(8000):
        steps = thinning.choose_steps(directions, 10, 1.2, rng)
        steps = np.abs(steps) if bug == "steps of one sign" else steps
        cox = thinning.Cox(g=g, whitened=g, bound=6.0, grid=grid, s0=1.5)
        centers, g, _ = thinning.flip_points(seen, centers, cox, thinning.Steps(of_whitened=steps, of_g=steps), rng)
        chain.append([*g, *g**2, *counts(centers, grid, 3)])
    judge(against_importance_sampling(chain, np.array(values), log_weights))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [[3], [3, 2], [2, 3, 2]])
def test_rethinning_turns_one_poisson_process_into_another(shape):
    rng, region = np.random.default_rng(seeded(0)), REGION[: len(shape)]
    (old, new), grid, bins = (
        rng.uniform(1, 20, (2, np.prod(shape))),
        make_grid(region, shape),
        4 // (len(shape) // 3 + 1),
    )
    draws = (thinning.rethin(draw_process(old, grid, rng), old, new, grid, rng) for _ in range(10_000))
    found = np.array([counts(each, grid, bins) for each in draws])
    # The interpolant is multilinear within a bin, so its mean there is its value in the middle.
    middles = np.stack(np.meshgrid(*(np.linspace(*side, 2 * bins + 1)[1::2] for side in region), indexing="ij"), -1)
    heights = interpolate.interpn(list(map(np.linspace, *region.T, shape)), new.reshape(shape), middles)
    expected = heights.ravel() * np.prod(np.ptp(region, axis=1) / bins)
    assert_agree(dict(enumerate(z_score(independent_mean(found), (expected, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean((found - expected) ** 2), (expected, 0)))))


def test_the_flips_sigmoid_is_the_logistic_function():
    g = np.linspace(-16, 80, 500)
    assert list(map(thinning._sigmoid, g)) == pytest.approx(expit(g), rel=1e-7, abs=0)


def test_a_sweeps_steps_cover_the_directions_evenly_in_any_order():
    rng = np.random.default_rng(seeded(0))
    steps = np.array([thinning.choose_steps(np.eye(6), 3, 2.0, rng) for _ in range(4000)])
    chosen, lengths = np.abs(steps).argmax(axis=2), steps.sum(axis=2)
    assert np.all(np.sort(chosen // 2) == [0, 1, 2])
    assert 1 <= np.abs(lengths).min() < np.abs(lengths).max() <= 3
    shares = np.column_stack([chosen[:, turn] == each for turn in range(3) for each in range(6)])
    assert_agree(dict(enumerate(z_score(independent_mean(shares), (1 / 6, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean(lengths), (0, 0)))))


@pytest.mark.parametrize(("size", "added"), [(1.5, 0), (4.0, 10)])
def test_flips_change_the_whole_level_only_where_local_ones_go_far(size, added):
    to_level = np.array([0.5, 2.0, -1.0])
    directions = with_level_directions(np.ones((30, 3)), size, to_level, level_sd=0.4)
    assert size * directions[30:] @ to_level == pytest.approx([0.3] * added)


@pytest.mark.slow
@with_bugs("no density of the measurements")
def test_rescaling_samples_the_posterior_of_the_scales_of_g(bug, judge, monkeypatch):
    """Flips and births move the rest. The pins are arbitrary, since they may change only how fast the chain mixes."""
    if bug:
        wrap(monkeypatch, smooth_moves, "carry", lambda right, *arguments: (right(*arguments)[0], 0.0))
    rng, fixed = np.random.default_rng(seeded(0)), {"family": pn.Gaussian(sd=0.5), "amplitude": 1.0}
    prior, names = (
        oracle.simulate(small_model("matern32", **fixed), X, 40_000, rng),
        ("gp_sd", "gp_lengthscale", "gp_mean"),
    )
    covariance = prior["covariance"] + 0.25 * np.eye(len(X))
    log_weights = -0.5 * (np.linalg.solve(covariance, Y) @ Y + np.linalg.slogdet(covariance)[1])
    values = np.column_stack([*(prior[name] ** power for name in names for power in (1, 2)), prior["n_units"]])

    sampler = CollapsedSampler(small_problem("matern32", **fixed), "resident")
    (moves,), state = (
        sampler.moves,
        lone_state(sampler.initial_state(sampler.prior.rough_start(rng, sampler.prior.hyperparameters.medians()), rng)),
    )
    pins = 5 * moves.cox.basis.functions[10::25]
    tuning = Tuning(
        {"flip_acceptance": 1.5, "shift_acceptance": 1.0}, replace(adaptation.initial_metric(moves), pins=pins)
    )
    rows, chain = sampler.likelihood.lone_rows(sampler.likelihood.rough), []
    for _ in range(15_000):
        for _ in range(2):
            state = moves.rescale(state, rows, tuning, rng)
        state, _ = moves.move_points(state, rows, tuning, rng, backward=rng.random() < 0.5)
        chain.append([*(state.values[name] ** power for name in names for power in (1, 2)), len(state.centers)])
    judge(against_importance_sampling(chain, values, log_weights))


@pytest.mark.parametrize(("precision", "count"), [(30, 0), (3000, 1)])
def test_only_a_feature_that_the_data_fix_closely_is_pinned(precision, count):
    rng, feature = np.random.default_rng(seeded(0)), np.array([1.0, -2, 0, 2]) / 3 * np.sqrt(precision)
    sds = np.exp(rng.normal(0, 0.2, (2000, 4)))
    gradients = rng.normal(size=(2000, 4)) + rng.normal(size=(2000, 1)) * feature * sds
    pins = find_pins(gradients, sds, np.ones(4))
    assert pins.T @ pins == pytest.approx(count * np.outer(feature, feature), abs=0.1 * precision)


def test_one_compilation_of_the_moves_serves_every_model():
    """Another would stall a fit for many seconds, and spoil its estimate of the time that is left."""
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame(rng.random((40, 3)), columns=["u", "v", "y"]).assign(t=range(40), n=rng.poisson(3, 40))
    models = [
        pn.Additive("y ~ s(u, v)"),
        pn.Additive("n ~ s(u) + s(v, period=1)", family=pn.Poisson()),
        pn.Additive("y ~ s(u) + v", family=pn.Gaussian(correlation=pn.AR1(time="t"))),
    ]
    short = {"chains": 1, "warmup": 100, "draws": 2, "seed": seeded(1), "progress": False}
    for model in models:
        quietly(model.fit, table, **short)
    for model in (pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=1)), pn.baselines.BRBFN()):
        quietly(model.fit, table.u, table.y, **short)
    compiled = points.move_points, layout.complete_units, position.to_position, position.from_position
    assert [len(each.signatures) for each in compiled] == [1] * 4
