"""z:s(x), against dense algebra, differences and tables whose coefficient is known."""

import re

import numpy as np
import pandas as pd
import pytest
from additive import ROWS, smooth, stated
from helpers import assert_close, assert_recovered, assert_same_table, bind, flat, quietly
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.numerics.units import REACH
from porbnet_stan.sampling.collapsed import elimination, weights
from porbnet_stan.sampling.collapsed.frontal import log_marginal
from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.collapsed.state import regression_of
from porbnet_stan.sampling.collapsed.summands import Summands
from porbnet_stan.sampling.problem import Problem
from porbnet_stan.sampling.rows import Observations

QUICK = {"method": "laplace", "draws": 400, "seed": seeded(1), "progress": False}
SHORT = {"chains": 1, "cores": 1, "warmup": 100, "draws": 200, "seed": seeded(1), "progress": False}
GRID = np.linspace(0.1, 0.9, 5)


def table(rows=300):
    rng = np.random.default_rng(seeded(0))
    data = pd.DataFrame({"x": rng.random(rows), "w": rng.random(rows), "z": rng.normal(30, 10, rows)})
    return data.assign(y=rng.normal(data.z * coefficient(data.x), 0.5), k=np.where(data.w > 0.5, "p", "q"))


def coefficient(x):
    return 0.1 + 0.05 * np.sin(6 * x)


def fit(formula, data=None, options=QUICK, **model):
    return quietly(
        pn.Additive(formula, **{"family": pn.Gaussian()} | model).fit, table() if data is None else data, **options
    )


@pytest.mark.parametrize("options", [QUICK, SHORT], ids=["laplace", "mcmc"])
@pytest.mark.parametrize("formula", ["y ~ z:s(x)", "y ~ z*s(x)", "y ~ s(z) + s(x):z"])
def test_the_coefficient_is_recovered_and_its_mean_is_the_line_in_z(formula, options):
    result = fit(formula, options=options)
    low, high = (result.sample_function(pd.DataFrame({"x": GRID, "z": z})).values for z in (20.0, 40.0))
    assert_recovered((high - low) / 20, coefficient(GRID), widest=0.02)
    assert ("z" in result.effects().index) == ("s(z)" not in formula)
    own = result.sample_function(table().assign(z=1000.0), terms="z:s(x)")
    assert_close(own.mean("point"), 0, atol=0.01 * float(own.std()))


@pytest.mark.parametrize(("formula", "centred"), [("z:s(x)", False), ("s(x) + z:s(x)", True), ("s(w) + z:s(x)", False)])
def test_z_is_centred_only_beside_the_smooth_itself(formula, centred):
    prior = pn.Additive(f"y ~ {formula}").sample_prior(table(), draws=5, seed=seeded(1))
    at = prior.sample_function(pd.DataFrame({"x": 0.3, "z": [table().z.mean() * centred, 7]}), terms="z:s(x)")
    assert_close(at[..., 0], 0, atol=1e-12)
    assert np.all(at[..., 1] != 0)


