import tempfile

import numpy as np
import pytest
from helpers import (
    ENGINES,
    X,
    Y,
    assert_close,
    assert_same,
    collapsed_input,
    lone_state,
    present,
    quick_fit,
    small_model,
    small_problem,
)
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.sampling.collapsed.adaptation import initial_metric
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.stan import engines
from porbnet_stan.stan.engines import load_engine


def stan_input():
    sampler = CollapsedSampler(small_problem("matern32"), "resident")
    rng = np.random.default_rng(seeded(0))
    state = sampler.initial_state(sampler.prior.rough_start(rng, sampler.prior.hyperparameters.medians()), rng)
    return collapsed_input(sampler, lone_state(state), initial_metric(sampler.moves[0]))


def step(engine, data, position, **changes):
    options = {
        "step_size": 0.05,
        "inverse_metric": np.ones(len(position)),
        "max_depth": 3,
        "seed": seeded(1),
    } | changes
    return load_engine(CollapsedSampler.nuts.program, engine).transition(data, position, **options)


@pytest.mark.slow
def test_both_engines_compute_the_same_density():
    resident, cmdstanpy = (
        load_engine(CollapsedSampler.nuts.program, name).log_density(*stan_input())
        for name in ("resident", "cmdstanpy")
    )
    assert resident[0] == pytest.approx(cmdstanpy[0], abs=1e-9)
    assert_close(resident[1], cmdstanpy[1], atol=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_transition_reports_the_density_and_gradient_where_it_ends(engine):
    data, position = stan_input()
    end = step(engine, data, position)
    value, gradient = load_engine(CollapsedSampler.nuts.program, "resident").log_density(data, end.position)
    assert end.log_density == pytest.approx(value, abs=1e-9)
    assert_close(end.gradient, gradient, atol=1e-9)
    assert (end.tree_depth, end.n_steps, end.diverging) == (3, 7, 0)
    assert 0.9 < end.acceptance_rate <= 1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_transition_obeys_its_start_seed_metric_and_step_size(engine):
    data, position = stan_input()
    assert_same(step(engine, data, position).position, step(engine, data, position).position)
    assert np.all(
        present(step(engine, data, position).position) != present(step(engine, data, position, seed=seeded(2)).position)
    )
    frozen = np.arange(len(position)) % 2 == 0
    moved = step(engine, data, position, inverse_metric=np.where(frozen, 1e-26, 1)).position - position
    assert np.abs(moved[frozen]).max() < 1e-12 < np.abs(moved[~frozen]).min()
    assert step(engine, data, position, step_size=200.0).diverging


@pytest.mark.parametrize("engine", ENGINES)
def test_stans_complaints_become_errors(engine):
    data, position = stan_input()
    with pytest.raises(pn.StanError, match="s0"):
        step(engine, {**data, "s0": -1.0}, position)


@pytest.mark.slow
def test_the_cmdstanpy_engine_is_quiet_and_leaves_no_files(tmp_path, monkeypatch, capfd):
    load_engine(CollapsedSampler.nuts.program, "cmdstanpy")
    capfd.readouterr()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    quick_fit(small_model("fixed"), X, Y, engine="cmdstanpy", warmup=2, draws=2)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_auto_falls_back_to_cmdstanpy_with_a_notice(tmp_path, monkeypatch, capsys):
    program, build = tmp_path / "program.stan", engines.build
    damaged = tmp_path / "resident.so"
    damaged.write_text("not a library")
    monkeypatch.setattr(
        engines,
        "build",
        lambda _, name: damaged if name == "resident" else build(CollapsedSampler.nuts.program, name),
    )
    assert engines.prepare_engine(program, "auto") == "cmdstanpy"
    assert "slower cmdstanpy engine" in capsys.readouterr().err
    with pytest.raises(pn.StanError, match="Loading"):
        engines.prepare_engine(program, "resident")
