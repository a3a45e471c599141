"""A formula's text becomes terms, or an error that names the offending part and says what to write instead."""

import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from porbnet_stan.formula.parse import MAX_TERMS, parse_formula, parse_terms
from porbnet_stan.formula.syntax import Equation, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.formula.tree import MAX_CHARACTERS, MAX_DEPTH


def columns(count, sign="+", prefix="x"):
    return sign.join(f"{prefix}{index}" for index in range(count))


def test_the_parts_of_a_formula():
    x, log_z = Variable("x"), Variable("z", "log")
    formula = parse_formula("`a y` ~ s(x, log(z), by=g) + s(x, period=12) + x:log(z) + (x - 1 | a:b) + (s(x) | g)")
    assert formula.response == "a y"
    assert formula.terms == (
        SmoothTerm((x, log_z), by="g"),
        SmoothTerm((x,), period=12.0),
        LinearTerm((x, log_z)),
        GroupTerm(("a", "b"), intercept=False, slopes=(LinearTerm((x,)),)),
        GroupTerm(("g",), smooth=x),
    )
    assert isinstance(formula.terms[1].period, float)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1", ""),
        ("z + 1 + s( x )", "z + s(x)"),
        ("s(x,sqrt(z),log1p(w))", "s(x, sqrt(z), log1p(w))"),
        ("s(x, period=.5, by='g')", "s(x, by=g, period=0.5)"),
        ("s(x, period=1e-7) + s(x, period=6.283185307179586)", "s(x, period=1e-07) + s(x, period=6.28318530717959)"),
        ("s(t, period='7D') + s(t, period=\"year\")", 's(t, period="7D") + s(t, period="year")'),
        ("a*b*c", "a + b + a:b + c + a:c + b:c + a:b:c"),
        ("(a + b):c", "a:c + b:c"),
        ("(a + b)*c", "a + b + c + a:c + b:c"),
        ("a*b + a*c", "a + b + a:b + c + a:c"),
        ("a + a*b + b:a", "a + b + a:b"),
        ("x:log(x)", "x:log(x)"),
        ("(x | g)", "(1 + x | g)"),
        ("(1 | g) + (0 + x | g) + (-1 + log(z) | g)", "(1 | g) + (0 + x | g) + (0 + log(z) | g)"),
        ("(1 + a*b | g)", "(1 + a + b + a:b | g)"),
        ("(1 | a/b/c)", "(1 | a) + (1 | a:b) + (1 | a:b:c)"),
        ("(1 + x | a/b)", "(1 + x | a) + (1 + x | a:b)"),
        ("(1 | a) + (1 | a/b) + (1 | a/c)", "(1 | a) + (1 | a:b) + (1 | a:c)"),
        ("(1 + s(x) | g) + (s(z) | g) + (0 + w | g)", "(s(x) | g) + (s(z) | g) + (0 + w | g)"),
        ("a.b +\n\t_c + größe + आयु + s + log", "a.b + `_c` + größe + `आयु` + s + log"),
        ("`a ~ (b` + `1` + `.` + `True`", "`a ~ (b` + `1` + `.` + `True`"),
    ],
)
def test_accepted(text, expected):
    formula = parse_formula(f"y ~ {text}")
    assert " + ".join(map(str, formula.terms)) == expected
    assert parse_terms(text) == formula.terms
    assert parse_formula(str(formula)) == formula


