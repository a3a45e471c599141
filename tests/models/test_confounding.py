"""Columns that are no codes for by=, and terms that the rows cannot tell from the family's scatter."""

import numpy as np
import pandas as pd
import pytest
from helpers import bind

import porbnet_stan as pn
from porbnet_stan.binding.confounding import confounding_notes

STEPS = np.arange(60)
ROWS = pd.DataFrame(
    {
        "x": np.sin(STEPS),
        "y": STEPS % 4 + 1,
        "yes": STEPS % 2,
        "n": STEPS % 3 + 4,
        "row": STEPS,
        "name": STEPS.astype(str),
        "pair": STEPS // 2,
        "block": pd.Categorical(STEPS // 2),
        "nearly": STEPS.clip(1),
        "side": ["left", "right"] * 30,
    }
)


def bound(formula, family=None, table=ROWS, **model):
    return bind(pn.Additive(formula, family=family or pn.Gaussian(), **model), None, None, table)


@pytest.mark.parametrize("codes", [[0, 1], [2019, 2024], [1.0, 2.0, 3.0], range(6), pd.Categorical([0, 10, 50])])
def test_plain_codes_get_a_curve_each(codes):
    table = ROWS.assign(g=pd.Series(codes).iloc[STEPS % len(codes)].array)
    assert sum(term.kind == "formula_smooth" for term in bound("y ~ s(x, by=g)", table=table).terms) == len(codes)


@pytest.mark.parametrize(
    "values", [[0, 10, 50], [1, 2, 4], [18, 19, 20], range(10), [0.5, 1.5], pd.date_range("2024-01-01", periods=3)]
)
def test_measurements_are_not_taken_for_codes(values):
    table = ROWS.assign(dose=np.resize(values, 60))
    with pytest.raises(ValueError, match=r"'dose'.*write dose:s\(x\)\..*astype"):
        bound("y ~ s(x, by=dose)", table=table)
    with pytest.raises(ValueError, match=r"write dose:s\(x, period=1\)\."):
        bound("y ~ s(x, by=dose, period=1)", table=table)


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x + (1 | row)", None, "'row' has one row.*sd of Gaussian"),
        ("y ~ (1 + x | row)", pn.StudentT(), "sd of StudentT"),
        ("y ~ (1 | pair/yes)", pn.Gamma(), "'pair:yes' has one row.*shape of Gamma"),
        ("y ~ (1 | name)", pn.NegativeBinomial(), "dispersion of NegativeBinomial"),
        ("y ~ (s(x) | row)", pn.BetaBinomial(trials="n"), "precision of BetaBinomial"),
        ("yes ~ (1 | row)", pn.Binomial(), "single trials"),
    ],
)
def test_one_row_in_each_group_is_refused(formula, family, words):
    with pytest.raises(ValueError, match=words):
        bound(formula, family)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ (1 | row)", pn.Poisson()),
        ("y ~ (1 | row)", pn.Binomial(trials="n")),
        ("y ~ (1 | row)", pn.Gaussian(sd=0.5)),
        ("y ~ (1 | row)", pn.Gaussian(known_sd="n", sd=0)),
        ("y ~ (1 | row)", pn.Gaussian(weights="n")),
        ("y ~ (1 | row)", pn.Gaussian(correlation=pn.AR1(time="row"))),
        ("y ~ (0 + x | row)", None),
        ("y ~ (1 | pair)", None),
        ("y ~ (1 + x | pair)", None),
    ],
)
def test_groups_that_the_rows_can_tell_from_the_scatter_pass_in_silence(formula, family):
    assert confounding_notes(bound(formula, family)) == []


def test_a_fixed_spread_and_a_prior_need_no_second_row():
    assert confounding_notes(bound("y ~ (1 | row)", priors={"(1 | row)": 0.5})) == []
    assert pn.Additive("y ~ (1 | row)").sample_prior(ROWS, draws=2).sample_function(ROWS).size == 120


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ (1 | row)", pn.Gaussian(known_sd="n"), "spread of (1 | row) from the sd"),
        ("y ~ (1 | nearly)", None, "spread of (1 | nearly)"),
        ("y ~ (1 + yes | pair)", None, "spread of (1 + yes | pair)"),
        ("y ~ side*block", None, "every row exactly"),
        ("y ~ x", pn.Gaussian(censored="side"), "every row as censored"),
    ],
)
def test_what_only_the_priors_settle_has_a_note(formula, family, words):
    (note,) = confounding_notes(bound(formula, family))
    assert words in note
