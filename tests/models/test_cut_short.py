"""A fit that is cut short returns at once, and never passes for one that was checked."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models import fitting
from porbnet_stan.results import checked, posterior
from porbnet_stan.sampling import runner
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler

MODEL = pn.Additive("y ~ x")
OPTIONS = {"chains": 1, "cores": 1, "warmup": 20, "draws": 40, "seed": seeded(1), "progress": False}


@pytest.fixture
def table():
    rng, site = np.random.default_rng(seeded(0)), np.arange(120) % 12
    x = rng.normal(size=120)
    y = x + rng.permutation(np.linspace(-3, 3, 12))[site] + rng.normal(size=120)
    return pd.DataFrame({"x": x, "y": y, "site": [f"secret {each}" for each in site]})


@pytest.fixture
def press_in_checks(monkeypatch):
    """Presses Ctrl-C so many times in the next run of the checks."""
    review, handler = checked.review, signal.signal(signal.SIGINT, signal.default_int_handler)

    def press(times):
        def interrupted(*arguments):
            monkeypatch.setattr(checked, "review", review)
            for _ in range(times):
                signal.raise_signal(signal.SIGINT)
            return review(*arguments)

        monkeypatch.setattr(checked, "review", interrupted)

    yield press
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def sweeps(monkeypatch):
    """The clock stands still, but for a second in each sweep."""
    sweep, made = CollapsedSampler.sweep, []
    monkeypatch.setattr(time, "monotonic", lambda: float(len(made)))
    monkeypatch.setattr(CollapsedSampler, "sweep", lambda *arguments: made.append(1) or sweep(*arguments))
    return made


def names_the_site(fit):
    return "(1 | site)" in " ".join(fit.diagnose().misfits)


def test_one_ctrl_c_lets_the_checks_end(table, press_in_checks):
    press_in_checks(1)
    with pytest.warns((pn.MisfitWarning, pn.ConvergenceWarning)) as caught:
        fit = MODEL.fit(table, **OPTIONS)
    assert any("(1 | site)" in str(each.message) for each in caught)
    assert fit.ensemble.interrupted


def test_checks_that_were_abandoned_run_before_a_save(table, press_in_checks, tmp_path):
    press_in_checks(2)
    with pytest.warns((pn.MisfitWarning, pn.ConvergenceWarning)) as caught:
        fit = MODEL.fit(table, **OPTIONS)
    assert any("not been checked" in str(each.message) for each in caught)
    table["site"] = "one"
    fit.save(tmp_path / "fit.nc")
    assert fit.complete
    assert names_the_site(pn.load(tmp_path / "fit.nc"))


def test_a_checkpoint_goes_on_with_the_checks(table, press_in_checks, sweeps, tmp_path):
    press_in_checks(2)
    for _ in range(2):
        quietly(MODEL.fit, table, checkpoint=tmp_path / "run.nc", **OPTIONS)
    assert len(sweeps) == 60
    assert names_the_site(pn.load(tmp_path / "run.nc"))


def test_nothing_is_judged_after_the_limit_until_it_is_asked_for(table, sweeps, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_ROWS_PER_SECOND", 0.01)  # parts are as long as with very many rows
        patch.setattr(checked, "review", pytest.fail)
        patch.setattr(posterior, "diagnose", pytest.fail)
        with pytest.warns(pn.ConvergenceWarning, match="ran out of time.*not been checked"):
            cut = MODEL.fit(table, max_seconds=45, **OPTIONS)
    assert len(sweeps) == 45
    assert names_the_site(quietly(pn.extend, cut, cores=1, progress=False))
    assert b"secret" not in pickle.dumps(cut)
    assert names_the_site(cut)


def test_nothing_is_compiled_once_the_time_is_up(table, monkeypatch):
    monkeypatch.setattr(fitting, "build_engine", pytest.fail)
    with pytest.warns(pn.ConvergenceWarning, match="Laplace approximation in their place"):
        assert not MODEL.fit(table, max_seconds=1e-9, **OPTIONS).complete


def test_the_limit_holds_while_an_executor_is_busy(table, sweeps):
    with ThreadPoolExecutor(1) as executor:
        executor.submit((done := threading.Event()).wait, 60)
        with pytest.warns(pn.ConvergenceWarning, match="Laplace approximation in their place"):
            MODEL.fit(table, executor=executor, max_seconds=0.1, **OPTIONS | {"cores": None})
        done.set()
    assert not sweeps
