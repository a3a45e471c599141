"""Each comparison model's prior against its formula, and the tools that describe and match priors."""

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import assert_agree, assert_close, flat, independent_mean, z_score
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.baselines import BNN, BRBFN, GP, LGP, WilliamsRBFN, match_prior
from porbnet_stan.priors import Gamma

pytestmark = pytest.mark.usefixtures("no_stan")
X = np.array([96.0, 99.0, 100.0, 100.5, 104.0])
GAPS, MIDDLES = X[:, None] - X, (X[:, None] + X) / 2 - 100


def bnn_covariance():
    """E exp(−z'z) = det(I + 2 Cov z)^(−1/2), for the two activations z of a unit."""
    inner = (np.outer(X - 100, X - 100) + 3.0**2) / 1.5**2
    return 0.25 + 10 * 0.7**2 / np.sqrt(np.outer(*[1 + 2 * np.diag(inner)] * 2) - 4 * inner**2)


def williams_covariance():
    """In the form that Williams (1997) gives."""
    unit, centers = 1.5**2 / 2, 2.0**2
    near = np.exp(-(GAPS**2) / (2 * (2 * unit + unit**2 / centers)))
    central = np.exp(-np.add.outer((X - 100) ** 2, (X - 100) ** 2) / (2 * (2 * centers + unit)))
    return 0.25 + 10 * 0.7**2 * np.sqrt(unit / (2 * centers + unit)) * near * central


