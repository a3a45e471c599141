"""What the user leaves out is chosen from the data, and what the user states is obeyed."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same, assert_same_table, quietly
from scipy.integrate import trapezoid
from scipy.signal import lfilter
from scipy.stats import multivariate_normal, norm
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.laplace.approximation import Approximation
from porbnet_stan.models.reading import Reading
from porbnet_stan.priors import HalfNormal, LogNormal
from porbnet_stan.sklearn import PoRBNetRegressor

QUICK = {"method": "laplace", "draws": 200, "seed": seeded(1), "progress": False}
SEASON = 's(x, period="year")'
SHORT = {"chains": 1, "warmup": 10, "draws": 10, "seed": seeded(1), "progress": False}


def table_of(x, f, sd, **others):
    return pd.DataFrame({"x": x, "y": np.random.default_rng(seeded(0)).normal(f, sd), **others})


def growing_noise():
    x = np.random.default_rng(seeded(2)).uniform(0, 6, 250)
    return table_of(x, np.sin(x), 0.1 * np.exp(x / 2.5))


def two_labs():
    x, lab = np.random.default_rng(seeded(2)).uniform(0, 10, 200), np.tile(["a", "b"], 100)
    return table_of(x, x / 2, np.where(lab == "a", 0.3, 1.5), lab=lab)


def serial(x=None, rows=500):
    noise = lfilter([0.3], [1, -0.7], np.random.default_rng(seeded(3)).normal(size=rows + 50))[50:]
    x = pd.date_range("2023-01-01", periods=rows, tz="Europe/Oslo") if x is None else x
    return pd.DataFrame({"x": x, "y": np.sin(np.arange(rows) / 80) + noise})


def slow_trend(rows):
    return np.sin(np.arange(rows) / 150)


def uneven_series(correlation=0.7, rows=1000):
    """Daily rows whose noise is five times as large at some times as at others."""
    steps = np.random.default_rng(seeded(3)).normal(size=rows + 50)
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], steps)[50:]
    sds = 0.3 * np.exp(0.8 * np.sin(np.arange(rows) / 120))
    return pd.DataFrame({"x": pd.date_range("2020-01-01", periods=rows), "y": slow_trend(rows) + sds * noise})


def uneven_panel():
    table = panel()
    lab = np.where(table.shop < "e", "old", "new")
    return table.assign(lab=lab, y=table.x / 20 + (table.y - table.x / 20) * np.where(lab == "old", 4, 1))


def panel():
    noise = lfilter([0.3], [1, -0.8], np.random.default_rng(seeded(3)).normal(size=(8, 90)))[:, 50:]
    x = np.tile(np.arange(40.0), 8)
    return pd.DataFrame({"x": x, "y": x / 20 + noise.ravel(), "shop": np.repeat(list("abcdefgh"), 40)})


def doses():
    x = np.repeat([0, *10.0 ** np.arange(-3, 3)], 8)
    return table_of(x, 100 * x / (x + 0.1), 3)


def far_x():
    x = np.r_[np.linspace(0, 10, 99), 9999]
    return table_of(x, np.sin(x) * (x < 11), 0.1)


def spikes(x):
    return np.sin(x / 100) + 2 * np.exp(-0.5 * (x - 603) ** 2) - 2 * np.exp(-0.5 * (x - 200) ** 2)


def fit(table, formula="y ~ s(x)", options=QUICK, **model):
    return quietly(pn.Additive(formula, **model).fit, table, **options)


def warp_of(result):
    return result.model.priors["s(x)"].warp


@pytest.mark.parametrize("family", [pn.Gaussian(sd=HalfNormal(sd=1)), pn.Gaussian(sd=LogNormal(median=0.4, sigma=0.7))])
def test_the_evidence_is_the_integral_over_the_hyperparameters(family):
    x = np.linspace(-1, 1, 60)
    table = table_of(x, 3 + x, 0.5)
    model = pn.Additive("y ~ x", family=family, priors={"x": 2.0}, bias_mean=1.0, bias_sd=3.0)
    found = Approximation(model.bind(model.read(None, None, table, Reading())), 0, lambda: True).log_evidence
    sds, prior = np.linspace(0.2, 1.2, 200), family.sd
    density = 2 * norm.pdf(sds) if isinstance(prior, HalfNormal) else norm.pdf(np.log(sds), np.log(0.4), 0.7) / sds
    of_f = 9 + 4 * np.outer(x, x)
    likelihood = [multivariate_normal.pdf(table.y, np.ones(60), of_f + sd**2 * np.eye(60)) for sd in sds]
    assert found == pytest.approx(np.log(trapezoid(likelihood * density, sds)), abs=0.15)


def test_the_evidence_of_a_formula_for_the_sd_is_the_integral_over_its_terms():
    table = table_of(np.zeros(80), 1.0, np.tile([0.4, 1.0], 40), lab=np.tile(["a", "b"], 40))
    family = pn.Gaussian(sd=pn.Formula("~ lab", priors={"lab": 1.0}, bias_mean=0.0, bias_sd=1.5))
    model = pn.Additive("y ~ 1", family=family, bias_mean=0.0, bias_sd=2.0)
    found = Approximation(model.bind(model.read(None, None, table, Reading())), 0, lambda: True).log_evidence
    logs, is_b = np.linspace(-1.8, 0.8, 40), (table.lab == "b").to_numpy()
    joint = [
        [
            multivariate_normal.pdf(table.y, np.zeros(80), 4 + np.diag(np.exp(2 * np.where(is_b, b, a))))
            * norm.pdf(a, 0, 1.5)
            * norm.pdf(b - a)
            for b in logs
        ]
        for a in logs
    ]
    assert found == pytest.approx(np.log(trapezoid(trapezoid(joint, logs), logs)), abs=0.3)


@pytest.mark.parametrize(
    ("make", "formula", "chosen"),
    [
        (growing_noise, "y ~ s(x)", "pn.Gaussian(varying=True)"),
        (two_labs, "y ~ x + lab", "pn.Gaussian(sd='~ lab"),
        (serial, "y ~ s(x)", "pn.Gaussian(correlation=pn.AR1(time='x'))"),
        (panel, "y ~ x + (1 | shop)", "pn.Gaussian(correlation=pn.AR1(time='x', by='shop'))"),
        (uneven_series, "y ~ s(x)", "pn.Gaussian(varying=True, correlation=pn.AR1(time='x'))"),
        (uneven_panel, "y ~ x + lab + (1 | shop)", "lab', correlation=pn.AR1(time='x', by='shop'))"),
        (doses, "y ~ s(x)", "a warp of x that spreads"),
    ],
)
def test_a_choice_is_made_shown_saved_and_repeated_by_the_fits_model(make, formula, chosen, tmp_path):
    result = fit(table := make(), formula)
    (line,) = (each for each in repr(result).splitlines() if chosen in each)
    assert " nats. To overrule it: " in line
    result.save(tmp_path / "fit.nc")
    loaded, again = pn.load(tmp_path / "fit.nc"), quietly(result.model.fit, table, **QUICK)
    assert line in repr(loaded)
    assert loaded.model == result.model == again.model
    assert "chose" not in repr(again)
    for other in (loaded, again):
        expected = result.predict(table, kind="observation")
        assert_same_table(other.predict(table, kind="observation"), expected, rtol=1e-5)


def test_a_surface_gets_a_serial_noise_only_where_its_model_could_be_fitted_again():
    """A time that is named among several columns of an x is no longer an input."""
    table = serial(np.arange(300.0), rows=300).assign(z=np.random.default_rng(seeded(1)).random(300))
    table["y"] += np.sin(5 * table.z)
    assert fit(table, "y ~ s(x, z)").model.family.correlation
    assert not quietly(pn.PoRBNet().fit, table[["x", "z"]], table.y, **QUICK).model.family.correlation


def test_a_noise_that_is_both_uneven_and_serial_is_not_taken_for_the_trend():
    table = uneven_series()
    result = fit(table)
    assert (result.predict(table)["mean"] - slow_trend(len(table))).std() < 0.15
    band = result.predict(table.assign(x=table.x + pd.Timedelta(hours=12)), kind="observation")
    widths = band["upper"] - band["lower"]
    assert widths[150:230].median() > 2.5 * widths[520:600].median()


def test_the_sd_of_a_serial_noise_follows_no_input_that_swings_within_its_memory():
    """The weekly pattern is stronger in summer, which the formula lacks. A weekly sd would bias f."""
    table, days = uneven_series(rows=1100), np.arange(1100)
    season = np.sin(2 * np.pi * days / 365.25)
    table["y"] += season + (1 + season) * (days % 7 == 0)
    family = pn.Gaussian(varying=True, correlation=pn.AR1(time="x"))
    result = fit(table, 'y ~ s(x) + s(x, period="year") + s(x, period="7D")', family=family)
    assert abs((table.y - result.predict(table)["mean"])[days % 7 == 0].mean()) < 0.15
    assert len(result.model.family.varying_lengthscale) == 2


def test_a_serial_noise_is_not_given_an_sd_for_each_weekday():
    table = serial(rows=700)
    table["weekday"] = table.x.dt.day_name()
    table["y"] += (table.weekday == "Monday") * np.random.default_rng(seeded(1)).normal(0, 0.5, 700)
    family = fit(table, "y ~ x + weekday").model.family
    assert family.correlation
    assert "weekday" not in str(family.sd)


def test_a_serial_noise_raises_the_floor_of_its_trend_unless_that_is_stated():
    def floor(**model):
        return fit(serial(rows=900), **model).model.priors["s(x)"].intensity.min_lengthscale

    noise, stated = pn.Gaussian(correlation=pn.AR1(time="x")), pn.CoxIntensity(min_lengthscale=pd.Timedelta(days=2))
    assert floor(family=pn.Gaussian()) < pd.Timedelta(days=3)
    assert pd.Timedelta(days=8) < floor() == floor(family=noise) < pd.Timedelta(days=23)
    assert floor(family=noise, priors={"s(x)": pn.Smooth(intensity=stated)}) == stated.min_lengthscale


def test_a_step_under_a_serial_noise_keeps_its_room():
    table = serial(np.arange(900.0), rows=900)
    table["y"] += 6 * (table.x > 450)
    result = fit(table, family=pn.Gaussian(correlation=pn.AR1(time="x")))
    before, after = result.predict(pd.DataFrame({"x": [435, 465]}))["mean"]
    assert after - before > 5


@pytest.mark.parametrize("curve", [np.sin, np.exp, lambda x: np.sin(12 * x)])
def test_data_without_noise_keep_the_plain_one(curve):
    x = np.linspace(0, 1, 300)
    family = fit(pd.DataFrame({"x": x, "y": curve(x)})).model.family
    assert not family.correlation
    assert not family.varying


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize(
    "options", [{"method": "laplace"}, {"chains": 1, "cores": 1, "warmup": 150, "draws": 50}], ids=["laplace", "mcmc"]
)
def test_a_stated_serial_noise_on_data_without_any_stays_bounded_and_says_so(varying, options):
    x = np.linspace(0, 1, 300)
    model = pn.Additive("y ~ s(x)", family=pn.Gaussian(varying=varying, correlation=pn.AR1(time="x")))
    found = quietly(model.fit, table := pd.DataFrame({"x": x, "y": 2 * x}), seed=seeded(1), progress=False, **options)
    assert np.abs(found.predict(table)["mean"] - table.y).max() < 0.02
    assert found.ensemble.draws.family["noise_timescale"].max() < 1.1e5 * x[1]
    assert any("free of noise" in each for each in found.diagnose().notes)


def test_an_uneven_noise_in_a_series_is_not_taken_for_a_serial_one():
    family = fit(uneven_series(correlation=0.0)).model.family
    assert family.varying
    assert not family.correlation


def test_the_report_and_the_notebook_show_the_choice_as_text(tmp_path):
    result = fit(growing_noise().rename(columns={"x": "<b>"}), "y ~ s(`<b>`)")
    result.report(tmp_path / "fit.html")
    for page in (result._repr_html_(), (tmp_path / "fit.html").read_text()):
        assert "The data chose a noise that varies" in page
        assert "<b>" not in page


def test_plain_data_nearly_always_get_the_plain_model():
    changed = 0
    for number, rng in enumerate(np.random.default_rng(seeded(4)).spawn(12)):
        x = np.linspace(0, 1, 120) if number % 2 else rng.random(120)
        result = fit(pd.DataFrame({"x": x, "y": rng.normal(np.sin(rng.uniform(2, 15) * x), 0.2)}))
        changed += "The noise stays constant" not in repr(result) or warp_of(result) is not False
    assert changed <= 1


def test_skewness_alone_is_no_reason_to_warp():
    x = np.random.default_rng(seeded(2)).lognormal(0, 1, 300)
    assert warp_of(fit(table_of(x, x, 0.1), family=pn.Gaussian())) is False


@pytest.mark.parametrize(("make", "at", "truth"), [(far_x, [1.57, 4.71], [1, -1]), (doses, [0.01, 1], [9.1, 90.9])])
def test_a_warp_finds_the_curve_among_crowded_rows(make, at, truth):
    table = make()
    for result in (fit(table), quietly(pn.PoRBNet().fit, "x", "y", data=table, **QUICK)):
        band = result.predict(pd.DataFrame({"x": at}))
        assert (np.abs(band["mean"] - truth) < 4.5 * band["sd"]).all()
        assert (band["sd"] < 0.05 * np.ptp(truth)).all()


def test_spikes_are_found_and_are_not_taken_for_noise():
    x = np.linspace(0, 1000, 2000)
    result = fit(table_of(x, spikes(x), 0.2))
    band = result.predict(at := np.array([200.0, 603.0, 400.0]))
    assert (np.abs(band["mean"] - spikes(at)) < 4.5 * band["sd"]).all()
    assert band["sd"].max() < 0.2
    assert result.model.family.correlation is None


def test_a_spike_in_a_series_is_not_left_to_its_serial_noise():
    table = serial(rows=1500)
    table["y"] += 5 * np.exp(-0.5 * ((np.arange(1500) - 900) / 2) ** 2)
    result = fit(table)
    assert result.model.family.correlation
    assert result.predict(table.iloc[[900]])["mean"].item() == pytest.approx(5 + np.sin(900 / 80), abs=1.8)


def test_many_bursts_in_a_series_are_left_to_its_noise():
    table = serial(rows=1500)
    table["y"] += np.convolve(np.arange(1500) % 150 == 70, 4 * 0.7 ** np.arange(9))[:1500]
    assert not warp_of(fit(table, family=pn.Gaussian(correlation=pn.AR1(time="x"))))


def with_holiday(size=1.5):
    table = pd.DataFrame({"x": (days := pd.date_range("2015-01-01", periods=1500))})
    holiday = size * (days.month == 7) * np.isin(days.day, [3, 4, 5])
    return table.assign(y=np.random.default_rng(seeded(0)).normal(np.sin(days.dayofyear / 58.1) + holiday, 0.3))


def test_a_holiday_lowers_the_floor_of_its_season_unless_the_prior_is_stated():
    def floor(size, **prior):
        result = fit(with_holiday(size), f"y ~ {SEASON}", family=pn.Gaussian(), priors={SEASON: pn.Smooth(**prior)})
        length = result.model.priors[SEASON].intensity.min_lengthscale / pd.Timedelta(days=1)
        assert ("lower min_lengthscale" in str(result)) == (length < 2)
        return length

    assert floor(1.5) < 2 < 3 < min(floor(0), floor(1.5, warp=False))
    assert floor(1.5, intensity=pn.CoxIntensity(min_lengthscale=pd.Timedelta(days=5))) == 5


@pytest.mark.slow
def test_the_sampler_finds_a_holiday():
    options = {"chains": 2, "cores": 1, "warmup": 500, "draws": 100, "seed": seeded(1), "progress": False}
    result = fit(with_holiday(), f"y ~ {SEASON}", options, family=pn.Gaussian())
    before, on = result.predict(pd.DataFrame({"x": pd.to_datetime(["2017-06-27", "2017-07-04"])}))["mean"]
    assert on - before > 0.9


def test_counts_get_a_warp_too():
    x = np.random.default_rng(seeded(2)).lognormal(0, 3, 200)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(seeded(3)).poisson(np.exp(2 + np.sin(np.log(x))))})
    assert warp_of(fit(table, family=pn.Poisson()))


def test_one_far_date_gets_a_warp_in_dates():
    table = far_x().assign(x=lambda t: pd.Timestamp("2020-01-01") - pd.to_timedelta(t.x, unit="D"))
    result = fit(table, family=pn.Gaussian())
    center, width = warp_of(result)
    assert table.x[98] <= center <= table.x[0]
    assert width < pd.Timedelta(days=20)
    assert quietly(result.model.fit, table, **QUICK).model == result.model


@pytest.mark.parametrize(
    "smooth",
    [
        pn.Smooth(warp=False),
        pn.Smooth(region=(-10, 120)),
        pn.Smooth(slope_sd=1.0),
        pn.Smooth(intensity=pn.CoxIntensity(min_lengthscale=1.0)),
        pn.Smooth(intensity=pn.ConstantIntensity()),
    ],
)
def test_anything_that_is_stated_in_units_of_x_means_no_warp(smooth):
    assert warp_of(fit(doses(), priors={"s(x)": smooth}, family=pn.Gaussian())) is False


def test_a_stated_family_is_obeyed_and_the_papers_sampler_keeps_the_papers_noise():
    stated = fit(growing_noise(), family=pn.Gaussian())
    papers = quietly(pn.PoRBNet().fit, "x", "y", data=growing_noise()[::4], sampler="paper", **SHORT)
    for result in (stated, papers):
        assert (result.model.family.varying, result.model.family.formulas) == (False, {})
        assert "noise" not in repr(result).partition("\n\n")[0]


def test_the_choice_does_not_depend_on_the_units():
    first, second = fit(doses()), fit(doses().assign(x=lambda t: 7 * t.x - 3, y=lambda t: t.y / 13))
    (center, width), (other_center, other_width) = warp_of(first), warp_of(second)
    assert_close([other_center, other_width], [7 * center - 3, 7 * width])


def test_both_methods_choose_alike_and_a_checkpoint_keeps_the_choice(tmp_path, monkeypatch):
    table, options = serial(), SHORT | {"checkpoint": tmp_path / "run.nc"}
    sampled = fit(table, options=options)
    assert sampled.model == fit(table).model
    assert sampled.model.family.correlation
    monkeypatch.setattr("porbnet_stan.models.approximating.choose", lambda *_: pytest.fail("It chose again"))
    resumed = fit(table, options=options)
    assert repr(resumed) == repr(sampled)
    assert quietly(pn.extend, resumed, draws=2, progress=False).model == sampled.model
    with pytest.raises(ValueError, match="differs in its model"):
        fit(table, options=options, family=pn.Gaussian())


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, lambda x: pd.DataFrame({"day": x})])
def test_a_serial_noise_needs_no_table_where_x_needed_none(wrap):
    x = np.arange(500.0)
    y, result = (y := serial(x).y), quietly(pn.PoRBNet().fit, wrap(x), y, **QUICK)
    assert result.model.family.correlation
    near, far = result.predict([499.5, 520.0], kind="observation")["sd"]
    assert near < 0.9 * far
    assert_same(quietly(result.model.fit, wrap(x), y, **QUICK).predict(x[:3]), result.predict(x[:3]))


def test_scikit_learn_predicts_under_a_serial_noise():
    table = serial(np.arange(500.0))
    held = table.index % 10 == 5
    regressor = PoRBNetRegressor(method="laplace", draws=100, random_state=seeded(1))
    errors = quietly(regressor.fit, table[["x"]][~held], table.y[~held]).predict(table[["x"]][held]) - table.y[held]
    assert errors.std() < 0.35  # the noise's own sd is 0.42, and 0.25 given its neighbours


@pytest.mark.parametrize(("make", "formula"), [(serial, "y ~ s(x)"), (panel, "y ~ x + (1 | shop)")])
def test_each_fold_chooses_from_its_own_rows(make, formula):
    table, model = make(), pn.Additive(formula)
    scores = pn.cross_validate(model, data=table, folds=2, split="blocked", **QUICK)
    held = scores["fold"] == 1
    alone = quietly(model.fit, table[~held], **QUICK)
    assert_close(scores["log_predictive_density"][held], alone.log_predictive_density(table[held], "y"), atol=0.05)


def test_a_fold_never_sees_a_choice_that_only_other_rows_support():
    x = np.random.default_rng(seeded(2)).permutation(np.linspace(0, 1, 300) ** 1.3)
    table = table_of(x, 0.0, np.where(x > np.median(x), 0.1 * np.exp(8 * (x - np.median(x))), 0.1))
    assert fit(table).model.family.varying
    scores = pn.cross_validate(pn.Additive("y ~ x"), data=table, folds=2, split="blocked", **QUICK)
    assert scores["sd"][scores["fold"] == 1].max() < 0.25


def test_the_command_chooses_unless_told_not_to(tmp_path, capsys):
    doses().to_csv(file := tmp_path / "doses.csv", index=False)
    command = ["fit", str(file), "--formula", "y ~ s(x)", "--method", "laplace", "--draws", "50"]
    quietly(main, command)
    chosen = capsys.readouterr().out
    quietly(main, [*command, "--no-warp", "--family", "gaussian"])
    assert "The data chose a warp" in chosen
    assert "To overrule" not in capsys.readouterr().out


def test_data_that_would_pass_the_limit_on_units_are_fitted_at_the_limit_with_a_note(monkeypatch):
    for module in ("models.smooths", "terms.fields", "numerics.dimensions"):
        monkeypatch.setattr(f"porbnet_stan.{module}.unit_limit", lambda *_: 60)
    x = np.linspace(0, 1, 600)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(seeded(0)).normal(np.sin(65 * x), 0.1)})
    assert "The limit of 60 units" in " ".join(fit(table, family=pn.Gaussian()).diagnose().notes)
    own = pn.Smooth(intensity=pn.CoxIntensity(min_lengthscale=0.002))
    with pytest.raises(ValueError, match="limit is 60"):
        fit(table, family=pn.Gaussian(), priors={"s(x)": own})
