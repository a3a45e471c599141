"""The families with zeros, of ratings and of times name what they cannot take."""

import pandas as pd
import pytest
from outcomes import TABLE, fitted, model_of
from tables import laplace_fit

import porbnet_stan as pn
from porbnet_stan.cli import main


def test_a_probability_of_zero_is_not_ranked_beside_a_density_there():
    fits = {
        type(each).__name__: laplace_fit(pn.Additive("costs ~ x", family=each), TABLE, draws=100)
        for each in (pn.Hurdle(pn.Gamma()), pn.Tweedie(), pn.Gaussian())
    }
    with pytest.raises(ValueError, match="'Gaussian' and 'Hurdle', one gives y a probability"):
        pn.compare(fits)
    assert len(pn.compare({name: fits[name] for name in ("Hurdle", "Tweedie")})) == 2


def test_the_status_behind_the_censoring_is_not_offered_as_a_term():
    fit = laplace_fit(model_of("time"), TABLE[["time", "x", "g", "alive"]].assign(status=2 - TABLE.alive), draws=100)
    assert "status" not in str(fit.diagnose())


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (pn.Tweedie(), {"cost": [0, -1, 2, 1]}, "'cost'.* 1 negative value, the first in row 1"),
        (pn.Tweedie(exposure="n"), {"n": [1, 0, 1, 1]}, "'cost'.* 1 impossible"),
        (pn.Hurdle(pn.Gamma()), {"cost": [0, -1, 2, 1]}, "'cost'.* 1 negative.*zero or more"),
        (pn.Hurdle(pn.Beta()), {"cost": [0, 0.5, 0, 2]}, "'cost'.* 1 out of range"),
        (pn.Hurdle(pn.Poisson()), {"cost": [0, 0.5, 2, 1]}, "'cost'.* 1 fractional"),
        (pn.Hurdle(pn.Weibull(censored="n")), {"n": [True, False, False, True]}, "'cost'.* 1 censored zero"),
        (pn.ZeroInflated(pn.Binomial(trials="n")), {"n": [1, 1, 1, 1]}, "'cost'.* 1 too large"),
        (pn.Weibull(), {}, r"'cost'.* 2 zero values.*Hurdle\(Weibull\(\)\)"),
        (pn.Ordinal(), {"cost": list("abab")}, "'cost'.*'a', 'b', but not their order.*categories="),
        (pn.Ordinal(), {"cost": pd.Categorical(list("abab"))}, "'cost'.*not their order"),
        (pn.Ordinal(), {"cost": [1, 1.5, 2, 1]}, "'cost'.* 1 fractional"),
        (pn.Ordinal(), {"cost": [3, 3, 3, 3]}, "'cost'.* at least two categories"),
        (pn.Ordinal(), {"cost": [0, 1, 2, 900]}, "'cost'.* more than 30 categories"),
        (pn.Ordinal(categories=[0, 1]), {}, "'cost'.* 1 unknown value, the first in row 3. It is 2,"),
    ],
)
def test_bad_values_are_named(no_stan, family, changes, message):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "cost": [0, 1, 0, 2], "n": 3} | changes)
    with pytest.raises(ValueError, match=message):
        pn.PoRBNet(family=family).fit("x", "cost", data=table)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pn.ZeroInflated(pn.Gamma()), r"takes one of .*pn.Poisson\(\), not Gamma\(\)"),
        (lambda: pn.ZeroInflated(pn.Tweedie()), "not Tweedie"),
        (lambda: pn.ZeroInflated(pn.Poisson), "not <class"),
        (lambda: pn.ZeroInflated(pn.Binomial()), "single trial"),
        (lambda: pn.Hurdle(pn.Gaussian()), "not Gaussian"),
        (lambda: pn.Hurdle(pn.Hurdle(pn.Gamma())), "not Hurdle"),
        (lambda: pn.Hurdle(pn.LogNormal(varying=True)), "as a formula"),
        (lambda: pn.Hurdle(pn.Gamma(), probability=1), "probability must lie strictly between 0 and 1"),
        (lambda: pn.Hurdle(pn.Gamma(), probability=pn.priors.Normal(mean=5, sd=0.1)), "probability.*almost no mass"),
        (lambda: pn.Tweedie(power=2), "power must lie strictly between 1 and 2"),
        (lambda: pn.Tweedie(power="~ x"), "power must be a number or a prior"),
        (lambda: pn.Ordinal(gap=0), "gap must be positive"),
        (lambda: pn.Ordinal(categories="abc"), "categories must be a list"),
        (lambda: pn.Ordinal(categories=["a", "b", "a"]), "a category twice"),
        (lambda: pn.PoRBNet(family=pn.Ordinal()).sample_prior([1, 2, 3]), "needs its categories="),
        (lambda: fitted("time").predict_probabilities(TABLE), "Only Ordinal"),
        (lambda: fitted("time").plot_rootogram(), "for counts"),
        (lambda: fitted("counts").plot_survival(), "for positive times"),
        (lambda: fitted("grade").plot_probabilities(wrt="z"), "wrt must name"),
    ],
)
def test_bad_options_and_requests(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--family", "gamma", "--zeros", "inflated"], "needs one of --family"),
        (["--family", "gamma", "--probability", "~ z"], "needs --zeros"),
        (["--family", "ordinal"], "--categories"),
    ],
)
def test_the_command_names_what_is_lacking(flags, words, tmp_path, capsys):
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    assert main(["fit", str(tmp_path / "data.csv"), "--x", "x", "--y", "grade", *flags]) == 1
    assert words in capsys.readouterr().err
