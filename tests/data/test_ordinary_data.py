"""Data in the forms that people really hold gives the fit and the predictions of its plainest form."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_agree, chain_mean, quick_fit, z_score
from scipy import stats
from scipy.special import expit

import porbnet_stan as pn
from porbnet_stan.cli import main

STEPS = np.arange(18)
TABLE = pd.DataFrame(
    {
        "x": STEPS / 3,
        "y": np.sin(STEPS / 3).round(1),
        "site": np.resize(["west", "east", "north"], 18),
        "flag": STEPS % 4 == 0,
        "se": 0.1 + STEPS % 2 / 10,
    }
)
SHORT = {"warmup": 5, "draws": 5}
FLAT = pn.ConstantIntensity()


def fit_to(table, x="x", y="y", **model):
    return quick_fit(pn.PoRBNet(intensity=FLAT, **model), x, y, data=table, **SHORT)


def assert_same(first, second):
    np.testing.assert_allclose(np.asarray(first, float), np.asarray(second, float), rtol=1e-12, equal_nan=False)


@pytest.fixture(scope="module")
def plain():
    return fit_to(TABLE, linear=["site", "flag"], family=pn.Gaussian(known_sd="se"))


@pytest.mark.parametrize("options", [{}, {"kind": "observation"}, {"terms": "smooth"}, {"derivative": 1}])
def test_one_row_may_be_a_series(plain, options):
    table = TABLE.set_axis(list("abcdefghijklmnopqr"))
    pd.testing.assert_frame_equal(plain.predict(table.iloc[5], **options), plain.predict(table[5:6], **options))
    row, expected = table.iloc[5], plain.log_predictive_density(table[5:6], "y")
    for y in ("y", row, row.y):
        pd.testing.assert_series_equal(plain.log_predictive_density(row, y), expected)


def test_a_row_may_have_dates_and_several_inputs_and_a_series_of_values_stays_that():
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=18, tz="UTC"))
    prior = pn.PoRBNet().sample_prior(["day", "x"], data=table, draws=3)
    pd.testing.assert_frame_equal(prior.predict(table.iloc[0]), prior.predict(table[:1]))
    prior = pn.PoRBNet().sample_prior("x", data=table, draws=3)
    assert list(prior.predict(pd.Series([1.0, 2.0], index=["x", "y"], name="x")).index) == ["x", "y"]


def test_a_row_that_lacks_the_input_is_not_read_as_values(plain):
    with pytest.raises(ValueError, match="no column 'x'"):
        plain.predict(TABLE[["y", "se"]].iloc[3], terms="smooth")


def test_a_table_whose_every_column_is_a_covariate_leaves_no_input():
    with pytest.raises(TypeError, match="leaves no input"):
        pn.PoRBNet(linear="x").sample_prior(TABLE[["x"]])


def test_columns_may_be_numbered(plain, tmp_path):
    table, model = TABLE.set_axis(range(5), axis=1), {"linear": [2, 3], "family": pn.Gaussian(known_sd=4)}
    fit_to(table, 0, 1, **model).save(tmp_path / "fit.nc")
    fit = pn.load(tmp_path / "fit.nc")
    assert_same(fit.predict(table, kind="observation"), plain.predict(TABLE, kind="observation"))
    assert_same(fit.log_predictive_density(table, 1), plain.log_predictive_density(TABLE, "y"))
    assert_same(fit.predict(table.iloc[5], kind="observation"), plain.predict(TABLE[5:6], kind="observation"))
    assert "coefficient[2=west]" in repr(fit)
    for values in (table[0], pd.Series([1.0, 2.0])):
        assert_same(fit.predict(values, terms="smooth"), plain.predict(values.to_numpy(), terms="smooth"))
    surface = fit_to(table, [0, 4], [1])
    assert_same(surface.predict(table), fit_to(TABLE, ["x", "se"]).predict(TABLE))
    assert_same(surface.predict(table.iloc[0]), surface.predict(table[:1]))
    assert list(pn.fit_groups(pn.RidgeRBFNet(), 0, 1, data=table, by=3)) == [False, True]
    assert len(pn.cross_validate(pn.RidgeRBFNet(), np.int64(0), 1, data=table, folds=2)) == 18
    with pytest.raises(ValueError, match="no column 7 for x"):
        fit_to(table, 7, 1)
    with pytest.raises(ValueError, match="a value or the name of a column"):
        fit.log_predictive_density(table[:1], 1)


def test_arrow_columns_are_read_as_their_values(plain):
    arrow = pa.table({name: pa.array(TABLE[name].tolist()) for name in TABLE})
    for name in ("x", "y", "site", "se"):
        arrow = arrow.set_column(arrow.column_names.index(name), name, arrow[name].dictionary_encode())
    for table in (arrow, frame := arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        fit = fit_to(table, linear=["site", "flag"], family=pn.Gaussian(known_sd="se"))
        pd.testing.assert_frame_equal(fit.summary(), plain.summary())
        assert_same(plain.log_predictive_density(table, "y"), plain.log_predictive_density(TABLE, "y"))
    assert_same(plain.predict(frame.iloc[4]), plain.predict(TABLE[4:5]))
    assert list(pn.fit_groups(pn.RidgeRBFNet(), "x", "y", data=frame, by="site")) == ["east", "north", "west"]

    order = pd.Categorical(TABLE.site.mask(STEPS == 3), ["west", "north", "east"], ordered=True)
    ordered = pa.Table.from_pandas(TABLE.assign(site=order)).to_pandas(types_mapper=pd.ArrowDtype)
    fit = quick_fit(pn.PoRBNet(linear="site"), "x", "y", data=ordered, missing="drop", **SHORT)
    assert list(fit.summary().index[-2:]) == ["coefficient[site=north]", "coefficient[site=east]"]


@pytest.mark.parametrize("kind", [int, float, "Int64", "boolean", "category", object, "bool[pyarrow]"])
def test_a_flag_may_come_later_in_another_form(plain, kind):
    assert_same(plain.predict(TABLE.astype({"flag": kind})), plain.predict(TABLE))
    with pytest.raises(ValueError, match="category 2, which the fit has not seen"):
        plain.predict(TABLE.assign(flag=2))


@pytest.mark.parametrize("words", [("0", "1"), ("no", "Yes"), ("FALSE", "TRUE"), ("0.0", "1.0")])
def test_the_command_reads_a_flag_in_any_spelling(plain, tmp_path, capsys, words):
    plain.save(tmp_path / "fit.nc")
    TABLE.assign(flag=np.where(TABLE.flag, words[1], words[0])).to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "fit.nc"), str(tmp_path / "new.csv")]) == 0
    assert_same(pd.read_csv(io.StringIO(capsys.readouterr().out))["mean"], plain.predict(TABLE)["mean"])


@pytest.fixture(scope="module")
def binary():
    return fit_to(TABLE, y="flag", family=pn.Binomial())


@pytest.mark.parametrize(
    ("failure", "success", "order"),
    [
        ("no", "yes", None),
        ("no", "Yes", ["Yes", "no"]),
        ("alive", "dead", None),
        ("well", "ill", ["well", "unused", "ill"]),
    ],
)
def test_a_binary_response_may_be_two_categories_and_the_fit_names_the_success(
    binary, tmp_path, failure, success, order
):
    words = np.where(TABLE.flag, success, failure)
    table = TABLE.assign(flag=pd.Categorical(words, order) if order else words)
    fit_to(table, y="flag", family=pn.Binomial()).save(tmp_path / "fit.nc")
    fit, expected = pn.load(tmp_path / "fit.nc"), binary.log_predictive_density(TABLE, "flag")
    assert f"fit of flag = {success} on x" in repr(fit)
    assert_same(fit.predict(TABLE), binary.predict(TABLE))
    for y in ("flag", table, list(words), TABLE.flag):
        assert_same(fit.log_predictive_density(table, y), expected)
    assert_same(fit.log_predictive_density([0.0], success), expected[:1])
    with pytest.raises(ValueError, match=f"1 unknown value.*knows '{failure}' and '{success}'"):
        fit.log_predictive_density([0.0, 1.0], [success, "perhaps"])


def test_a_list_of_words_beside_a_table_holds_values_and_not_names(binary):
    words = np.where(TABLE.flag, "yes", "no").tolist()
    assert_same(fit_to(TABLE, y=words, family=pn.Binomial()).predict(TABLE), binary.predict(TABLE))


@pytest.mark.parametrize(("words", "message"), [(["yes", "no", "maybe"], "has 3"), (["dead"], "has 1: 'dead'")])
def test_a_response_whose_success_is_unclear_is_refused(no_stan, words, message):
    with pytest.raises(ValueError, match=f"two categories.*{message}"):
        fit_to(TABLE.assign(y=np.resize(words, 18)), family=pn.Binomial())


def test_the_command_takes_two_categories_for_a_binary_response(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(flag=np.where(TABLE.flag, "Yes", "no")).to_csv("rows.csv", index=False)
    command = "fit rows.csv --x x --y flag --family binomial --cores 1 --warmup 2 --draws 2"
    assert main(command.split()) == 0
    assert "fit of flag = Yes on x" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("family", "y", "likelihood"),
    [
        (pn.Binomial(trials=20), 0, lambda f: stats.binom(20, expit(f)).logpmf(0) * 18),
        (pn.Binomial(trials=3), 3, lambda f: stats.binom(3, expit(f)).logpmf(3) * 18),
        (pn.Binomial(), "no", lambda f: np.log(expit(-f)) * 18),
        (
            pn.NegativeBinomial(exposure="se", dispersion=5.0),
            4,
            lambda f: sum(9 * stats.nbinom(5, 5 / (5 + se * np.exp(f))).logpmf(4) for se in (0.1, 0.2)),
        ),
    ],
    ids=["no events", "no failures", "never yes", "one count"],
)
def test_a_constant_count_has_its_exact_posterior(family, y, likelihood):
    """With almost no amplitude f is its bias, whose posterior is found by quadrature."""
    model = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=20.0), family=family, amplitude=1e-4)
    fit = quick_fit(model, "x", "y", data=TABLE.assign(y=y), draws=250)
    f = fit.model.bias_mean + fit.model.bias_sd * np.linspace(-8, 8, 2001)
    density = np.exp(likelihood(f)) * stats.norm(fit.model.bias_mean, fit.model.bias_sd).pdf(f)
    bias = fit.to_arviz(["posterior"])["posterior"]["bias"].values
    assert_agree({k: z_score(chain_mean(bias**k), (np.average(f**k, weights=density), 0)) for k in (1, 2)})


def test_a_sample_with_no_events_has_default_priors_and_a_report(tmp_path):
    fit = quick_fit(pn.PoRBNet(family=pn.NegativeBinomial()), TABLE.x, 0 * STEPS, warmup=30, draws=60)
    assert 0 < fit.predict([3])["upper"].item() < 0.5
    fit.report(tmp_path / "fit.html")
    assert "elpd" in (tmp_path / "fit.html").read_text(encoding="utf-8")
