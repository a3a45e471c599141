"""A formula's columns span those of R's model.matrix. model_matrices.R wrote R's answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import bind, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.data.inputs import product_columns
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.models.additive.coding import code_slopes
from porbnet_stan.models.reading import Reading

STEPS = np.arange(60.0)
ROWS = pd.DataFrame(
    {
        "x": 3 + np.sin(STEPS),
        "z": 2 + np.cos(STEPS**2),
        "w": 1 + STEPS * 7 % 11 / 5,
        "a": list("pq") * 30,
        "b": list("uvw") * 20,
        "c": list("kkkkkkllllll") * 5,
        "g": STEPS // 12,
        "y": np.sin(STEPS**3),
    }
)
OF_R = pd.read_csv(Path(__file__).with_name("model_matrices.csv"), index_col="side")
SIDES = [side for side in OF_R.index if not side.startswith("0")]


def columns(side, **model):
    """The bias, the linear terms and the smooths' lines."""
    bound = bind(pn.Additive(f"y ~ {side}", **model), None, None, ROWS)
    return np.hstack([np.ones((60, 1)), *(term.columns(bound.design.rows) for term in bound.terms[1:])])


def assert_spans(matrix, side):
    expected = OF_R.loc[side]
    assert np.linalg.matrix_rank(matrix) == expected["rank"], side
    assert matrix.shape[1] <= expected["columns"], side
    fitted = matrix @ np.linalg.lstsq(matrix, ROWS.y)[0]
    np.testing.assert_allclose(fitted[:3], expected.filter(like="fitted"), atol=1e-6, err_msg=side)


def test_linear_terms_have_rs_ranks_and_fitted_values():
    for side in SIDES:
        assert_spans(columns(side), side)


@pytest.mark.parametrize("start", ["", "0 + "])
def test_group_slopes_have_rs_ranks_and_fitted_values(start):
    design = pn.Additive("y ~ x + z + w + a + b + c").read(None, None, ROWS, Reading("raise"))
    for side in SIDES:
        slopes = code_slopes(parse_terms(side), design, intercept=not start)
        matrices = [product_columns(each.codings, design.x.values) for each in slopes]
        assert_spans(np.hstack([np.ones((60, int(not start))), *matrices]), start + side)


def test_a_group_term_has_one_whole_factor_in_place_of_its_intercept():
    term = bind(pn.Additive("y ~ (0 + a + b | g)"), None, None, ROWS).terms[1]
    assert term.names == ("a=p", "a=q", "b=v", "b=w")


@pytest.mark.parametrize(
    ("side", "same"),
    [
        ("s(x) + x:a", "x + x:a"),
        ("s(x) + x:z", "x + x:z"),
        ("s(x, by=a) + b + x:b", "a + b + x:a + x:b"),
        ("s(x, by=a) + x:a", "a + x:a"),
        ("s(x, by=a) + z:x:a", "x*a + z:x:a"),
        ("s(x, z) + x:z:a", "x + z + x:z:a"),
        ("s(x, period=5) + x:a", "x:a"),
    ],
)
def test_a_smooths_line_is_a_lower_term(side, same):
    assert_spans(columns(side), same)


def test_a_smooth_has_each_line_that_no_linear_term_has_unless_its_prior_says_otherwise():
    assert_spans(columns("s(x) + x:a", priors={"s(x)": pn.Smooth(slope_sd=0)}), "x:a")
    assert np.linalg.matrix_rank(columns("s(x, by=a) + x")) == OF_R.loc["a + x:a", "rank"]


@pytest.mark.parametrize(("side", "centred"), [("x*z", "xz"), ("x + x:z", "z"), ("a + x:a", "x"), ("x + x:a", "")])
def test_a_number_is_centred_where_that_is_harmless(side, centred):
    bound = bind(pn.Additive(f"y ~ {side}"), None, None, ROWS)
    assert "".join(bound.design.x.names[c.input.position] for c in bound.terms[-1].codings if c.center) == centred


@pytest.mark.parametrize("side", ["x + x:a", "x:a"])
def test_the_default_priors_leave_least_squares_alone_far_from_zero(side):
    table = ROWS.assign(x=ROWS.x + 2000)
    slopes = np.column_stack([np.ones(60), table.x, table.x * (table.a == "q")])
    table["y"] = slopes @ [-4000, 2, 0.001] + 0.1 * ROWS.y
    options = {"chains": 1, "cores": 1, "warmup": 50, "draws": 300, "progress": False}
    found = quietly(quietly(pn.Additive(f"y ~ {side}").fit, table, seed=seeded(1), **options).predict, table)
    # The draws are all but independent, so this is six standard errors.
    assert np.all(abs(found["mean"] - slopes @ np.linalg.lstsq(slopes, table.y)[0]) < 0.35 * found["sd"])
