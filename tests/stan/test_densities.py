"""The Stan programs compute the model's density, and the hand-written derivatives are right."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import INTENSITIES, X, Y, small_model, small_problem
from joint import collapsed_log_density, paper_log_density

import porbnet_stan as pn
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.stan.engines import load_engine


def random_states(sampler, count, rng):
    scales = sampler.prior.scales.quantiles(rng.uniform(0.05, 0.95, (count, 5)))
    return [sampler.initial_state(each, rng) for each in scales]


def random_metric(sampler, rng):
    metric = sampler.initial_tuning().metric
    root = metric.root + rng.normal(0, 0.02, metric.root.shape)
    return replace(metric, root=root, inverse_root=np.linalg.inv(root))


@pytest.mark.parametrize("engine", ["resident", "cmdstanpy"])
@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize("n_units", [0, 1, 4])
def test_the_papers_program_agrees_with_numpy(engine, intensity, n_units):
    rng = np.random.default_rng(n_units)
    sampler = PaperSampler(small_problem(intensity), engine)
    states = [each for each in random_states(sampler, 80, rng) if len(each.centers) >= n_units][:4]
    # With one unit there are no thinned points either, and with none there may be no points at all.
    n_thinned = min(len(each.thinned) for each in states) if n_units != 1 else 0
    states = [each.select_units(slice(n_units)).select_thinned(slice(n_thinned)) for each in states]
    stan = [load_engine(sampler.program, engine).log_density(*sampler.stan_input(each))[0] for each in states]
    numpy = [paper_log_density(small_model(intensity), X, Y, each, whitened=True) for each in states]
    np.testing.assert_allclose(np.diff(stan), np.diff(numpy), atol=2e-3 if intensity == "fixed" else 1e-6)


@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize("n_units", [0, 1, 7])
def test_the_collapsed_program_agrees_with_numpy(intensity, n_units):
    rng = np.random.default_rng(n_units)
    sampler = CollapsedSampler(small_problem(intensity), "resident")
    metric = random_metric(sampler, rng)
    states = [each._replace(centers=rng.uniform(-0.3, 1.2, n_units)) for each in random_states(sampler, 4, rng)]
    stan = [load_engine(sampler.program, "resident").log_density(*sampler.stan_input(s, metric))[0] for s in states]
    numpy = [collapsed_log_density(small_model(intensity), sampler.prior.field, X, Y, each) for each in states]
    np.testing.assert_allclose(np.diff(stan), np.diff(numpy), atol=1e-6)


@pytest.fixture(scope="module")
def plain_engine(tmp_path_factory):
    """collapsed.stan, with its C++ functions replaced by plain Stan."""
    program = tmp_path_factory.mktemp("stan") / "plain.stan"
    functions = Path(__file__).with_name("plain_functions.stanfunctions").read_text()
    program.write_text(CollapsedSampler.program.read_text().replace("#include collapsed.stanfunctions", functions))
    return load_engine(program, "resident")


@pytest.mark.parametrize(
    "intensity",
    [*INTENSITIES, pn.CoxIntensity(min_lengthscale=0.01, gp_mean=-1.5, gp_sd=2.5)],
    ids=[*INTENSITIES, "narrow and wide units"],
)
@pytest.mark.parametrize("rows", [5, 8, 61])
def test_hand_written_gradients_match_autodiff(plain_engine, intensity, rows):
    rng = np.random.default_rng(rows)
    x = rng.beta(0.5, 0.5, rows)
    x[1] = x[0]
    sampler = CollapsedSampler(small_problem(intensity, x, rng.normal(size=rows)), "resident")
    states = random_states(sampler, 5, rng)
    for state in [*states, *(states[0]._replace(centers=rng.random(count)) for count in (0, 1))]:
        arguments = sampler.stan_input(state, random_metric(sampler, rng))
        value, gradient = load_engine(sampler.program, "resident").log_density(*arguments)
        plain_value, plain_gradient = plain_engine.log_density(*arguments)
        assert value == pytest.approx(plain_value, abs=1e-6)
        np.testing.assert_allclose(gradient, plain_gradient, rtol=1e-6, atol=1e-5)
