import numpy as np
import pytest
from helpers import X, Y, quick_fit, small_model
from scipy import signal
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results.diagnosis import diagnose, slowest

GOOD = np.random.default_rng(seeded(0)).normal(size=(4, 1000))


@pytest.mark.parametrize("seed", range(10))
def test_the_screen_finds_one_slow_quantity_among_many(seed):
    noise = np.random.default_rng(seeded(seed)).normal(size=(50, 2, 2000))
    watched = {n: signal.lfilter([1], [1, -0.3 if n else -0.6], each) for n, each in enumerate(noise)}
    assert 0 in slowest(watched).index


def test_independent_draws_pass_even_as_one_chain():
    assert diagnose({"a": GOOD}, 1000, []).converged
    assert diagnose({"a": GOOD.reshape(1, -1)[:, 1:]}, 3999, ["a note"]).converged


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((4, 1000), 7), "undefined for n_units"),
        (np.repeat([[5], [6], [7], [8]], 1000, axis=1), "n_units"),
        (GOOD[:, :3], "too short"),
        (GOOD + np.array([[0], [0], [0], [0.6]]), "R-hat is above 1.01"),
        (GOOD.reshape(1, -1) + np.linspace(0, 1, 4000), "R-hat is above 1.01"),
        (GOOD[:, :60], "effective sample size is under 400"),
    ],
)
def test_bad_chains_fail_and_say_why(values, message):
    diagnosis = diagnose({"fine": GOOD, "n_units": values}, 1000, [])
    assert not diagnosis.converged
    assert message in str(diagnosis)


def test_a_short_fit_warns_and_says_what_to_do():
    with pytest.warns(pn.ConvergenceWarning, match=r"(?s)NOT converged.*try draws=\d+"):
        small_model("fixed").fit(X, Y, chains=2, cores=1, warmup=20, draws=20, seed=seeded(1), progress=False)


def test_fixed_quantities_are_not_watched():
    model = small_model(pn.ConstantIntensity(lengthscale=0.4), family=pn.Gaussian(sd=0.7), amplitude=1.0)
    fit = quick_fit(model, X, Y, warmup=100, draws=None)
    assert fit.diagnose().converged
    assert list(fit.summary().index) == ["n_units", "bias"]


def test_the_default_fit_presses_against_nothing(fit):
    assert all("diverged" in note for note in fit.diagnose().notes)


def wiggle(x):
    return np.sin(40 * x)


def spikes(x):
    return sum(np.exp(-(((x - at) / 0.005) ** 2)) for at in (0.1, 0.2, 0.35, 0.45, 0.6, 0.7, 0.85))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "truth", "noise", "advice"),
    [
        (pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=0.08)), wiggle, 0.05, "min_lengthscale=0.04"),
        (pn.PoRBNet(region=(0, 1)), wiggle, 0.05, "region=(-"),
        (pn.PoRBNet(), spikes, 0.02, "gp_lengthscale=priors.LogNormal"),
        (pn.PoRBNet(), np.sin, 0, "family=Gaussian(sd="),
        (
            pn.PoRBNet(
                intensity=pn.ConstantIntensity(lengthscale=pn.priors.LogNormal(median=0.8, sigma=0.12)),
                family=pn.Gaussian(),
            ),
            lambda x: np.sin(14 * x),
            0.01,
            "merged",
        ),
    ],
    ids=["bound", "region", "basis", "noise", "resolution"],
)
def test_pressing_against_a_limit_is_reported_with_its_cure(model, truth, noise, advice):
    x = np.linspace(0, 1, 300)
    fit = quick_fit(model, x, np.random.default_rng(seeded(0)).normal(truth(x), noise), warmup=300, draws=50)
    assert advice in str(fit.diagnose())
