"""Advice can be typed as it stands, and takes no unused column for a predictor."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.results.misfits.advice import written_period
from porbnet_stan.results.misfits.unused_columns import follows_a_trend, tells_the_outcome

SHORT = {"chains": 1, "cores": 1, "warmup": 30, "draws": 30, "seed": seeded(1), "progress": False}
NAMES = vars(pn) | {"pn": pn, "pd": pd, "np": np}
START = pd.Timestamp("2024-03-01")


def advice(formula, table, **options):
    return " ".join(quietly(pn.Additive(formula, **options).fit, table, **SHORT).diagnose().misfits)


def follow(formula, text):
    """The formula, changed as the advice says."""
    if change := re.search("Replace (.*) with (.*) in the formula", text):
        assert change[1] in formula
        return formula.replace(change[1], change[2])
    return f"{formula} + {re.search('Add (.*) to the formula', text)[1]}"


def with_effect(values, effect):
    rng = np.random.default_rng(seeded(0))
    x = rng.normal(size=len(values))
    return pd.DataFrame({"x": x, "y": rng.normal(x + effect, 0.5), "c": values})


@pytest.mark.parametrize("origin", [None, START])
def test_the_end_of_follow_up_is_not_offered_as_a_term(origin):
    rng = np.random.default_rng(seeded(2))
    table = pd.DataFrame(
        {"x": x, "stop": min(end, start + 10), "died": int(end <= start + 10), "days": min(end - start, 10)}
        for x in rng.normal(size=200)
        for end in [int(np.ceil(rng.exponential(40 * np.exp(-0.5 * x))))]
        for start in range(0, min(end, 100), 10)
    )
    table["stop"] = origin + pd.to_timedelta(table.stop, "D") if origin else table.stop
    assert "stop" not in advice("died ~ x", table, family=pn.Poisson(exposure="days"))


def test_groups_that_differ_greatly_are_taken_neither_for_the_outcome_nor_for_a_trend():
    rng, mistakes = np.random.default_rng(seeded(0)), []
    for _ in range(200):
        sizes = rng.integers(2, 12, 40)
        codes, effects = np.arange(40).repeat(sizes), rng.normal(-1, 4, 40)
        y = rng.logistic(effects[codes]) > 0
        mistakes.append(tells_the_outcome(y, codes) or follows_a_trend(effects, sizes, 1.0))
    assert np.mean(mistakes) < 0.03


def test_a_column_with_no_repeats_is_not_taken_for_the_outcome():
    assert not tells_the_outcome(np.random.default_rng(seeded(0)).normal(size=100), np.arange(100))


AGES = np.arange(300) % 50 + 20


@pytest.mark.parametrize("values", [AGES, AGES * 1.0, pd.array(AGES, "Int64"), pd.to_timedelta(AGES, "D")])
def test_a_measurement_gets_a_smooth(values):
    table = with_effect(values, np.sin(AGES / 8))
    text = advice("y ~ x", table)
    assert "Add s(c) " in text
    assert "if it is part of the outcome" in text
    assert advice(follow("y ~ x", text), table) == ""


@pytest.mark.parametrize(
    "name", ["id", "pen no.", "if", "s", "log", "a|b", "2nd", "it's", 'é"$\\', "True", "a.b", " a"]
)
def test_numbered_groups_get_an_intercept_whatever_their_name(name):
    table = with_effect(AGES, np.random.default_rng(seeded(1)).normal(size=70)[AGES]).rename(columns={"c": name})
    text = advice("y ~ x", table)
    assert "Add (1 | " in text
    assert advice(follow("y ~ x", text), table) == ""


@pytest.mark.parametrize("name", [7, "a`b", "", ("a", "b")])
def test_a_column_that_no_formula_can_name_is_not_written_into_one(name):
    table = with_effect(AGES.astype(str), np.sin(AGES)).to_dict("series")
    table[name] = table.pop("c")
    assert f"once the column {name!r} has a name" in advice("y ~ x", table)


def test_a_column_with_gaps_comes_with_the_option_that_it_needs():
    assert 'missing="drop"' in advice("y ~ x", with_effect([None, *AGES[1:].astype(str)], np.sin(AGES)))


@pytest.mark.parametrize("term", ["(1 | g)", "(1 + x | g)"])
@pytest.mark.parametrize("family", [pn.Gaussian(), None], ids=["stated", "chosen"])
def test_a_groups_curve_takes_the_place_of_its_intercept(term, family):
    t, g = np.arange(300) % 10, np.arange(300) // 10
    table = with_effect(t, np.random.default_rng(seeded(1)).normal(0, 0.5, 30)[g] * t).assign(g=g)
    formula = follow(f"y ~ x + c + {term}", advice(f"y ~ x + c + {term}", table, family=family))
    assert "(s(c) | g)" in formula
    assert ("(0 + x | g)" in formula) == ("x" in term)
    pn.Additive(formula).sample_prior(table, draws=1)


STEPS = np.arange(400)
TIMES = {
    "tiny": STEPS * 1e-7,
    "huge": STEPS * 1e17,
    "minutes": START + pd.to_timedelta(STEPS, "min"),
    "zoned": START.tz_localize("Europe/Paris") + pd.to_timedelta(STEPS * 5, "h"),
    "milliseconds": pd.to_timedelta(STEPS, "ms"),
    "years": pd.to_timedelta(STEPS * 365.25 / 12.3, "D"),
}


@pytest.mark.parametrize("name", TIMES)
def test_the_period_that_is_advised_cures_the_cycle(name):
    table = with_effect(TIMES[name], np.sin(2 * np.pi * STEPS / 12.3))
    assert "cycle" not in advice(follow("y ~ x + c", advice("y ~ x + c", table)), table)


@pytest.mark.parametrize("days", [3e-9, 1e-5, 1 / 96, 0.5, 1.5, 7, 29.53, 4000.0])
def test_a_period_is_read_as_it_was_meant(days):
    written = written_period(days, days / 1e4, in_days=True)
    assert parse_terms(f"s(t, period={written})")
    assert pd.Timedelta(written.strip('"')) / pd.Timedelta(days=1) == pytest.approx(days, rel=2e-4)


def test_times_that_differ_by_rounding_within_a_cycle_give_a_length_that_can_be_used():
    hours = np.arange(24 * 60)
    table = with_effect(START + pd.to_timedelta(hours, "h"), 4.0 * (hours % 24 == 8))
    smooth = 's(c, period="24h")'
    stiff = {smooth: pn.Smooth(intensity=pn.CoxIntensity(min_lengthscale=pd.Timedelta(hours=4)))}
    text = advice(f"y ~ x + {smooth}", table, priors=stiff)
    (prior,) = (priors := eval(re.search(r"priors=(\{.*\})", text)[1], NAMES)).values()
    assert prior.intensity.min_lengthscale == pd.Timedelta(minutes=30)
    assert advice(f"y ~ x + {smooth}", table, priors=priors) == ""


@pytest.mark.parametrize("name", ["it's", 3, None])
def test_serial_noise_is_offered_with_the_column_as_it_is_named(name):
    steps = np.arange(2000)  # a shorter series can seem to be noisier in some stretches
    rng, noise = np.random.default_rng(seeded(0)), np.zeros(len(steps))
    for i in steps[1:]:
        noise[i] = 0.7 * noise[i - 1] + rng.normal()
    data = {"x": steps, "y": noise} if name is None else {"x": name, "y": "y", "data": {name: steps, "y": noise}}
    stiff = pn.CoxIntensity(min_lengthscale=400)
    (text,) = quietly(pn.PoRBNet(intensity=stiff, family=pn.Gaussian()).fit, **data, **SHORT).diagnose().misfits
    assert ("as the column 'x' of data=" in text) == (name is None)
    data = data if name else {"x": "x", "y": "y", "data": data}
    family = eval(re.search(r"family=(Gaussian\(.*?\)\))", text)[1], NAMES)
    assert quietly(pn.PoRBNet(intensity=stiff, family=family).fit, **data, **SHORT).diagnose().misfits == ()


@pytest.mark.parametrize(
    ("term", "values"),
    [("s(c)", TIMES[name]) for name in ("tiny", "minutes", "zoned", "milliseconds")]
    + [(f"s({name}(c))", STEPS + (name == "log")) for name in ("log", "log1p", "sqrt")],
)
def test_the_wider_region_of_a_note_can_be_used(term, values):
    table = with_effect(values, np.sin(STEPS / 100))
    tight = pn.Additive(f"y ~ x + {term}", priors={term: pn.Smooth(region=(values.min(), values.max()))})
    notes = " ".join(quietly(tight.fit, table, **SHORT).diagnose().notes)
    low, high = region = eval(re.search(r"region=(\(.*?\))\. ", notes)[1], NAMES)
    assert low < high
    pn.Additive(f"y ~ x + {term}", priors={term: pn.Smooth(region=region)}).sample_prior(table, draws=1)