@pytest.mark.parametrize("term", ["v:s(u)", "log(v):s(u, w)", "v:s(v, period=4)"])
@pytest.mark.parametrize("wrt", ["u", "v"])
def test_derivatives_follow_the_product_rule(term, wrt):
    prior = pn.Additive(f"y ~ u + {term}").sample_prior(ROWS, draws=10, seed=seeded(1))
    rows, step = ROWS.assign(u=ROWS.u.clip(0.1, 0.9)), 1e-5
    for order, lower in ((1, {}), (2, {"derivative": 1, "wrt": wrt})):
        above, below = (prior.sample_function(rows.assign(**{wrt: rows[wrt] + s}), **lower) for s in (step, -step))
        found = prior.sample_function(rows, derivative=order, wrt=wrt)
        assert_close(found, (above - below) / (2 * step), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("case", ["bins", "ties", "groups", "serial", "serial ties"])
def test_the_samplers_rows_keep_the_likelihood(case):
    rng, count = np.random.default_rng(seeded(0)), 400
    data = pd.DataFrame({"g": np.arange(count) % 8, "y": rng.normal(size=count), "x": rng.random(count)})
    data["z"] = rng.choice([-2, 0, 0, 1], count) if "ties" in case else rng.normal(size=count)
    data["x"] = data.x if case in ("bins", "serial") else data.g / 7
    model = stated({"z:s(x)": smooth(learned=True, slope_sd=0.5)} | ({"(1 + z | g)": 0.5} if case == "groups" else {}))
    sampler = CollapsedSampler(problem := Problem.of(bind(model, None, None, data)), "resident")
    states = [sampler.initial_state(sampler.prior.rough_start(rng), rng) for _ in range(3)]
    earlier, lag = np.r_[0, np.arange(count - 1)], np.r_[0, np.full(count - 1, 0.6)]
    serial = (lag, earlier) if "serial" in case else ()
    summands = Summands(problem.sorted(), earlier=earlier if serial else None)
    (rows,), observations = summands.smooths, Observations(rng.uniform(0.5, 2, count), data.y.to_numpy(), *serial)
    whitening = observations.whiten(np.eye(count)).T
    rest = np.linalg.inv(whitening.T @ whitening) + rows.linear.T @ rows.linear
    if case == "groups":
        factor = elimination.EffectsPrecision(rows.groupings, observations).factorise(states[0], 1.0)
        merged, (groups,) = rows.merge_over_groups(observations, factor), summands.groups
        columns = groups.columns @ groups.term.root(states[0].groups[0].values)
        rest += columns @ columns.T * (groups.codes[:, None] == groups.codes)
    else:
        merged = rows.merge(observations)
    assert len(merged.response) < count / 2

    exact, found, z = [], [], problem.sorted().x[:, 1]
    for (own,) in (each.smooths for each in states):
        units = own.network.columns(rows.places, False) * rows.smooth.weight_sd(own.values)
        units *= (z / np.sqrt(np.mean(z**2)))[:, None]
        exact.append(stats.multivariate_normal(cov=rest + units @ units.T).logpdf(observations.response))
        in_full = regression_of(rows.smooth, merged, own.values)._replace(single=False, reach=REACH)
        found.append(log_marginal(in_full, own.centers, own.inverse_widths))
    assert_close(np.diff(found), np.diff(exact), atol=1e-3)


@pytest.mark.parametrize("serial", [False, True])
def test_runs_of_rows_that_touch_few_units_give_the_same_joint_conditional(serial, monkeypatch):
    rng, data = np.random.default_rng(seeded(0)), table(1000)
    fine = pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.015))
    model = pn.Additive("y ~ z:s(x) + s(w)", family=pn.Gaussian(), priors={"z:s(x)": fine})
    sampler = CollapsedSampler(Problem.of(bind(model, None, None, data)), "resident")
    state = sampler.initial_state(sampler.prior.rough_start(rng), rng)
    lags = (np.r_[0, np.full(999, 0.6)], np.r_[0, np.arange(999)]) if serial else ()
    given = weights.Block([0, 1], None), state, Observations(rng.uniform(0.5, 2, 1000), rng.normal(size=1000), *lags)
    assert len(state.smooths[0].centers) > weights._MANY_UNITS
    banded = weights.JointWeights(sampler.summands, *given).log_marginal(state)
    monkeypatch.setattr(weights, "_MANY_UNITS", 10**6)
    assert banded == pytest.approx(weights.JointWeights(sampler.summands, *given).log_marginal(state), abs=1e-3)


def test_a_season_grows_with_its_own_dates_and_the_fit_is_saved(tmp_path):
    days = np.arange(0, 3650, 14)
    data = pd.DataFrame({"t": pd.Timestamp("2010-01-01") + pd.to_timedelta(days, unit="D")})
    truth = (1 + days / 1000) * np.cos(2 * np.pi * days / 365.25)
    data["y"] = np.random.default_rng(seeded(0)).normal(truth, 0.2)
    result = fit('y ~ s(t) + t*s(t, period="year")', data)
    assert list(result.effects().index) == ["s(t)", 's(t, period="year")', 't:s(t, period="year")']
    assert_recovered(result.sample_function(data[::52]).values, truth[::52], widest=0.15)
    result.save(tmp_path / "fit.nc")
    assert_same_table(pn.load(tmp_path / "fit.nc").predict(data), result.predict(data))


def test_a_parameters_formula_takes_one():
    data = table(800).assign(z=lambda t: (t.z - 30) / 10)
    data["y"] = np.random.default_rng(seeded(2)).normal(0, np.exp(data.z * 0.6 * np.cos(3 * data.x)))
    result = fit("y ~ 1", data, family=pn.Gaussian(sd="~ z:s(x)"))
    new = pd.DataFrame({"x": GRID, "z": 0.0})
    slopes = result.sample_function(new, parameter="sd", scale="link", derivative=1, wrt="z")
    assert_recovered(slopes.values, 0.6 * np.cos(3 * GRID), widest=0.1)


def test_with_no_line_in_z_the_term_keeps_its_level():
    result = fit("y ~ s(z) + z:s(x)", priors={"s(z)": pn.Smooth(slope_sd=0, amplitude=1e-6)})
    own = flat(result.sample_function(pd.DataFrame({"x": GRID, "z": 1.0}), terms="z:s(x)"))
    assert_recovered(own[None], coefficient(GRID), widest=0.01)


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ("s(x, by=z)", "write z:s(x)."),
        ("s(x, by=z, period=1)", "write z:s(x, period=1)."),
        ("k:s(x)", "Write s(x, by=k)."),
        ("te(x, w, k=5)", "Write s(x, w)."),
        ("s(x) + s(w) + ti(x, w)", "Write s(x) + s(w) + s(x, w)."),
        ("x:s(x)", "Write s(x)."),
        ("z:w:s(x)", "one number"),
        ("z:s(x, by=k)", "takes no by="),
        ("s(x):s(w)", "s(x, z) for a surface"),
    ],
)
def test_other_spellings_get_the_formula_to_write(terms, advice):
    with pytest.raises(ValueError, match=re.escape(advice)):
        fit(f"y ~ {terms}")
