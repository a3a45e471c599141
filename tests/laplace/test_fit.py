"""A fit by Laplace's method is a fit like any other, and says when it has failed or is poor."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same, assert_same_table, quietly, wrap
from seeds import seeded
from sklearn.base import clone
from tables import every_column, laplace_fit

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.laplace import mixture, search
from porbnet_stan.laplace.evidence import Evidence
from porbnet_stan.models import approximating
from porbnet_stan.sklearn import PoRBNetRegressor

pytestmark = pytest.mark.usefixtures("no_stan")
TABLE = every_column()
CURVE = pn.Additive("y ~ s(x)")


@pytest.fixture(scope="module")
def quick():
    return laplace_fit(pn.Additive("y ~ s(x, by=a) + s(z, period=1) + w + (1 + w | g)"), TABLE)


def test_it_prints_that_it_is_an_approximation_and_has_the_rows_of_a_sampled_fit(quick):
    assert "1,000 draws, Laplace approximation" in repr(quick).splitlines()[0]
    assert quick.complete
    assert quick.diagnose().converged
    wanted = {"noise_sd", "bias", "gp_sd[s(x):a=p]", "coefficient[w]", "group_correlation[1, w | g]"}
    assert wanted <= set(quick.summary().index)


def test_its_smooths_are_centred_and_add_up_to_f(quick):
    terms = {term: quick.predict(TABLE, terms=term)["mean"] for term in ("s(x)", "s(z, period=1)", "a", "w")}
    assert_close(terms["s(x)"].groupby(TABLE.a).mean(), 0, atol=1e-6)
    assert_close(terms["s(z, period=1)"].mean(), 0, atol=1e-6)
    total = sum(terms.values()) + quick.summary().loc["bias", "mean"]
    assert_close(quick.predict(TABLE, terms="population")["mean"], total, atol=1e-9)


def test_it_is_saved_whole_and_has_a_report_and_a_loo(quick, tmp_path):
    quick.save(tmp_path / "fit.nc")
    loaded = pn.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(quick)
    assert_same_table(loaded.predict(TABLE.assign(g=99)), quick.predict(TABLE.assign(g=99)))
    loaded.report(tmp_path / "fit.html")
    assert "approximation" in (tmp_path / "fit.html").read_text()
    assert "log_likelihood" in loaded.to_arviz()
    assert list(pn.compare({"curve": laplace_fit(CURVE, TABLE), "groups": loaded}).index) == ["groups", "curve"]
    with pytest.raises(TypeError, match="Markov chains"):
        pn.extend(loaded)


def test_it_is_checked_for_misfits(motorcycle):
    with pytest.warns(pn.MisfitWarning, match="as large in some places"):
        pn.PoRBNet(family=pn.Gaussian()).fit("times", "accel", data=motorcycle, method="laplace", seed=seeded(1))


@pytest.mark.parametrize("draws", [1, 7, 101])
def test_the_seed_alone_sets_the_draws(draws, monkeypatch):
    monkeypatch.setattr(mixture, "_LEAST_THREADED_WORK", 0)
    one, two = (laplace_fit(CURVE, TABLE, draws=draws, cores=cores).sample_function(TABLE) for cores in (1, 2))
    assert one.shape == (1, draws, len(TABLE))
    assert_same(one, two)


@pytest.mark.parametrize(
    "option",
    [{"chains": 4}, {"warmup": 10}, {"sampler": "collapsed"}, {"engine": "auto"}, {"checkpoint": "run.nc"}],
    ids=str,
)
def test_an_option_of_chains_is_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}= is an option of Markov chains"):
        CURVE.fit(TABLE, method="laplace", **option)


def test_an_executor_and_an_unknown_method_are_refused():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="executor= is an option of Markov chains"):
        pn.PoRBNet().fit("x", "y", data=TABLE, method="laplace", executor=pool)
    with pytest.raises(ValueError, match=r"method.*laplace"):
        CURVE.fit(TABLE, method="Laplace")


def test_a_search_that_fails_is_not_converged(monkeypatch):
    monkeypatch.setattr(search, "MOST_STEPS", 1)
    monkeypatch.setattr(mixture, "_RESTARTS", 0)
    with pytest.warns(pn.ConvergenceWarning, match='without finding the mode.*method="mcmc"'):
        assert not CURVE.fit(TABLE, method="laplace", seed=seeded(1)).diagnose().converged


def test_a_saddle_is_not_converged(monkeypatch):
    def with_a_saddle(right, evidence, mode, tilt, free, remainders):
        conditional = right(evidence, mode, tilt, free, remainders)
        return conditional._replace(log_evidence=conditional.log_evidence + 1e3 * (free[-1] - mode.free[-1]) ** 2)

    wrap(monkeypatch, Evidence, "around", with_a_saddle)
    assert "not positive definite" in laplace_fit(CURVE, TABLE).diagnose().problems[0]


def test_separated_outcomes_get_a_note_and_plain_ones_do_not():
    model = pn.Additive("b ~ x", family=pn.Binomial(), priors={"x": 100.0})
    mixed = TABLE.z < TABLE.x
    assert "only bound f" in laplace_fit(model, TABLE.assign(b=TABLE.x > 0.5)).diagnose().notes[0]
    assert not laplace_fit(model, TABLE.assign(b=mixed)).diagnose().notes


def test_a_time_limit_gives_a_fit_that_is_not_complete():
    with pytest.warns(pn.ConvergenceWarning, match="ran out of time"):
        cut = CURVE.fit(TABLE, method="laplace", max_seconds=1e-9)
    assert not cut.complete
    assert not cut.diagnose().converged
    assert np.isfinite(cut.predict(TABLE)).all(axis=None)


def test_ctrl_c_gives_a_fit_that_is_not_complete(monkeypatch):
    def press(right, *arguments):
        signal.raise_signal(signal.SIGINT)
        return right(*arguments)

    wrap(monkeypatch, search.Search, "finish", press)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert not laplace_fit(CURVE, TABLE).complete
    finally:
        signal.signal(signal.SIGINT, handler)


def test_too_many_crossed_effects_are_refused(monkeypatch):
    monkeypatch.setattr(approximating, "MOST_CROSSED", 5)
    with pytest.raises(ValueError, match=r'\(1 \| c\) has 7 effects that cross.*method="mcmc"'):
        laplace_fit(pn.Additive("y ~ (1 | g) + (1 | c)", family=pn.Gaussian()), TABLE)


def test_many_fits_take_the_method():
    options = {"data": TABLE, "method": "laplace", "draws": 100, "seed": seeded(1)}
    fits = quietly(pn.fit_groups, CURVE, by="a", **options)
    assert ["Laplace" in repr(each) for each in fits.values()] == [True, True]
    scores = pn.cross_validate(pn.Additive("y ~ s(x) + (1 | g)"), folds=3, **options)
    assert scores["converged"].all()
    assert (scores["mean"] - TABLE.f).std() < 0.3
    assert np.isfinite(pn.compare({"p": fits["p"]}, folds=2).loc["p", "elpd_kfold"])


def test_scikit_learn_takes_the_method():
    regressor = clone(PoRBNetRegressor(method="laplace", random_state=seeded(1)))
    quietly(regressor.fit, TABLE[["x"]], TABLE.y)
    assert_close(regressor.predict(TABLE[["x"]]), laplace_fit(pn.PoRBNet(), TABLE.x, TABLE.y).predict(TABLE.x)["mean"])


def test_the_command_takes_the_method(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE[["x", "y"]].to_csv("table.csv", index=False)
    command = ["fit", "table.csv", "--formula", "y ~ s(x)", "--method", "laplace"]
    assert main([*command, "--seed", str(seeded(1)), "--predictions", "out.csv"]) == 0
    assert_close(pd.read_csv("out.csv")["mean"], laplace_fit(CURVE, TABLE).predict(TABLE)["mean"], atol=1e-4)
    assert main([*command, "--chains", "4"]) != 0
    assert "chains" in capsys.readouterr().err
