"""Draws from an additive model's prior have the covariance that its terms' definitions give."""

import numpy as np
import pandas as pd
import pytest
from additive import ROWS, stated
from helpers import assert_agree, assert_close, flat, independent_mean, z_score
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.data.inputs import Input
from porbnet_stan.terms.waves import Waves

U, V = ROWS.u.to_numpy(), ROWS.v.to_numpy()
NEW = ROWS.assign(g=list("xxyyyzzt"))  # the same grouping under labels that no fit has seen


def same(column):
    return ROWS[column].to_numpy()[:, None] == ROWS[column].to_numpy()


def line(values, sd):
    return sd**2 * np.outer(values - values.mean(), values - values.mean())


def bumps(values, lengthscale, period=0):
    shifts = period * np.arange(-9, 10) if period else [0]
    return sum(np.exp(-0.5 * ((values[:, None] - values + shift) / lengthscale) ** 2) for shift in shifts)


def units(lengthscale, **options):
    return pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=lengthscale), amplitude=1.0, **options)


def places(x, training):
    """Where each x lies along the first cosine, from 0 to 1."""
    return (
        np.arccos((Waves.over(Input(0), training[:, None]).columns(x[:, None])[:, 0] / np.sqrt(2)).clip(-1, 1)) / np.pi
    )


def test_a_departure_spends_its_detail_where_the_visits_are():
    visits = np.array([0.0, 1, 2, 4, 8, 12, 52])
    assert_close(places(visits, visits), np.linspace(0, 1, 7), atol=1 / 6)  # within one visit
    assert np.all(np.diff(places(np.linspace(0, 52, 500), visits)) > 0)


def departure():
    decays = stats.lognorm(0.4, scale=1.5).ppf((np.arange(400) + 0.5) / 400)
    shares = np.arange(1, 9) ** (-2 * decays[:, None])
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(places(U, U), np.arange(1, 9)))
    return waves * np.mean(shares / shares.sum(axis=1, keepdims=True), axis=0) @ waves.T


Q = (ROWS.k == "q").to_numpy()
CASES = {
    "transformed": ({"s(log(v))": units(0.8, slope_sd=0.7, region=(0.02, 200))},
                    bumps(np.log(V), 0.8) + line(np.log(V), 0.7)),
    "periodic": ({"s(v, period=4)": units(0.9)}, bumps(V, 0.9, 4)),
    "periodic and wide": ({"s(v, period=4)": units(7.0)}, bumps(V, 7.0, 4)),
    "by": ({"s(u, by=k)": units(0.3, slope_sd=0, region=(-1, 2)), "k": 0.8},
           bumps(U, 0.3) * same("k") + 0.64 * np.outer(Q, Q)),
    "slope of each level": ({"u:k": 3.0}, 9 * np.outer(U, U) * same("k")),
    "difference of slopes": ({"u": 1.0, "u:k": 3.0}, line(U, 1) + 9 * np.outer(U * Q, U * Q)),
    "slopes": ({"(1 + u | g)": [0.8, 3.0]}, (0.64 + line(U, 3)) * same("g")),
    "slopes alone": ({"(0 + u | g)": 2.0}, 4 * np.outer(U, U) * same("g")),
    "nested": ({"(1 | k/h)": 0.7}, 0.49 * (same("k") * 1.0 + same("k") * same("h"))),
    "departures": ({"(s(u) | g)": [0.3, 1.0, 1.5]}, (0.09 + line(U, 1) + 2.25 * departure()) * same("g")),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_f_has_the_covariance_of_its_terms_in_old_groups_and_in_new(name):
    priors, covariance = CASES[name]
    prior = stated(priors).sample_prior(ROWS, draws=2500, seed=seeded(1))
    for rows in (ROWS, NEW):
        f = flat(prior.sample_function(rows)) - 0.2
        pairs = [(i, j) for i in range(len(ROWS)) for j in range(i + 1)]
        assert_agree(
            {(i, j): z_score(independent_mean(f[:, i] * f[:, j]), (0.25 + covariance[i, j], 0)) for i, j in pairs}
        )


def test_correlations_are_uniform_over_matrices_and_sds_are_shown_at_zero():
    prior = stated({"(1 + u + v | g)": [1.0, 2.0, 0.5]}).sample_prior(ROWS, draws=3000, seed=seeded(1)).ensemble
    term, draws = prior.terms[1]
    covariance = term.root(draws) @ term.root(draws).transpose(0, 2, 1) * term.y_unit**2
    for i, j in ((0, 1), (0, 2), (1, 2)):
        correlation = covariance[:, i, j] / np.sqrt(covariance[:, i, i] * covariance[:, j, j])
        assert stats.kstest(correlation, stats.beta(1.5, 1.5, -1, 2).cdf).pvalue > 1e-4

    learned = stated({"(1 + v | g)": pn.priors.HalfNormal(sd=1)}).sample_prior(ROWS, draws=3000, seed=seeded(1))
    term, draws = learned.ensemble.terms[1]
    at_zero, at_one = flat(learned.sample_function(pd.DataFrame({"v": [0, 1], "g": "a"}), terms="(1 + v | g)")).T
    assert_close(term.effects(draws)["1 | g=a"], at_zero)
    assert_close(term.effects(draws)["v | g=a"], at_one - at_zero)
    shown = term.reported(draws)
    intercept, slope = at_zero / shown["group_sd[1 | g]"], (at_one - at_zero) / shown["group_sd[v | g]"]
    moments = {
        "intercept": intercept**2 - 1,
        "slope": slope**2 - 1,
        "both": intercept * slope - shown["group_correlation[1, v | g]"],
    }
    assert_agree({name: z_score(independent_mean(each), (0, 0)) for name, each in moments.items()})


def test_a_periodic_smooth_repeats_without_limit_and_so_do_its_lengthscale_and_its_noise():
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40, freq="31h")})
    model = pn.Additive('y ~ s(day, period="7D")', family=pn.Gaussian(varying=True))
    prior = model.sample_prior(table, draws=50, seed=seeded(1))
    near_seam = pd.Timestamp("2024-01-08") + pd.to_timedelta([-1, 1], "s")
    for method in (
        prior.sample_function,
        prior.sample_noise_sd,
        lambda x: prior.sample_lengthscale(x) / pd.Timedelta("1D"),
    ):
        assert_close(method(table.day + pd.Timedelta(weeks=3000)), method(table), rtol=1e-6, atol=1e-6)
        assert_close(*flat(method(near_seam)).T, rtol=1e-2, atol=1e-2)


def test_the_stated_model_has_the_same_prior_as_the_one_with_defaults():
    table = ROWS.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS.v * 30, "D"))
    model = pn.Additive("y ~ s(log(v), by=k) + s(day) + s(u, w) + u + (1 + u | g)", family=pn.StudentT(varying=True))
    first = model.sample_prior(table, draws=5, seed=seeded(1))
    assert first.model.priors["s(u, w)"].slope_sd[0] == 0  # u has a coefficient of its own
    assert isinstance(first.model.priors["s(day)"].intensity.min_lengthscale, pd.Timedelta)
    second = first.model.sample_prior(table, draws=5, seed=seeded(1))
    assert second.model == first.model
    assert_close(
        second.sample_observations(table, seed=seeded(1)), first.sample_observations(table, seed=seeded(1)), rtol=1e-5
    )
