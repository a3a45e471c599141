"""The Stan programs compute the model's density, and the hand-written derivatives are right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ENGINES,
    INTENSITIES,
    X,
    Y,
    assert_close,
    bind,
    collapsed_input,
    lone_state,
    small_model,
    small_problem,
    surface_model,
)
from joint import collapsed_log_density, paper_log_density
from programs import write_plain_program
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.simulate import draw_hyperparameters
from porbnet_stan.sampling.collapsed.adaptation import initial_metric
from porbnet_stan.sampling.collapsed.frontal import log_marginal
from porbnet_stan.sampling.collapsed.regression import TOLERANCE
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.stan.engines import load_engine


def random_states(sampler, count, rng):
    drawn = draw_hyperparameters(sampler.prior.hyperparameters, rng, (count,), tail=0.05)
    starts = [sampler.prior.rough_start(rng, {name: each[i] for name, each in drawn.items()}) for i in range(count)]
    return [sampler.initial_state(start, rng) for start in starts]


def random_metric(sampler, rng):
    metric = initial_metric(sampler.moves[0])
    root = metric.root + rng.normal(0, 0.02, metric.root.shape)
    return replace(metric, root=root)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("intensity", INTENSITIES)
@pytest.mark.parametrize("n_units", [0, 1, 4])
def test_the_papers_program_agrees_with_numpy(engine, intensity, n_units):
    rng = np.random.default_rng(seeded(n_units))
    sampler = PaperSampler(small_problem(intensity), engine)
    states = [each for each in random_states(sampler, 80, rng) if len(each.centers) >= n_units][:4]
    # With one unit there are no thinned points either, and with none there may be no points at all.
    n_thinned = min(len(each.thinned) for each in states) if n_units != 1 else 0
    states = [each.select_units(slice(n_units)).select_thinned(slice(n_thinned)) for each in states]
    stan = [load_engine(sampler.nuts.program, engine).log_density(*sampler.stan_input(each))[0] for each in states]
    numpy = [paper_log_density(small_model(intensity), X, Y, each, whitened=True) for each in states]
    assert_close(np.diff(stan), np.diff(numpy), atol=2e-3 if intensity == "fixed" else 1e-6)


MODELS = {name: small_model(name) for name in INTENSITIES}
MODELS["narrow and wide units"] = small_model(pn.CoxIntensity(min_lengthscale=0.01, gp_mean=-1.5, gp_sd=2.5))
MODELS["covariates"] = small_model("matern32", linear=["z", "group"])
MODELS |= {
    f"{name}, {inputs} inputs": surface_model(name, inputs, linear=["z"] if inputs == 2 else None)
    for name in ("lengthscale", "squared_intensity", "fixed", "matern32", "squared_exponential")
    for inputs in (2, 3)
}


def random_problem(model, rows, rng):
    """Inputs that span [0, 1] and have a tie, and a response on the sampler's scale."""
    names = ["x1", "x2", "x3"][: np.size(model.region) // 2]
    x = rng.beta(0.5, 0.5, (rows, len(names)))
    x[:2], x[2] = 0, 1
    y = rng.normal(size=rows)
    y = (y - y.mean()) / y.std()
    table = pd.DataFrame(x, columns=names).assign(z=rng.normal(size=rows), group=np.resize(list("abc"), rows))
    covariates = Problem.of(bind(model, names, y, table)).covariates
    return replace(Problem.of(bind(replace(model, linear=None), names, y, table)), covariates=covariates)


@pytest.mark.parametrize("name", [name for name in MODELS if "narrow" not in name and "exponential," not in name])
@pytest.mark.parametrize("n_units", [0, 1, 9])
def test_the_collapsed_program_agrees_with_numpy(name, n_units):
    rng, model = np.random.default_rng(seeded(n_units)), MODELS[name]
    problem = random_problem(model, 7, rng)
    sampler = CollapsedSampler(problem, "resident")
    metric, states = random_metric(sampler, rng), map(lone_state, random_states(sampler, 4, rng))
    states = [each._replace(centers=rng.random((n_units, problem.x.shape[1]))) for each in states]
    stan = [
        load_engine(sampler.nuts.program, "resident").log_density(*collapsed_input(sampler, s, metric))[0]
        for s in states
    ]
    numpy = [collapsed_log_density(model, problem, each) for each in states]
    assert_close(np.diff(stan), np.diff(numpy), atol=1e-6)


CIRCLES = {
    "circle, narrow and wide units": pn.CoxIntensity(min_lengthscale=0.03, gp_mean=-1.0, gp_sd=1.5),
    "circle, flat units": pn.ConstantIntensity(lengthscale=pn.priors.LogNormal(median=1.6, sigma=0.4)),
}


def problem_on_circle(intensity, rows, rng):
    table = pd.DataFrame({"x": rng.uniform(-2, 3, rows), "y": rng.normal(size=rows)})
    model = pn.Additive("y ~ s(x, period=1)", priors={"s(x, period=1)": pn.Smooth(intensity=intensity)})
    return Problem.of(bind(model, None, None, table))


SERIAL = ["s(t)", "s(x)", "s(x, period=1)", "s(x, z)", "s(round)"]


def serial_problem(term, rows, rng):
    table = pd.DataFrame(rng.uniform(-2, 3, (rows, 4)), columns=list("txzy")).assign(series=np.arange(rows) % 2)
    table["round"] = table.x.round()  # so that the rows merge
    family = pn.Gaussian(correlation=pn.AR1(time="t", by="series"))
    return Problem.of(bind(pn.Additive(f"y ~ {term}", family=family), None, None, table))


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_stan_and_the_other_moves_give_one_likelihood_to_a_large_network(inputs):
    """The frontal matrix spans several tiles and many panels, and Stan cuts and rounds the units as in a fit."""
    rng = np.random.default_rng(seeded(inputs))
    intensity = pn.ConstantIntensity(lengthscale=(0.02, 0.15, 0.3)[inputs - 1])
    model = small_model(intensity) if inputs == 1 else surface_model(intensity, inputs)
    sampler = CollapsedSampler(random_problem(model, 300, rng), "resident")
    (moves,), (state,) = sampler.moves, map(lone_state, random_states(sampler, 1, rng))
    rows, engine = sampler.likelihood.lone_rows(sampler.likelihood.rough), load_engine(sampler.nuts.program, "resident")
    stan, other, (low, high) = [], [], moves.smooth.grid.region.T
    for shares in rng.random((4, 120, inputs)):
        own = moves.with_widths(state._replace(centers=low + (high - low) * shares))
        data, position, _ = moves.stan_input(own, rows, initial_metric(moves))
        value, gradient = engine.log_density(data, position)
        stan.append(value - np.log(shares * (1 - shares)).sum())
        other.append(
            log_marginal(
                moves.regression(own, rows)._replace(reach=10.0, single=False), own.centers, own.inverse_widths
            )
        )
        step = 1e-6 * rng.normal(size=len(position))
        above, below = (engine.log_density(data | {"tolerance": 0.0}, position + sign * step)[0] for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx(gradient @ step, rel=0.01)
    assert_close(np.diff(stan), np.diff(other), atol=2 * TOLERANCE)


@pytest.fixture(scope="module")
def plain_engine(tmp_path_factory):
    """collapsed.stan, with its C++ functions replaced by plain Stan."""
    return load_engine(write_plain_program(tmp_path_factory.mktemp("stan")), "resident")


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, *CIRCLES, *SERIAL])
@pytest.mark.parametrize("rows", [5, 8, 61])
def test_hand_written_gradients_match_autodiff(plain_engine, name, rows):
    rng = np.random.default_rng(seeded(rows))
    make = random_problem if name in MODELS else problem_on_circle if name in CIRCLES else serial_problem
    sampler = CollapsedSampler(make((MODELS | CIRCLES).get(name, name), rows, rng), "resident")
    states, inputs = [*map(lone_state, random_states(sampler, 5, rng))], sampler.prior.smooth.inputs
    for state in [*states, *(states[0]._replace(centers=rng.random((count, inputs))) for count in (0, 1))]:
        arguments = collapsed_input(sampler, state, random_metric(sampler, rng))
        value, gradient = load_engine(sampler.nuts.program, "resident").log_density(*arguments)
        plain_value, plain_gradient = plain_engine.log_density(*arguments)
        assert value == pytest.approx(plain_value, abs=1e-6)
        assert_close(gradient, plain_gradient, rtol=1e-6, atol=1e-5)
