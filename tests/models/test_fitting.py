import subprocess
import sys

import numpy as np
import pytest
from helpers import MOST_Z, X, Y, assert_close, assert_same, present, quick_fit, quietly, small_model
from seeds import seeded
from tables import every_column

import porbnet_stan as pn
from porbnet_stan.laplace.approximation import Approximation
from porbnet_stan.models import rounds
from porbnet_stan.models.pilot import pilot_lengthscale
from porbnet_stan.models.reading import Reading
from porbnet_stan.sampling import runner
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler


def test_the_default_fit_converges_and_follows_the_data(fit, motorcycle):
    assert fit.diagnose().converged
    assert 20 < fit.summary().loc["noise_sd", "mean"] < 26
    band = present(fit.predict(motorcycle, kind="observation"))
    assert 0.85 < motorcycle.accel.between(band["lower"], band["upper"]).mean() < 0.95
    crash, calm = present(fit.sample_lengthscale([20, 50])).median(["chain", "draw"])
    assert calm > 2 * crash


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["collapsed", "paper"])
def test_a_seed_gives_the_same_draws_however_the_work_is_shared(sampler, monkeypatch):
    def draws(**options):
        fit = quick_fit(small_model("matern32"), X, Y, sampler=sampler, chains=3, warmup=40, **options)
        return np.dstack([fit.sample_function(X), fit.sample_lengthscale(X)])

    serial = draws()
    assert_same(draws(cores=2), serial)
    assert not np.array_equal(serial[0], serial[1])
    assert not np.array_equal(present(draws(seed=seeded(2))), serial)
    monkeypatch.setattr(runner, "_SECONDS_PER_PART", 0)
    assert_same(draws(), serial)


def test_an_unseeded_fit_records_a_seed_that_repeats_it():
    first = quick_fit(small_model("fixed"), X, Y, seed=None)
    seed = int(first.to_arviz(["posterior"])["posterior"].attrs["seed"])
    assert_same(quick_fit(small_model("fixed"), X, Y, seed=seed).sample_function(X), first.sample_function(X))


@pytest.mark.parametrize("intensity", [pn.CoxIntensity(), pn.ConstantIntensity()])
def test_results_do_not_depend_on_units(intensity):
    # Powers of two and whole offsets scale without rounding, so the draws can be compared one by one.
    x, y = np.arange(16.0), np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3.0])
    model = pn.PoRBNet(intensity=intensity)
    plain, other = quick_fit(model, x, y), quick_fit(model, 1024 * x + 2**20, y / 4096 - 64)
    assert_close(4096 * (other.sample_function(1024 * x + 2**20).values + 64), plain.sample_function(x), atol=1e-8)
    assert_close(other.sample_lengthscale(1024 * x + 2**20).values / 1024, plain.sample_lengthscale(x))
    assert_close(
        other.log_predictive_density(1024 * x + 2**20, y / 4096 - 64),
        plain.log_predictive_density(x, y) + np.log(4096),
    )


def test_a_gamma_prior_on_the_squared_intensity_is_in_the_users_units():
    model = pn.PoRBNet(intensity=pn.ConstantIntensity(squared_intensity=pn.priors.Gamma(shape=1e6, rate=1e6 / 0.02**2)))
    means = quick_fit(model, 100 * X, Y).summary()["mean"]
    assert means["squared_intensity"] == pytest.approx(0.02**2, rel=0.01)
    assert means["lengthscale"] == pytest.approx(np.sqrt(2) / 0.02, rel=0.01)


def test_the_resolved_model_has_no_defaults_left(fit):
    model = fit.model
    assert [name for name, value in vars(model).items() if value is None] == ["linear", "linear_sd"]
    assert None not in [*vars(model.intensity).values(), model.family.sd]
    assert model.sample_prior([10, 20], [0, 1], draws=1).model == model


def test_the_defaults_do_not_depend_on_the_order_of_the_rows(fit, motorcycle):
    shuffled = motorcycle.sample(frac=1, random_state=seeded(0))
    model = pn.PoRBNet().sample_prior("times", "accel", data=shuffled, draws=1).model
    assert (model.intensity, model.region) == (fit.model.intensity, fit.model.region)


@pytest.mark.parametrize("rows", [200, 50_000])
def test_the_pilot_tracks_how_fast_the_data_wiggle(rows):
    rng = np.random.default_rng(seeded(0))
    x = rng.random(rows)
    slow, fast = (pilot_lengthscale(x[:, None], rng.normal(np.sin(frequency * x), 0.2))[0] for frequency in (10, 80))
    assert 1 / 10 < slow < 5 / 10
    assert 1 / 80 < fast < 5 / 80