def test_terms_alone():
    assert parse_terms("1 + x | a/b") == parse_terms("(x | a) + (x | a:b)")
    with pytest.raises(ValueError, match="no response"):
        parse_terms("y ~ x")


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        ("s(x, k=10)", "number of units is learned"),
        ('s(x, bs="cr")', "one kind of basis"),
        ('s(x, bs="cc")', "period="),
        ('s(g, bs="re")', "(1 | g)"),
        ('s(x, g, bs="fs")', "(s(x) | g)"),
        *[(f"s(x, {option})", "Smoothness is learned") for option in ("m=1", "fx=TRUE", "sp=0.1")],
        ("s(x, xt=list(a=1))", "only options"),
        *[(f"{name}(x, z)", "s(x, z)") for name in ("te", "ti", "t2")],
        *[(term, "s(x) for a curve") for term in ("gp(x)", "bs(x)", "ns(x)", "poly(x, 2)", "I(x^2)", "x^2", "x**2")],
        *[(term, '.astype("category")') for term in ("factor(g)", "s(x, by=C(g))", "(1 | as.factor(g))")],
        ("offset(log(n))", "NegativeBinomial(exposure="),
        ("scale(x)", "name alone"),
        *[(term, "log1p(x)") for term in ("log(x + 1)", "s(log(x + 1))", "log(x, 2)", "sqrt(log(x))", "log()")],
        ("np.log(x)", "no prefix"),
        ("log10(x)", "natural logarithm"),
        ("text(x)", "only functions"),
        (".", "Write out the columns"),
        ("(x || g)", "(1 | g) + (0 + x | g)"),
        *[(term, "a + a:b") for term in ("a/b", "b %in% a")],
        *[(term, "s(x, by=g)") for term in ("s(x):s(g)", "a:g:s(x):b")],
        *[(term, "1 to 3 inputs") for term in ("s()", "s(a, b, c, d)")],
        *[(term, "twice") for term in ("s(x, x)", "s(x, log(x))", "s(x, by=x)", "x:x", "x*x", "(1 | a/a)")],
        *[(term, "twice") for term in ("s(x, by=a, by=b)", "(x + x | g)", "(0 + 1 + x | g)")],
        ("s(x + z)", "commas"),
        ('s("x")', "without quotes"),
        *[(f"s(x, by={value})", "one column") for value in ("a:b", "None", '""', '"`"')],
        *[(f"s(x, period={value})", "positive number") for value in ("0", "-1", "1e999", "True", "p", "2*pi")],
        *[(f's(x, period="{value}")', "positive number") for value in ("", "12")],
        *[(term, "one untransformed") for term in ("s(x, z, period=1)", "s(log(x), period=1)")],
        ("(0 | g)", "no effects"),
        ("(1 | a + b)", "(1 | a) + (1 | b)"),
        ("(g | g)", "constant within each group"),
        *[(term, "stands on its own") for term in ("x:(1 | g)", "(1 | a | b)")],
        *[(term, "stands alone") for term in ("(0 + s(x) | g)", "(z + s(x) | g)")],
        *[(term, "one input and no by=") for term in ("(s(x, z) | g)", "(s(x, by=k) | g)")],
        *[(term, "names a column") for term in ("2", "x:1", "True")],
        *[(term, "+ between") for term in ("s(x)(1 | g)", "x(1 | g)")],
    ],
)
def test_a_refused_term_is_named(term, advice):
    with pytest.raises(ValueError, match=f"{re.escape(term)}.*{re.escape(advice)}"):
        parse_formula(f"y ~ u + {term}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *[(text, "Binomial(trials=") for text in ("cbind(a, b) ~ x", "y | trials(n) ~ x")],
        *[(text, "Add that column") for text in ("log(y) ~ x", "a + b ~ x")],
        *[(text, "bias_mean= and bias_sd=") for text in ("y ~ 0 + x", "y ~ x - 1", "y ~ -1 + x")],
        ("y ~ a*b - a:b", "- a:b. Terms cannot be removed"),
        *[(f"y ~ {terms}", "written twice") for terms in ("x + x", "s(x) + s( x )", "a:b + b:a", "s(x, z) + s(z, x)")],
        *[(f"y ~ {terms}", "written twice") for terms in ("a + a*b + a", "a + (b + a)", "(1 | a:b) + (1 | b:a)")],
        *[(f"y ~ {terms}", "written twice") for terms in ("a*b + b*a", "(1 | a/b) + (1 | a/b)")],
        ("y ~ (1 | g) + (1 + x | g)", "Write (1 + x | g), or (1 | g) + (0 + x | g) for no correlation"),
        ("y ~ (x | g) + (1 | g)", "Write (1 + x | g), or (1 | g) + (0 + x | g) for no correlation"),
        ("y ~ (x | g) + (z | g)", "Write (1 + x + z | g), or (1 + x | g) + (0 + z | g)"),
        *[(f"y ~ ({each} | g) + (s(x) | g)", "includes the level and a slope in x") for each in ("1", "x", "0 + x")],
        ("y ~ (z | g) + (s(x) | g)", "Write (s(x) | g) + (0 + z | g)"),
        *[(f"y ~ {term}", "uses the response") for term in ("log(y)", "s(x, by=y)", "(y | g)", "(1 | y)", "(s(y)|g)")],
        ("y ~ x + 1 | g", "in brackets"),
        *[(text, "backticks") for text in ("y ~ body mass", "y ~ s(body mass)", "y ~ 2x", "y ~ cost$")],
        *[(text, "unbalanced") for text in ("y ~ s(x", "y ~ x)", "y ~ )x(")],
        *[(text, "in pairs") for text in ("y ~ `x", "y ~ ``", "y ~ s(x, by='g\")")],
        *[(text, "needs one ~") for text in ("s(x)", "y ~ x ~ z", "~ x", "y ~")],
        *[(text, "empty") for text in ("", " \n")],
        *[(text, "out of place") for text in ("y ~ x +", "y ~ s(x) z", "y ~ x, z", "y ~ s(x,)", "y ~ x // z")],
        *[(text, "never run as code") for text in ("y ~ {x + 1}", "y[a] ~ x", "y ~ x > 1", "y ~ x; z", "y ~ x # z")],
    ],
)
def test_refused(text, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        parse_formula(text)


@pytest.mark.parametrize("parse", [parse_formula, parse_terms])
@pytest.mark.parametrize("text", [None, b"y ~ x", ["x"]])
def test_a_formula_is_text(parse, text):
    with pytest.raises(TypeError, match="must be a str"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("x" * MAX_CHARACTERS, "at most 10,000 characters", id="characters"),
        pytest.param(columns(MAX_TERMS + 1), "at most 200 terms", id="sum"),
        pytest.param(columns(1500), "at most 200 terms", id="long sum"),
        pytest.param(f"({columns(150)}):({columns(150, prefix='z')})", "at most 200 terms", id="product of sums"),
        pytest.param(columns(30, "*"), "at most 4 variables", id="product"),
        pytest.param(f"(1 | {columns(5, '/')})", "at most 4 variables", id="grouping"),
        pytest.param("(" * 4000 + "x" + ")" * 4000, "at most 20 deep", id="brackets"),
        pytest.param("-" * 9000 + "x", "too deeply", id="signs"),
        pytest.param("x:" * 4000 + "x", "too deeply", id="chain"),
    ],
)
def test_beyond_the_limits(text, words):
    with pytest.raises(ValueError, match=words) as error:
        parse_formula(f"y ~ {text}")
    assert len(str(error.value)) < 400


