"""A run that is cut anywhere goes on to the draws of one that was not."""

import itertools
import os
import signal

import numpy as np
import pytest
from examples import EXAMPLES
from helpers import X, Y, quick_fit, quietly, small_model
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models import checkpoint, rounds
from porbnet_stan.sampling import runner
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler

MODEL = small_model("lengthscale")


def extend(fit, **options):
    return quietly(pn.extend, fit, cores=1, progress=False, **options)


def assert_same(first, second):
    np.testing.assert_array_equal(first.sample_function(X), second.sample_function(X))
    assert first.ensemble.run.details == second.ensemble.run.details


@pytest.fixture
def ctrl_c(monkeypatch):
    """Sends a real SIGINT during the given part, where each part is one sweep of one chain."""
    run_part = runner._run_part
    monkeypatch.setattr(runner, "_SECONDS_PER_PART", -1)

    def press_at(part):
        counter = itertools.count(1)

        def counted(*arguments):
            if next(counter) == part:
                signal.raise_signal(signal.SIGINT)
            return run_part(*arguments)

        monkeypatch.setattr(runner, "_run_part", counted)

    # A shell starts its background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield press_at
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("sampler", ["collapsed", "paper"])
def test_extending_gives_the_draws_of_a_longer_run_and_leaves_the_fit_alone(sampler):
    short, long = (quick_fit(small_model("matern32"), X, Y, draws=draws, sampler=sampler) for draws in (10, 25))
    for _ in range(2):
        assert_same(extend(short, draws=15), long)
    assert short.sample_function(X).sizes["draw"] == 10


@pytest.mark.slow
def test_a_fixed_networks_chains_keep_their_draws_and_gain_more(tmp_path):
    (fit := EXAMPLES["nuts"]()).save(tmp_path / "fit.nc")
    longer = extend(pn.load(tmp_path / "fit.nc"), draws=7).sample_function(X)
    assert longer.sizes["draw"] == 67
    np.testing.assert_array_equal(longer[:, :60], fit.sample_function(X))


def test_extending_by_default_goes_on_until_the_chains_converge():
    fit = extend(quick_fit(MODEL, X, Y, warmup=100, draws=50))
    assert fit.diagnose().converged
    assert_same(extend(fit), fit)


def test_what_cannot_be_extended_says_so():
    with pytest.raises(TypeError, match="Only a fit that has Markov chains"):
        pn.extend(pn.RidgeRBFNet().fit(X, Y), draws=5)
    with pytest.raises(ValueError, match="draws"):
        pn.extend(quick_fit(MODEL, X, Y), draws=0)


def test_ctrl_c_returns_the_draws_so_far_marked_incomplete(ctrl_c, tmp_path):
    whole = quick_fit(MODEL, X, Y)
    ctrl_c(2 * 20 + 15)
    with pytest.warns(pn.ConvergenceWarning, match="interrupted"):
        cut = MODEL.fit(X, Y, chains=2, cores=1, warmup=20, draws=20, seed=seeded(1), progress=False)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    np.testing.assert_array_equal(cut.sample_function(X), whole.sample_function(X)[:, :7])
    cut.save(tmp_path / "cut.nc")
    loaded = pn.load(tmp_path / "cut.nc")
    assert (whole.complete, cut.complete, loaded.complete) == (True, False, False)
    assert cut.to_arviz(["posterior"])["posterior"].attrs["complete"] == "False"
    assert_same(extend(loaded), whole)
    assert_same(extend(loaded, draws=2), quick_fit(MODEL, X, Y, draws=9))
    assert extend(loaded).complete


