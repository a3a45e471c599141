"""A limit on a fit's time, and what a long fit says while it runs."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from examples import TABLE
from helpers import X, Y, assert_same, quick_fit, quietly, small_model, wrap
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.models import rounds
from porbnet_stan.sampling import progress
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler

MODEL = small_model("lengthscale")
HOUR = 3600.0


@pytest.fixture
def sweeps_take(monkeypatch):
    """Stops the clock, but for so many seconds in each sweep."""
    sweep, now = CollapsedSampler.sweep, [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def pace(seconds):
        def slowly(*arguments):
            now[0] += seconds
            return sweep(*arguments)

        monkeypatch.setattr(CollapsedSampler, "sweep", slowly)

    return pace


def draws(fit):
    return fit.sample_function(X).values


def test_a_fit_that_runs_out_of_time_keeps_its_draws_and_can_be_finished(sweeps_take):
    whole = quick_fit(MODEL, X, Y)
    sweeps_take(1.0)
    with pytest.warns(pn.ConvergenceWarning, match="ran out of time"):
        cut = MODEL.fit(X, Y, chains=2, cores=1, warmup=20, draws=20, seed=seeded(1), progress=False, max_seconds=53.5)
    assert not cut.complete
    assert_same(draws(cut), draws(whole)[:, :7])
    longer = quietly(pn.extend, cut, cores=1, progress=False, max_seconds=5.5)
    assert not longer.complete
    assert_same(draws(longer), draws(whole)[:, :10])
    assert_same(draws(quietly(pn.extend, longer, cores=1, progress=False, max_seconds=HOUR)), draws(whole))


def test_time_that_runs_out_in_warm_up_gives_the_approximation_and_loses_no_work(sweeps_take, tmp_path):
    whole, options = quick_fit(MODEL, X, Y), {"max_seconds": 25, "checkpoint": tmp_path / "run.nc"}
    sweeps_take(1.0)
    assert "Laplace approximation in their place" in repr(quick_fit(MODEL, X, Y, **options))
    fits = [quick_fit(MODEL, X, Y, **options) for _ in range(3)]
    assert [fit.complete for fit in fits] == [False, False, True]
    assert_same(draws(fits[-1]), draws(whole))


def test_time_that_runs_out_in_a_second_warm_up_returns_the_first_round(sweeps_take, monkeypatch):
    monkeypatch.setattr(rounds, "FIRST_ROUND", 200)
    monkeypatch.setattr(rounds, "FAILED_WARMUP_RHAT", 0.5)
    sweeps_take(1.0)
    cut = quick_fit(MODEL, X, Y, draws=None, max_seconds=2 * (20 + 100 + 15))
    assert not cut.complete
    assert_same(draws(cut), draws(quick_fit(MODEL, X, Y, draws=100)))
    assert quietly(pn.extend, cut, draws=5, cores=1, progress=False).complete


def test_the_limit_stops_chains_on_an_executor():
    quick_fit(MODEL, X, Y)  # so that nothing is left to compile
    with ThreadPoolExecutor(2) as executor:
        fit = quick_fit(MODEL, X, Y, cores=None, executor=executor, warmup=0, draws=10**8, max_seconds=4)
    assert not fit.complete
    assert np.isfinite(fit.predict(X)["mean"]).all()


def test_each_group_and_each_fold_has_the_time_to_itself(sweeps_take):
    sweeps_take(1.0)
    model, options = pn.PoRBNet(), {"chains": 1, "cores": 1, "warmup": 5, "progress": False, "max_seconds": 14.5}
    sites = pd.concat([TABLE.assign(site=name) for name in "abc"])
    fits = quietly(pn.fit_groups, model, "x", "y", data=sites, by="site", **options)
    assert [(fit.complete, draws(fit).shape[1]) for fit in fits.values()] == [(False, 10)] * 3
    scores = quietly(pn.cross_validate, model, "x", "y", data=TABLE, folds=3, **options)
    assert np.isfinite(scores["log_predictive_density"]).sum() == len(TABLE)


@pytest.mark.parametrize(("seconds", "count", "said"), [(29.5, 10, "is incomplete"), (10, 1000, "in their place")])
def test_the_command_saves_what_it_has_in_time(sweeps_take, tmp_path, monkeypatch, capsys, seconds, count, said):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    sweeps_take(1.0)
    command = f"fit table.csv --formula y~s(x)+z --chains 1 --warmup 20 --save fit.nc --max-seconds {seconds}"
    assert main(command.split()) == 0
    assert said in "".join(capsys.readouterr())
    assert pn.load("fit.nc").sample_function(TABLE).sizes["draw"] == count


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "60", True])
def test_a_limit_must_be_a_positive_number(seconds):
    with pytest.raises((TypeError, ValueError), match="max_seconds"):
        quick_fit(MODEL, X, Y, max_seconds=seconds)


@pytest.mark.parametrize(
    ("pace", "limit", "notices"), [(10.0, None, ["12 more minutes"]), (1.0, None, []), (10.0, 170, [])]
)
def test_a_long_fit_says_so_once_and_early(sweeps_take, capsys, pace, limit, notices):
    sweeps_take(pace)
    quick_fit(small_model("matern32"), X, Y, warmup=2, draws=36, max_seconds=limit)
    said = capsys.readouterr().err
    assert re.findall(r"will take about (.*?)\.", said) == notices
    assert not notices or all(cure in said for cure in ("fewer draws", "min_lengthscale", "max_seconds"))


def test_a_fit_that_slows_down_revises_its_estimate(sweeps_take, capsys, monkeypatch):
    draws = itertools.count()

    def slow_down(right, *arguments):
        sweeps_take(10.0 if next(draws) < 10 else 100.0)
        return right(*arguments)

    sweeps_take(10.0)
    wrap(monkeypatch, CollapsedSampler, "draw", slow_down)
    quick_fit(small_model("matern32"), X, Y, warmup=2, draws=36)
    first, *later = map(int, re.findall(r"will take about (\d+) more minutes", capsys.readouterr().err))
    assert first == 12
    assert max(later) > first


def test_a_pause_to_compile_does_not_pass_for_a_slow_pace(sweeps_take, capsys, monkeypatch):
    draws = itertools.count()

    def pause_once(right, *arguments):
        sweeps_take(60.0 if next(draws) == 3 else 1.0)
        return right(*arguments)

    sweeps_take(1.0)
    wrap(monkeypatch, CollapsedSampler, "draw", pause_once)
    quick_fit(MODEL, X, Y, warmup=2, draws=60)
    assert "will take" not in capsys.readouterr().err


def test_a_second_warm_up_foresees_a_few_rounds_and_the_most_that_they_can_take(sweeps_take, capsys, monkeypatch):
    """The ESS of a round that has failed could be any number."""
    monkeypatch.setattr(rounds, "FIRST_ROUND", 200)
    monkeypatch.setattr(rounds, "FAILED_WARMUP_RHAT", 0.5)
    monkeypatch.setattr(rounds, "likely_shortfall", lambda table: 1000.0)
    monkeypatch.setattr(progress, "_USUAL_SWEEPS", 0)
    monkeypatch.setattr(CollapsedSampler, "most_sweeps", lambda *_: 3000)
    sweeps_take(0.5)
    quick_fit(MODEL, X, Y, draws=None, max_seconds=305)
    assert "will take about 11 more minutes, and at most 3 more hours" in capsys.readouterr().err


@pytest.mark.slow
def test_the_bar_ends_where_the_mixing_so_far_says(monkeypatch):
    """The fit needs several rounds, and the bar foresees them after the first.

    The forecast rests on an estimate of ESS, which is noisy. So the first round is long, and there are three seeds.
    """
    monkeypatch.setattr("porbnet_stan.results.diagnosis.LEAST_ESS", 4500)
    monkeypatch.setattr(rounds, "FIRST_ROUND", 4800)
    begin_stage, totals = progress.Progress.begin_stage, []

    def watched(self, state):
        begin_stage(self, state)
        totals.extend([] if state.warmup else [(2 * state.length, self._bar.total)])

    def shares_of_the_end(seed):
        totals.clear()
        quick_fit(MODEL, X, Y, warmup=100, draws=None, seed=seeded(seed))
        return np.divide(totals[1], totals[-1][0])

    monkeypatch.setattr(progress.Progress, "begin_stage", watched)
    second_round, foreseen = np.median([shares_of_the_end(seed) for seed in (1, 2, 3)], axis=0)
    assert second_round < 1 / 1.5 < foreseen < 2
