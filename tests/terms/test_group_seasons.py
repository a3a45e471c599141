"""(s(x, period=P) | g)."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_agree,
    assert_close,
    assert_recovered,
    assert_same_table,
    flat,
    independent_mean,
    quietly,
    z_score,
)
from seeds import seeded

import porbnet_stan as pn

QUICK = {"method": "laplace", "draws": 300, "seed": seeded(1), "progress": False}
SHIFTS, LAKES = np.linspace(-1, 1, 5), list("abcde")
TERM = '(s(t, period="year") | lake)'


def lakes():
    rng = np.random.default_rng(seeded(0))
    days = rng.integers(20, 345, 250) + 365 * rng.integers(3, size=250)
    table = pd.DataFrame(
        {"lake": np.repeat(LAKES, 50), "t": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, unit="D")}
    )
    return table.assign(day=days, y=rng.normal(np.sin(2 * np.pi * days / 365 + SHIFTS.repeat(50)), 0.2))


def test_each_groups_season_passes_smoothly_through_new_year_and_is_saved(tmp_path):
    fit = quietly(pn.Additive(f'y ~ s(t, period="year") + {TERM}', family=pn.Gaussian()).fit, lakes(), **QUICK)
    new = pd.DataFrame({"lake": [*LAKES, "new"], "t": pd.Timestamp("2022-01-01")})
    assert_recovered(fit.sample_function(new[:5]).values, np.sin(SHIFTS), widest=0.2)
    for options in ({}, {"derivative": 1, "wrt": "t"}):
        before = fit.sample_function(new.assign(t=pd.Timestamp("2030-12-31 23:59:59")), **options)
        assert_close(before.values, fit.sample_function(new, **options).values, atol=1e-4)
    fit.save(tmp_path / "fit.nc")
    assert_same_table(pn.load(tmp_path / "fit.nc").predict(new), fit.predict(new))


def test_the_prior_has_the_stated_variance_all_around_the_circle():
    term = "(s(day, period=365) | lake)"
    prior = pn.Additive(f"y ~ {term}", priors={term: [0.5, 2.0]}).sample_prior(lakes(), draws=3000, seed=seeded(1))
    values = flat(prior.sample_function(pd.DataFrame({"lake": ["a", "a", "new"], "day": [0, 100, 200]}), terms=term))
    assert_agree(dict(enumerate(z_score(independent_mean(values**2), (4.25, 0)))))


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_agree_with_differences(order):
    prior, rows = pn.Additive("y ~ (s(day, period=365) | lake)").sample_prior(lakes(), draws=5), lakes()[::40]
    lower = {"derivative": 1} if order == 2 else {}
    above, below = (prior.sample_function(rows.assign(day=rows.day + step), **lower) for step in (0.01, -0.01))
    assert_close(prior.sample_function(rows, derivative=order), (above - below) / 0.02, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("options", [QUICK, {"chains": 1, "warmup": 20, "draws": 20, "progress": False}])
def test_a_groups_second_curve_has_no_level_of_its_own(options):
    formula = f'y ~ (s(t) | lake) + {TERM} + (s(t, period="week") | lake)'
    fit = quietly(pn.Additive(formula, family=pn.Gaussian()).fit, lakes(), **options)
    assert list(fit.summary().filter(like="group_sd", axis=0).index) == [
        f"group_sd[{each} | lake]" for each in ("1", "t", "s(t)", 's(t, period="year")', 's(t, period="week")')
    ]


def test_a_season_leaves_room_for_a_slope_but_not_for_a_level():
    assert len(pn.Additive(f"y ~ {TERM} + (0 + t | lake)").parsed.terms) == 2
    with pytest.raises(ValueError, match="includes the level, so it overlaps"):
        pn.Additive(f"y ~ {TERM} + (1 | lake)")
    with pytest.raises(TypeError, match="the period is text"):
        pn.Additive("y ~ (s(t, period=365) | lake)").sample_prior(lakes())