def test_ctrl_c_in_warm_up_returns_the_approximation_from_which_the_chains_can_be_run(ctrl_c, tmp_path):
    whole = quick_fit(MODEL, X, Y)
    ctrl_c(9)
    stand_in = quick_fit(MODEL, X, Y, checkpoint=tmp_path / "run.nc")
    assert "Laplace approximation" in repr(stand_in).splitlines()[0]
    assert not stand_in.complete
    assert not stand_in.diagnose().converged
    with pytest.raises(ValueError, match="no draws yet"):
        pn.load(tmp_path / "run.nc")
    stand_in.save(tmp_path / "fit.nc")
    assert_same(extend(pn.load(tmp_path / "fit.nc")), whole)


def test_an_automatic_run_resumes_through_a_second_warm_up_and_thinning(ctrl_c, monkeypatch, tmp_path):
    monkeypatch.setattr("porbnet_stan.results.diagnosis.LEAST_ESS", 10**6)
    for name, value in {"FIRST_ROUND": 200, "MOST_STORED": 400, "FAILED_WARMUP_RHAT": 0.5}.items():
        monkeypatch.setattr(rounds, name, value)
    monkeypatch.setattr(CollapsedSampler, "most_sweeps", lambda *_: 451)
    whole, fit, cuts = quick_fit(MODEL, X, Y, draws=None), None, 0
    for part in itertools.cycle([27, 255, 301]):
        ctrl_c(part)
        try:
            # Only the first call names the seed.
            fit = quick_fit(MODEL, X, Y, draws=None, checkpoint=tmp_path / "run.nc", seed=None if cuts else seeded(1))
        except KeyboardInterrupt:
            fit = None
        if fit and fit.complete:
            break
        cuts += 1
    assert (cuts >= 6, whole.ensemble.state.thin, whole.ensemble.run.details["warmup"]) == (True, 4, 160)
    assert_same(fit, whole)
    assert_same(pn.load(tmp_path / "run.nc"), whole)


def test_a_crash_costs_only_the_sweeps_since_the_last_write(monkeypatch, tmp_path):
    whole, sweep, counter = quick_fit(MODEL, X, Y), CollapsedSampler.sweep, itertools.count(1)
    ticks = itertools.count(1)
    monkeypatch.setattr(runner, "_SECONDS_PER_PART", -1)
    monkeypatch.setattr(checkpoint.Checkpoint, "due", property(lambda _: next(ticks) % 25 == 0))
    monkeypatch.setattr(CollapsedSampler, "sweep", lambda *given: sweep(*given) if next(counter) != 60 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        quick_fit(MODEL, X, Y, checkpoint=tmp_path / "run.nc")
    assert_same(quick_fit(MODEL, X, Y, checkpoint=tmp_path / "run.nc"), whole)
    assert next(counter) == 60 + (80 - 50) + 1


def test_a_finished_checkpoint_is_returned_and_one_from_another_call_is_never_overwritten(tmp_path, request):
    path, model = tmp_path / "run.nc", small_model("fixed")
    first = quick_fit(model, X, Y, checkpoint=path)
    content = path.read_bytes()
    (tmp_path / ".run.nc.0123abcd.part").write_text("from a writer that was killed")
    request.getfixturevalue("no_stan")
    assert_same(quick_fit(model, X, Y, checkpoint=path), first)
    other = small_model(pn.FixedIntensity(lengthscale=lambda x: 0.3 + 0 * x))
    for cause, arguments, options in [
        ("model", (other, X, Y), {}),
        ("data", (model, X, -Y), {}),
        ("seed", (model, X, Y), {"seed": seeded(2)}),
        ("draws", (model, X, Y), {"draws": 30}),
    ]:
        with pytest.raises(ValueError, match=f"differs in its {cause}"):
            quick_fit(*arguments, checkpoint=path, **options)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (content, ["run.nc"])
    path.write_text("my notes")
    with pytest.raises(ValueError, match="not a saved fit"):
        quick_fit(model, X, Y, checkpoint=path)
    with pytest.raises(FileNotFoundError, match="checkpoint: there is no folder"):
        quick_fit(model, X, Y, checkpoint=tmp_path / "no" / "run.nc")
