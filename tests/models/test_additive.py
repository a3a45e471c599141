"""What an additive model reads, and what it refuses before Stan starts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from additive import ROWS
from helpers import assert_same, bind
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models.reading import Reading

TABLE = ROWS.assign(day=pd.date_range("2024-01-01", periods=8), flat=1.0, one="a", zero=ROWS.w)


def labels(formula, table=TABLE):
    prior = pn.Additive(formula).sample_prior(table, draws=1, seed=seeded(1)).ensemble
    names = []
    for term, draws in prior.terms:
        names += [*(term.counts(draws) if term.kind == "formula_smooth" else ()), *term.scalars(draws, prior.x)]
    return [name for name in names if name.startswith(("n_units", "coefficient", "slope"))]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ 1", []),
        ("y ~ u*k", ["coefficient[u]", "coefficient[k=q]", "coefficient[u:k=q]"]),
        ("y ~ log(v):k", ["coefficient[log(v):k=p]", "coefficient[log(v):k=q]"]),
        ("y ~ s(u) + u:k", ["n_units[s(u)]", "slope[s(u)]", "coefficient[u:k=q]"]),
        ("y ~ s(u) + u", ["n_units[s(u)]", "coefficient[u]"]),
        ("y ~ s(v, period=4) + day", ["n_units[s(v, period=4)]", "coefficient[day]"]),
        ("y ~ h + (1 | h)", ["coefficient[h]"]),
        ("y ~ s(v, period=4, by=h)",
         [*(f"n_units[s(v, period=4):h={h}]" for h in "123"), "coefficient[h=2]", "coefficient[h=3]"]),
    ],
)  # fmt: skip
def test_terms_get_the_parameters_that_r_would_give_them(formula, expected):
    assert labels(formula) == expected


@pytest.mark.parametrize(
    ("formula", "error", "words"),
    [
        ("y ~ s(Dayy)", ValueError, r"no column 'Dayy' for the term s\(Dayy\). Did you mean day\?"),
        ("height ~ u", ValueError, "no column 'height' for the response"),
        ("y ~ s(g)", ValueError, r"s\(g\) needs numbers.*Write g for.*\(1 \| g\)"),
        ("y ~ log(g)", ValueError, r"log\(g\) needs numbers"),
        ("y ~ s(u, by=h) + s(h)", ValueError, r"s\(h\) needs numbers.*factor of s\(u, by=h\)"),
        ("y ~ s(u, by=v)", ValueError, r"by= needs categories.*write v:s\(u\)"),
        ("y ~ s(log(zero))", ValueError, r"s\(log\(zero\)\).*2 too low values, the first in row 0.*log1p"),
        ("y ~ s(log(day))", TypeError, "holds dates"),
        ("y ~ s(day, period=7)", TypeError, 's\\(day, period=7\\): .*period="7D"'),
        ("y ~ s(u, period='year')", TypeError, "the period is a number"),
        ("y ~ s(h, period=1)", ValueError, "same place in the cycle"),
        ("y ~ s(flat)", ValueError, "'flat'.* is constant"),
        ("y ~ u + one", ValueError, "'one'.* is constant"),
        ("y ~ (1 | one)", ValueError, r"\(1 \| one\) has only one group"),
        ("y ~ (1 + g*u + v | h)", ValueError, "9 correlated effects.*limit is 8"),
    ],
)
def test_a_term_that_does_not_suit_the_data_is_named(formula, error, words, no_stan):
    with pytest.raises(error, match=words):
        pn.Additive(formula).fit(TABLE)


@pytest.mark.parametrize(
    ("priors", "error", "words"),
    [
        ({"s(v)": pn.Smooth()}, ValueError, r"key 's\(v\)'.*terms are"),
        ({"1": 1.0}, ValueError, "key '1'"),
        ({"s(u)": 1.0}, TypeError, r"s\(u\) must be pn.Smooth"),
        ({"s(u)": pn.Smooth(), "s( u )": pn.Smooth()}, ValueError, "two keys"),
        ({"s(u)": pn.Smooth(slope_sd=[1, 2])}, ValueError, "2 values"),
        ({"s(u)": pn.Smooth(region=(0.5, 2))}, ValueError, r"s\(u\): region=.*must contain"),
        ({"s(log(v))": pn.Smooth(region=(0, 20))}, ValueError, "must be above 0"),
        ({"s(w, period=2)": pn.Smooth(slope_sd=1)}, ValueError, "periodic"),
        ({"k": pn.priors.HalfNormal(sd=1)}, TypeError, "sd of its coefficients"),
        ({"k": -1}, ValueError, "positive"),
        ({"(1 + u | g)": [1, 2, 3]}, ValueError, r"3 sds.*\['1', 'u'\]"),
        ({"(u | g)": pn.Smooth()}, TypeError, r"sd of \(1 \+ u \| g\)"),
        ([1.0], TypeError, "must be a dict"),
    ],
)
def test_a_prior_that_does_not_suit_its_term_is_named(priors, error, words, no_stan):
    with pytest.raises(error, match=words):
        pn.Additive("y ~ s(u) + s(log(v)) + s(w, period=2) + k + (1 + u | g)", priors=priors).fit(TABLE)


def test_other_calls_that_make_no_sense_are_refused(no_stan):
    with pytest.raises(ValueError, match="does not cover a formula"):
        pn.Additive("y ~ s(u)").fit(TABLE, sampler="paper")
    with pytest.raises(ValueError, match="numeric columns, but it has none"):
        pn.Additive("y ~ k", family=pn.Gaussian(varying=True)).fit(TABLE)
    with pytest.raises(TypeError, match="takes no x or y"):
        pn.cross_validate(pn.Additive("y ~ k"), "u", "y", data=TABLE)
    with pytest.raises(TypeError, match="data must be"):
        pn.Additive("y ~ k").fit(TABLE.to_numpy())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ s(x, by=a)", r"150 smooths.*limit is 100.*s\(x\) \+ \(s\(x\) \| a\)"),
        ("y ~ a:b", "22,500 coefficients.*limit is 500"),
        ("y ~ x + c", r"30,000 categories.*\(1 \| c\)"),
        ("y ~ (s(x) | c)", "300,000 group effects.*limit is 200,000"),
    ],
)
def test_a_model_past_a_limit_is_refused_before_any_rough_fit(formula, words, no_stan, monkeypatch):
    monkeypatch.setattr("porbnet_stan.models.additive.smooths.pilot_lengthscale", lambda *_: pytest.fail("a pilot ran"))
    rows = np.arange(60_000)
    codes = {"a": rows % 150, "b": rows // 400, "c": rows // 2}
    table = pd.DataFrame({"x": np.sin(rows), "y": np.cos(rows)} | {n: pd.Categorical(v) for n, v in codes.items()})
    with pytest.raises(ValueError, match=words):
        pn.Additive(formula).fit(table)


def test_every_container_and_name_gives_the_same_rows():
    table = TABLE[["u", "k", "g", "day", "y"]]
    model = pn.Additive("y ~ s(u, by=k) + day + (1 | g)")
    expected = bind(model, None, None, table).design.x.values
    for other in (
        pl.DataFrame(table.to_dict("list")),
        table.to_dict("list"),
        table.convert_dtypes(dtype_backend="pyarrow"),
    ):
        assert_same(bind(model, None, None, other).design.x.values, expected)
    renamed = table.rename(columns={"u": "dose (mg)", "k": 3, "g": "a/b"})
    awkward = pn.Additive("y ~ s(`dose (mg)`, by=`3`) + day + (1 | `a/b`)")
    assert_same(bind(awkward, None, None, renamed).design.x.values, expected)


@pytest.mark.parametrize("column", ["u", "k", "g", "y"])
def test_a_gap_in_any_used_column_is_named_or_dropped(column):
    model, table = pn.Additive("y ~ s(u) + k + (1 | g)"), TABLE.set_axis(list("stuvwxyz")).assign(v=np.nan)
    table.loc["w", column] = None
    with pytest.raises(ValueError, match=rf"{column}.* has 1 missing .* row w.*missing=.drop."):
        model.sample_prior(table)
    design = model.read(None, None, table, Reading("drop"))
    assert (design.dropped, "".join(design.x.index)) == (1, "stuvxyz")
