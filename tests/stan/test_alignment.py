"""Stan's answers are the same to the last bit, wherever its memory happens to lie."""

import shutil

import numpy as np
import pytest
from helpers import bind, collapsed_input, lone_state, small_problem, surface_model
from seeds import seeded

from porbnet_stan.sampling.collapsed.adaptation import initial_metric
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.stan.build import build
from porbnet_stan.stan.resident import ResidentEngine


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Engines for copies of each program's library. Like those of different processes, each has memory of its own."""
    folder, engines = tmp_path_factory.mktemp("copies"), {}
    for program in (CollapsedSampler.nuts.program, PaperSampler.nuts.program):
        library = build(program, "resident")
        engines[program] = [ResidentEngine(shutil.copy(library, folder / f"{n}-{library.name}")) for n in range(10)]
    return engines


def assert_one_answer(engines, data, position):
    answers = np.array([np.append(*engine.log_density(data, position)) for engine in engines])
    assert np.isfinite(answers).all()
    assert len(np.unique(answers, axis=0)) == 1


@pytest.mark.parametrize("inputs", [1, 2, 3])
@pytest.mark.parametrize("intensity", ["lengthscale", "matern32", "squared_exponential"])
def test_the_collapsed_program(copies, intensity, inputs):
    rng = np.random.default_rng(seeded(0))
    x, y = rng.random((30, inputs)), rng.normal(size=30)
    problem = Problem.of(bind(surface_model(intensity, inputs), x, y)) if inputs > 1 else small_problem(intensity)
    sampler = CollapsedSampler(problem, "resident")
    for _ in range(20):
        state = lone_state(sampler.initial_state(sampler.prior.rough_start(rng), rng))
        data, position = collapsed_input(sampler, state, initial_metric(sampler.moves[0]))
        assert_one_answer(copies[sampler.nuts.program], data, position)


@pytest.mark.parametrize("intensity", ["lengthscale", "matern32", "squared_exponential"])
def test_the_papers_program(copies, intensity):
    rng = np.random.default_rng(seeded(0))
    sampler = PaperSampler(small_problem(intensity, rng.random(50), rng.normal(size=50)), "resident")
    for _ in range(20):
        state = sampler.initial_state(sampler.prior.rough_start(rng), rng)
        assert_one_answer(copies[sampler.nuts.program], *sampler.stan_input(state))