def test_chains_start_farther_apart_than_the_posterior_is_wide(motorcycle, fit):
    bound = pn.PoRBNet().bind(pn.PoRBNet().read("times", "accel", motorcycle, Reading("raise")))
    approximation, rng = Approximation(bound, 0, lambda: True), np.random.default_rng(seeded(0))
    starts = [approximation.start(rng) for _ in range(400)]
    sds = np.log([bound.y_scaling.unit * each.family.values["noise_sd"] for each in starts])
    sampled = np.log(fit.sample_noise_sd([30.0]).values)
    assert abs(sds.mean() - sampled.mean()) < sampled.std()
    assert 1.1 < sds.std() / sampled.std() < 1.9


@pytest.mark.slow
def test_a_run_that_cannot_converge_stops_at_its_limit_in_bounded_memory_and_warns(monkeypatch):
    monkeypatch.setattr("porbnet_stan.results.diagnosis.LEAST_ESS", 10**6)
    monkeypatch.setattr(rounds, "FIRST_ROUND", 200)
    monkeypatch.setattr(rounds, "MOST_STORED", 500)
    monkeypatch.setattr(CollapsedSampler, "most_sweeps", lambda *_: 1500)
    with pytest.warns(pn.ConvergenceWarning, match="effective sample size"):
        fit = small_model("lengthscale").fit(X, Y, chains=2, cores=1, seed=seeded(1), progress=False)
    posterior = fit.to_arviz(["posterior"])["posterior"]
    assert 1500 <= posterior.attrs["sweeps"] < 1520
    assert 125 <= posterior.sizes["draw"] <= 251


def test_a_run_that_is_likely_to_converge_soon_goes_on_past_its_limit(monkeypatch):
    monkeypatch.setattr(rounds, "FIRST_ROUND", 200)
    monkeypatch.setattr(rounds, "OVERTIME", 50)
    monkeypatch.setattr(CollapsedSampler, "most_sweeps", lambda *_: 120)
    fit = quick_fit(small_model("lengthscale"), X, Y, warmup=100, draws=None)
    assert fit.diagnose().converged
    assert fit.to_arviz(["posterior"])["posterior"].attrs["sweeps"] > 120


@pytest.mark.slow
def test_a_first_round_that_fails_badly_is_dropped_for_more_warm_up(monkeypatch):
    monkeypatch.setattr(rounds, "FAILED_WARMUP_RHAT", 0.5)
    fit = quick_fit(small_model("lengthscale"), X, Y, warmup=50, draws=None)
    assert fit.to_arviz(["posterior"])["posterior"].attrs["warmup"] > 150
    assert fit.diagnose().converged


def test_many_rows_are_fitted_through_few():
    rng = np.random.default_rng(seeded(0))
    x = rng.random(30_000)
    fit = quick_fit(pn.PoRBNet(), x, rng.normal(np.sin(12 * x**2), 0.3), chains=1, warmup=150, draws=50)
    grid = np.linspace(0.01, 0.99, 200)
    assert np.sqrt(np.mean((present(fit.predict(grid))["mean"] - np.sin(12 * grid**2)) ** 2)) < 0.015
    assert fit.summary().loc["noise_sd", "mean"] == pytest.approx(0.3, abs=MOST_Z * 0.3 / np.sqrt(60_000))


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_in_parallel_with_a_progress_bar(tmp_path):
    (tmp_path / "script.py").write_text(
        "import porbnet_stan as pn\n"
        "print('started')\n"
        "model = pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: 2 + 0 * x))\n"
        "model.fit([1, 2, 2, 4], [1, 3, 2, 0], chains=2, cores=2, warmup=10, draws=10)\n"
    )
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == "started\n"
    assert "40/40" in result.stderr
    assert "script.py:4: ConvergenceWarning" in result.stderr


def test_chains_start_from_the_priors_where_laplaces_method_cannot_serve(monkeypatch):
    monkeypatch.setattr("porbnet_stan.models.approximating._MOST_CROSSED_FOR_STARTS", 5)
    monkeypatch.setattr("porbnet_stan.models.choosing.choice.MOST_CROSSED", 5)
    model, options = pn.Additive("y ~ s(x) + (1 | g) + (1 | c)"), {"chains": 1, "cores": 1, "progress": False}
    assert quietly(model.fit, every_column(), warmup=5, draws=5, seed=seeded(1), **options).complete
    with pytest.raises(TimeoutError, match="before the chains had draws"):
        model.fit(every_column(), max_seconds=1e-9, **options)
