"""A chain that meets numbers it cannot use either recovers or ends with an error. It never hangs."""

import numpy as np
import pytest
from helpers import X, collapsed_input, lone_state, small_model, small_problem, wrap
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics.dimensions import RUNAWAY_UNITS
from porbnet_stan.numerics.grid import draw_process, make_grid
from porbnet_stan.priors import LogNormal
from porbnet_stan.sampling.chain import Chain, WarmUpStage
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.collapsed.smooth_moves import SmoothMoves
from porbnet_stan.sampling.nuts import NUTS
from porbnet_stan.sampling.paper.sampler import PaperSampler
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.stan.engines import load_engine


def started():
    rng, sampler = np.random.default_rng(seeded(0)), CollapsedSampler(small_problem("lengthscale"), "resident")
    return (
        sampler,
        sampler.initial_state(sampler.prior.rough_start(rng, sampler.prior.hyperparameters.medians()), rng),
        rng,
    )


def test_a_transition_with_no_acceptance_rate_shortens_the_step(monkeypatch):
    def overflowing(right, *arguments):
        data, *rest = right(*arguments)
        return data | {"response": np.full_like(data["response"], 1e200)}, *rest

    sampler, state, rng = started()
    tuning, engine = sampler.initial_tuning(), load_engine(sampler.nuts.program, "resident")
    data, position = overflowing(collapsed_input, sampler, lone_state(state), tuning.metric.smooths[0])
    options = {"step_size": 0.1, "inverse_metric": np.ones(len(position)), "max_depth": 3, "seed": seeded(1)}
    assert np.isnan(engine.transition(data, position, **options).acceptance_rate)

    wrap(monkeypatch, SmoothMoves, "stan_input", overflowing)
    WarmUpStage(tuning, 100).advance(sampler, chain := Chain(state, rng), range(2))
    assert 0 < chain.steps[NUTS] < tuning.steps[NUTS]


@pytest.mark.parametrize("intensity", [1e12, np.inf, np.nan])
def test_a_process_that_could_never_be_drawn_is_refused(intensity):
    with pytest.raises(ValueError, match="more than 1,000,000 units, or its intensity is not a number"):
        draw_process(np.full(3, intensity), make_grid(np.array([[0.0, 1.0]]), [3]), np.random.default_rng(seeded(0)))


def test_a_prior_whose_tail_reaches_a_vast_network_says_so():
    model = small_model(pn.ConstantIntensity(lengthscale=LogNormal(median=0.4, sigma=60)))
    with pytest.raises(ValueError, match="less weight near zero"):
        model.sample_prior(X, draws=100, seed=seeded(1))


@pytest.mark.parametrize("kind", [CollapsedSampler, PaperSampler])
@pytest.mark.parametrize(("lengthscale", "message"), [(1e-5, "the limit is 2,000"), (np.nan, "no longer a number")])
def test_a_chain_does_not_start_from_a_vast_network(kind, lengthscale, message):
    sampler = kind(small_problem("lengthscale"), "resident")
    values = sampler.prior.hyperparameters.medians() | {"lengthscale": lengthscale}
    rng = np.random.default_rng(seeded(0))
    with pytest.raises(ValueError, match=message):
        sampler.initial_state(sampler.prior.rough_start(rng, values), rng)


def test_moves_end_a_chain_whose_units_or_intensity_have_run_away():
    sampler, state, rng = started()
    (moves,), own, first = sampler.moves, lone_state(state), sampler.initial_tuning()
    rest = sampler.likelihood.lone_rows(sampler.likelihood.rough), Tuning(first.steps, first.metric.smooths[0]), rng
    with pytest.raises(ValueError, match="has grown to 2,501 units"):
        moves.move_points(own._replace(centers=rng.random((RUNAWAY_UNITS + 1, 1))), *rest)
    with pytest.raises(ValueError, match="no longer a number"):
        moves.move_points(own.with_values(lengthscale=np.nan), *rest)
