"""Bins that follow the posterior's widths, and the correction that makes a sweep on them exact."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    X,
    Y,
    assert_agree,
    assert_detected,
    chain_mean,
    lone_state,
    quietly,
    small_model,
    small_problem,
    wrap,
    z_score,
)
from oracle import simulate
from scipy.special import softmax
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics.grid import make_grid
from porbnet_stan.sampling.collapsed import smooth_moves
from porbnet_stan.sampling.collapsed.adaptation import initial_metric
from porbnet_stan.sampling.collapsed.coarse_rows import coarsen, find_bin_ends
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.rows import Rows
from porbnet_stan.sampling.sampler import Tuning

GRID = make_grid(np.array([[0.0, 1.0]]), [101])


def peaked(node):
    """Draws of inverse widths that are 10, but up to 500 at one node."""
    inverse_widths = np.full((200, 101), 10.0)
    inverse_widths[:, node] = np.linspace(100, 500, 200)
    return inverse_widths


def length_at(ends, x):
    return np.diff(np.r_[0, ends, 1])[np.searchsorted(ends, x)]


def test_bins_are_short_only_near_narrow_units():
    ends = find_bin_ends(peaked(30), GRID, periodic=False)
    assert length_at(ends, 0.3) < 6 / 500
    assert length_at(ends, 0.8) > 0.2
    assert len(ends) < 15


@pytest.mark.parametrize("periodic", [False, True])
def test_on_a_circle_a_narrow_unit_near_one_end_shortens_the_bins_at_the_other(periodic):
    assert (length_at(find_bin_ends(peaked(99), GRID, periodic), 0.001) < 0.05) == periodic


def test_rows_are_left_alone_where_merging_would_save_little():
    def coarse(count, ends):
        rows = Rows(np.linspace(0, 1, count)[None], np.ones(count), np.ones(count), np.ones((1, count)))
        return coarsen(rows, np.linspace(0, 1, ends + 2)[1:-1])

    assert np.count_nonzero(coarse(2000, 9).root_precision) == 120
    assert [coarse(2000, 0), coarse(2000, 120), coarse(250, 9)] == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("family", [pn.Gaussian(), pn.Poisson()], ids=str)
def test_a_fit_with_one_sharp_feature_samples_on_few_rows_and_warms_up_on_all(family, monkeypatch):
    rng, x = np.random.default_rng(seeded(0)), np.linspace(0, 1, 3000)
    f = 2 + np.sin(4 * x) + np.exp(-0.5 * ((x - 0.6) / 0.01) ** 2)
    table = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(f)) if family == pn.Poisson() else rng.normal(f, 0.3)})
    errors = []

    def noting(right, moves, state, coarse, rows):
        assert len(coarse.response) < len(rows.response) / 2
        errors.append(right(moves, state, coarse, rows))
        return errors[-1]

    wrap(monkeypatch, smooth_moves.SmoothMoves, "coarse_error", noting)
    prior = pn.Smooth(intensity=pn.CoxIntensity(min_lengthscale=0.001), warp=False)
    model = pn.Additive("y ~ s(x)", family=family, priors={"s(x)": prior})
    fit = quietly(model.fit, table, chains=1, cores=1, warmup=300, draws=100, seed=seeded(1), progress=False)
    assert 2 * 70 < len(errors) < 2 * 100
    assert np.median(np.abs(np.diff(errors)[::2])) < 0.05
    assert np.abs(fit.predict(table, scale="link")["mean"] - f).max() < 0.3


def other_rows(rows, ends):
    """Any surrogate must give the exact posterior, and a good one would hide a wrong correction."""
    return rows._replace(root_precision=0.6 * rows.root_precision, response=np.roll(rows.response, 1))


@pytest.mark.slow
@pytest.mark.parametrize("corrected", [True, pytest.param(False, marks=pytest.mark.calibration)])
def test_sweeps_on_a_poor_surrogate_sample_the_exact_posterior(corrected, monkeypatch):
    monkeypatch.setattr(smooth_moves, "coarsen", other_rows)
    if not corrected:
        monkeypatch.setattr(smooth_moves.SmoothMoves, "coarse_error", lambda *_: 0.0)
    rng, names = np.random.default_rng(seeded(0)), ("noise_sd", "amplitude", "gp_mean", "gp_sd")
    prior = simulate(small_model("matern32"), X, 60_000, rng)
    covariance = prior["covariance"] + prior["noise_sd"][:, None, None] ** 2 * np.eye(len(X))
    weights = softmax(-0.5 * (np.linalg.solve(covariance, Y) @ Y + np.linalg.slogdet(covariance)[1]))

    sampler = CollapsedSampler(small_problem("matern32"), "resident")
    (moves,), state = sampler.moves, lone_state(sampler.initial_state(sampler.prior.rough_start(rng), rng))
    tuning = Tuning({NUTS: 0.4, "flip_acceptance": 1.5, "shift_acceptance": 1.0}, initial_metric(moves))
    rows, chain = sampler.likelihood.lone_rows(sampler.likelihood.rough), []
    for _ in range(6000):
        state = moves.sweep(sampler.nuts, state, rows, tuning, rng)[0]
        chain.append([*(state.values[name] for name in names), len(state.centers)])

    scores = {}
    for name, sampled in zip([*names, "n_units"], np.transpose(chain), strict=True):
        mean = weights @ prior[name]
        scores[name] = z_score(chain_mean(sampled), (mean, np.linalg.norm(weights * (prior[name] - mean))))
    (assert_agree if corrected else assert_detected)(scores)