def test_at_the_limits():
    assert len(parse_terms(columns(MAX_TERMS).ljust(MAX_CHARACTERS))) == MAX_TERMS
    assert len(parse_terms("(" * MAX_DEPTH + "a*b*c*d" + ")" * MAX_DEPTH)) == 15


@pytest.mark.parametrize("template", ["y ~ %s", "y ~ {%s}", "y ~ I(%s)", "y ~ s(x, period=%s)", "%s ~ x"])
def test_code_is_not_run(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="Cannot"):
        parse_formula(template % "open('ran', 'w')")
    assert not list(tmp_path.iterdir())


AWKWARD = ["s", "log", "by", "None", "1", "1e5", ".", "_x", "x.", "²", "½x", "a b", " ", "a~b", "(", "'", '"', "a\nb"]
NAMES = st.sampled_from(AWKWARD) | st.text(st.characters(exclude_characters="`"), min_size=1, max_size=4)


@st.composite
def formulas(draw):
    response, g, h, *names = draw(st.lists(NAMES, min_size=6, max_size=6, unique=True))
    x, z, w = (Variable(name, draw(st.sampled_from([None, "log", "sqrt", "log1p"]))) for name in names)
    period = draw(st.sampled_from(["year", "7D"]) | st.floats(1e-30, 1e30).map(lambda each: float(f"{each:.15g}")))
    terms = [
        SmoothTerm((x, z, w), by=g),
        SmoothTerm((Variable(x.column),), period=period),
        LinearTerm((w, x)),
        GroupTerm((g, h), draw(st.booleans()), (LinearTerm((x,)), LinearTerm((z, w)))),
        GroupTerm((h,), smooth=z),
    ]
    return Equation(response, tuple(draw(st.lists(st.sampled_from(terms), unique=True))))


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(formulas())
def test_round_trip(formula):
    assert parse_formula(str(formula)) == formula


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"abc10+-*/:|(),=^.", "s(", "log(", "by=", "(1|", "'a'"]), max_size=9).map("".join))
def test_any_text_is_refused_or_makes_the_round_trip(text):
    try:
        formula = parse_formula(f"y ~ {text}")
    except ValueError:
        return
    assert parse_formula(str(formula)) == formula
