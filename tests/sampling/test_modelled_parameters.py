"""Runs in which a parameter has a formula. Their posteriors are checked in test_noise_posteriors.py."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from additive import ROWS, smooth, stated
from helpers import MOST_Z, assert_recovered, assert_same, bind, quietly, wrap
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.draws import Draws
from porbnet_stan.models import checkpoint
from porbnet_stan.sampling import runner
from porbnet_stan.sampling.collapsed.correction import Correction
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.problem import Problem

SD = pn.Formula("~ s(v) + (1 | g)", priors={"s(v)": smooth(9, learned=True)})
MODEL = stated({"s(u)": smooth()}, pn.Gaussian(sd=SD))
SHORT = {"chains": 2, "cores": 1, "warmup": 30, "draws": 12, "seed": seeded(1), "progress": False}


def log_sds(fit, rows=slice(None)):
    curves = fit.ensemble
    return curves.for_parameter("sd").f(curves.design.rows[rows])


def test_a_noise_that_changes_fiftyfold_is_found_in_a_short_warm_up():
    rng, x = np.random.default_rng(seeded(0)), np.linspace(0, 1, 1500)
    log_sd = -3 + 2 * np.tanh(8 * (x - 0.5))
    table = pd.DataFrame({"x": x, "y": rng.normal(np.sin(9 * x), np.exp(log_sd))})
    model, rows = pn.Additive("y ~ s(x)", family=pn.Gaussian(sd="~ s(x)")), slice(100, None, 200)
    fit = quietly(model.fit, table, **SHORT | {"chains": 1, "warmup": 140, "draws": 100})
    assert_recovered(log_sds(fit, rows)[None], log_sd[rows], widest=0.1)


def test_a_group_of_equal_values_leaves_the_others_their_sd():
    """That group's sd would fall until rounding error spoilt the mean."""
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"k": ["noisy", "equal"] * 100, "x": rng.random(200)})
    table["y"] = (table.k == "noisy") * rng.normal(1, 0.5, 200)
    model = pn.Additive("y ~ k + s(x)", family=pn.Gaussian(sd="~ k"))
    logs = log_sds(quietly(model.fit, table, **SHORT | {"chains": 1, "warmup": 140, "draws": 100}), slice(2))
    posterior_sd = 1 / np.sqrt(2 * 100)  # of the log sd of 100 rows
    assert abs(logs[:, 0].mean() - np.log(table.y[::2].std())) < MOST_Z * posterior_sd
    assert logs[:, 1].max() < np.log(1e-3)


def test_a_saved_fit_extends_to_the_draws_of_a_longer_run(tmp_path):
    quietly(MODEL.fit, ROWS, **SHORT | {"draws": 5}).save(tmp_path / "fit.nc")
    longer = quietly(pn.extend, pn.load(tmp_path / "fit.nc"), draws=7, cores=1, progress=False)
    assert_same(log_sds(longer), log_sds(quietly(MODEL.fit, ROWS, **SHORT)))


def test_a_run_that_dies_in_warm_up_resumes_to_the_same_draws(tmp_path, monkeypatch):
    whole, sweep, counter = quietly(MODEL.fit, ROWS, **SHORT), CollapsedSampler.sweep, itertools.count(1)
    parts = itertools.count(1)
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_SECONDS_PER_PART", -1)
        patch.setattr(checkpoint.Checkpoint, "due", property(lambda _: next(parts) == 19))
        patch.setattr(CollapsedSampler, "sweep", lambda *given: sweep(*given) if next(counter) != 22 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            MODEL.fit(ROWS, checkpoint=tmp_path / "run.nc", **SHORT)
    made = []
    monkeypatch.setattr(CollapsedSampler, "sweep", lambda *given: made.append(1) or sweep(*given))
    assert_same(log_sds(quietly(MODEL.fit, ROWS, checkpoint=tmp_path / "run.nc", **SHORT)), log_sds(whole))
    assert len(made) == 2 * (30 + 12) - 19


def test_draws_have_the_same_statistics_whichever_smooths_rest():
    """Only the sd's smooth has flips and a correction."""
    rng, sampler = (
        np.random.default_rng(seeded(0)),
        CollapsedSampler(Problem.of(bind(MODEL, None, None, ROWS)), "resident"),
    )
    state, draws = sampler.initial_state(sampler.prior.rough_start(rng), rng), []
    for pace in (1.0, 0.0):
        state, statistics = sampler.sweep(state, replace(sampler.initial_tuning(), paces=(1.0, pace)), rng)
        draws.append(sampler.draw(state, statistics, rng))
    statistics = Draws.collect(draws).statistics
    assert np.isnan([statistics["flip_acceptance"], statistics["weight_acceptance"]]).tolist() == [[False, True]] * 2
    assert np.isfinite(statistics["birth_acceptance"]).all()


def under_serial_noise(sd):
    """A sampler and its first state, for two series of rows at even steps."""
    model = stated({"v": 0.1}, pn.Gaussian(sd=sd, correlation=pn.AR1(time="t", by="k")))
    rng, bound = np.random.default_rng(seeded(0)), bind(model, None, None, ROWS.assign(t=range(len(ROWS))))
    sampler = CollapsedSampler(Problem.of(bound), "resident")
    return sampler, sampler.initial_state(sampler.prior.rough_start(rng), rng), rng


def test_under_serial_noise_only_groups_of_whole_series_accept_effects_on_their_own(monkeypatch):
    """A row's likelihood depends on its predecessor's sd, so other groups are not independent."""
    (sampler, state, rng), alone = under_serial_noise("~ (1 | h) + (1 | k)"), []

    def noted(right, correction, term, *rest):
        alone.extend(each.term.text for each in term.members)
        return right(correction, term, *rest)

    wrap(monkeypatch, Correction, "_move_each_group", noted)
    sampler.sweep(state, sampler.initial_tuning(), rng)
    assert alone == ["(1 | k)"]


def test_a_step_of_the_timescale_carries_the_sds_bias_and_counts_its_prior():
    sampler, state, _ = under_serial_noise(pn.Formula("~ k", bias_mean=0.3, bias_sd=0.5))
    state = state._replace(values={"noise_timescale": 2.0})
    moved, log_prior = sampler.likelihood._along_ridge(state, {"noise_timescale": 9.0})
    # Six of the eight rows have a predecessor, and their steps have the variance sd² (1 − exp(−2 / timescale)).
    shift = 6 / 8 * 0.5 * np.log(np.expm1(-2 / 2.0) / np.expm1(-2 / 9.0))
    assert np.log(sampler.likelihood.modelled(moved)["noise_sd"]) == pytest.approx([0.3 + shift] * len(ROWS))
    assert log_prior == pytest.approx(stats.norm(0, 0.5).logpdf(shift) - stats.norm(0, 0.5).logpdf(0))


def test_the_papers_sampler_refuses_a_formula():
    with pytest.raises(ValueError, match='sampler="paper" does not cover a formula for sd'):
        MODEL.fit(ROWS, sampler="paper", **SHORT)
