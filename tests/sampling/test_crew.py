"""This process works while its assistants start, and they prepare without Stan."""

from concurrent.futures import Future

import numpy as np
import pytest
from helpers import X, Y, assert_same, quick_fit, small_model, small_problem
from seeds import seeded

from porbnet_stan.sampling import crew, nuts
from porbnet_stan.sampling.samplers import SAMPLERS


class Starting:
    """A pool whose processes never get as far as their first task."""

    def __init__(self):
        self.tasks = []

    def submit(self, task, *arguments):
        self.tasks.append(task)
        return Future()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def test_a_fit_does_not_wait_for_assistants_that_are_still_starting(monkeypatch):
    monkeypatch.setattr(crew, "worker_pool", lambda _: Starting())
    alone, assisted = (quick_fit(small_model("matern32"), X, Y, cores=cores) for cores in (1, 2))
    assert_same(assisted.sample_function(X), alone.sample_function(X))


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_rehearsal_runs_a_whole_sweep_without_stan(name, monkeypatch):
    monkeypatch.setattr(nuts, "load_engine", lambda *_: pytest.fail("Stan was loaded"))
    sampler, pool = SAMPLERS[name](small_problem("matern32"), "auto"), Starting()
    crew.Crew(pool, 1).rehearse(sampler, sampler.prior.rough_start(np.random.default_rng(seeded(0))))
    pool.tasks[-1]()
    assert sampler.nuts.max_depth > 0


def test_ready_assistants_get_all_the_parts_but_one():
    pool = Starting()
    pool.submit = lambda *_: (future := Future(), future.set_result(None))[0]
    assert [crew.Crew(pool, 1).has_room(*each) for each in ((4, 0), (3, 1), (2, 2), (1, 0))] == [
        True,
        True,
        False,
        False,
    ]