SHARED = {"lengthscale": 1.5, "weight_sd": 0.7, "bias_mean": 5.0, "bias_sd": 0.5}
STATIONARY = np.exp(-0.5 * (GAPS / 1.5) ** 2)
FORMULAS = {
    "GP": (GP(lengthscale=1.5, amplitude=2.0, bias_mean=5.0), 4 * STATIONARY),
    "BNN": (BNN(n_units=10, origin=100, center_spread=3.0, **SHARED), bnn_covariance()),
    "Williams": (WilliamsRBFN(n_units=10, origin=100, center_spread=2.0, **SHARED), williams_covariance()),
    "B-RBFN": (
        BRBFN(expected_units=Gamma(shape=6, rate=0.2), region=(90, 110), **SHARED),
        0.25 + 30 / 20 * 0.7**2 * 1.5 * np.sqrt(np.pi / 2) * STATIONARY,
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_prior_has_its_analytic_covariance(name):
    model, exact = FORMULAS[name]
    prior = model.sample_prior(X, draws=12_000, seed=seeded(1))
    f = flat(prior.sample_function(X)) - 5
    assert_agree(dict(enumerate(z_score(independent_mean(f[:, :, None] * f[:, None]), (exact, 0)).ravel())))
    assert_close(prior.covariance(X), np.cov(f.T, bias=True))
    assert_close(prior.variance(X), f.var(axis=0))


@pytest.mark.slow
def test_the_lgps_prior_is_gibbs_given_a_log_normal_lengthscale():
    model = LGP(median_lengthscale=2.0, gp_sd=0.6, gp_lengthscale=3.0, amplitude=2.0, bias_mean=5.0, region=(95, 105))
    prior = model.sample_prior(X, draws=2500, seed=seeded(1))
    f, length = flat(prior.sample_function(X)) - 5, flat(prior.sample_lengthscale(X))
    logs = np.log(length / 2)
    gaps = {
        "f": f[:, :, None] * f[:, None] - 4 * oracle.gibbs(X, length),
        "log l": logs[:, :, None] * logs[:, None] - 0.36 * np.exp(-0.5 * (GAPS / 3) ** 2),
    }
    for each in gaps.values():
        assert_agree(dict(enumerate(z_score(independent_mean(each), (0, 0)).ravel())))


@pytest.mark.parametrize("height", [None, 7.0])
def test_a_gps_upcrossings_follow_rices_formula(height):
    prior = GP(lengthscale=0.4, amplitude=2.0, bias_mean=5.0).sample_prior(X, draws=6000, seed=seeded(1))
    counts = prior.sample_upcrossings(between=(97, 103), height=height)
    assert counts.dims == ("chain", "draw")
    exact = 6 / (2 * np.pi * 0.4) * np.exp(-0.5 * (0 if height is None else 1))
    assert_agree({"count": z_score(independent_mean(counts.values[0]), (exact, 0))})


@pytest.mark.parametrize(
    ("family", "height", "link"), [(pn.Binomial(), 0.7, np.log(7 / 3)), (pn.NegativeBinomial(), 2, np.log(2))]
)
def test_upcrossings_of_counts_are_of_the_response(family, height, link):
    model = pn.PoRBNet(family=family, intensity=pn.ConstantIntensity(lengthscale=1.0))
    prior = model.sample_prior(X, draws=200, seed=seeded(1))
    above = flat(prior.sample_function(np.linspace(96, 104, 4000))) > height
    counts = prior.sample_upcrossings(height=height)
    assert np.mean(counts.values[0] == np.sum(above[:, 1:] & ~above[:, :-1], axis=1)) > 0.97
    assert counts.equals(prior.sample_upcrossings(height=link, scale="link"))
    with pytest.raises(ValueError, match="height"):
        prior.sample_upcrossings(height=-1)


def test_upcrossings_need_one_input():
    with pytest.raises(ValueError, match="one input"):
        pn.PoRBNet().sample_prior(np.column_stack([X, X[::-1]]), draws=2).sample_upcrossings()


@pytest.mark.parametrize(("shape", "rate"), [(0.5, 0.2), (3, 1.5), (400, 100)])
def test_the_covariance_under_a_gamma_intensity_has_its_closed_form(shape, rate):
    intensity = pn.ConstantIntensity(squared_intensity=Gamma(shape=shape, rate=rate))
    model = pn.PoRBNet(intensity=intensity, amplitude=2.0, bias_sd=0.5, s0=0.8, region=(95.5, 104))
    tilted = rate + (0.8 * GAPS / 2) ** 2
    unbounded = (rate / tilted) ** shape
    low, high = (stats.t(2 * shape).cdf((end - MIDDLES) * 0.8 * np.sqrt(2 * shape / tilted)) for end in (-4.5, 4))
    assert_close(model.prior_covariance(X, edges=False), 0.25 + 4 * unbounded, rtol=1e-6)
    assert_close(model.prior_covariance(X), 0.25 + 4 * unbounded * (high - low), rtol=1e-6)


@pytest.fixture(scope="module")
def gp():
    return GP(lengthscale=0.7, amplitude=3.0).fit(np.linspace(96, 104, 40), np.tile([1, 2, 4, 3, 0], 8), draws=1)


MATCHED = {
    "default": pn.PoRBNet(),
    "the paper's Cox": pn.PoRBNet(intensity=pn.CoxIntensity(gp_mean=0.0, gp_sd=1.0), amplitude=1.0, bias_sd=1.5),
    "Gamma": pn.PoRBNet(intensity=pn.ConstantIntensity(squared_intensity=Gamma(shape=9, rate=1)), amplitude=1.0),
    "GP": GP(lengthscale=3.0, amplitude=1.0),
    "BNN": BNN(weight_sd=1.0),
    "B-RBFN": BRBFN(weight_sd=1.0, expected_units=40),
    "Williams": WilliamsRBFN(weight_sd=1.0),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MATCHED)
def test_a_matched_prior_has_the_gps_variance_and_upcrossings(name, gp):
    model = match_prior(MATCHED[name], gp, seed=seeded(1))
    assert (type(model), model.bias_mean) == (type(MATCHED[name]), 2.0)
    prior = model.sample_prior(X, draws=4000, seed=seeded(2))
    squares = np.mean((flat(prior.sample_function(np.linspace(96, 104, 100))) - 2) ** 2, axis=1)
    for values, target in ((squares, 9.0), (prior.sample_upcrossings().values[0], 8 / (2 * np.pi * 0.7))):
        mean, error = independent_mean(values)
        assert_agree({name: z_score((mean, error), (target, error))})  # the match had an error of that size too


@pytest.mark.slow
def test_a_network_too_small_to_match_warns_and_does_not_become_spikes(gp):
    with pytest.warns(UserWarning, match="of its upcrossings"):
        model = match_prior(BNN(n_units=4, weight_sd=1.0, lengthscale=2.0), gp, seed=seeded(1))
    assert model.lengthscale > 0.7 / 4
    variance = model.sample_prior(X, draws=4000, seed=seeded(1)).variance(np.linspace(96, 104, 200)).mean()
    assert variance == pytest.approx(9, rel=0.02)


def test_matching_keeps_lengths_in_time():
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(X, unit="D")
    fits = [
        GP(lengthscale=length).fit(x, [1, 2, 4, 3, 0], draws=1)
        for x, length in ((X, 1.0), (when, pd.Timedelta(days=1)))
    ]
    for model in (BNN(), BRBFN(), pn.PoRBNet(intensity=pn.ConstantIntensity())):
        plain, timed = (match_prior(model, each, draws=200, seed=seeded(1)) for each in fits)
        plain, timed = (getattr(each, "intensity", each).lengthscale.median for each in (plain, timed))
        assert timed / pd.Timedelta(days=1) == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pn.PoRBNet(bias_sd=4.0), "bias_sd must be below"),
        (pn.PoRBNet(family=pn.Binomial()), "no counts"),
        (pn.PoRBNet(linear=["z"]), "linear="),
        (pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: 9 + 0 * x)), "FixedIntensity"),
        (pn.FixedRBFNet(), "model must be"),
    ],
)
def test_what_cannot_be_matched_is_refused(model, message, gp):
    with pytest.raises((TypeError, ValueError), match=message):
        match_prior(model, gp, draws=100)
