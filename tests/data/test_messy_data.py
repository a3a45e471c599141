"""Data as it comes: dates, gaps, other containers and large offsets."""

import datetime

import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import TABLE
from helpers import assert_close, assert_same, assert_same_table, flat, present, quick_fit, quietly
from hypothesis import given, settings
from hypothesis import strategies as st
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models.reading import Reading, read_arrays
from porbnet_stan.priors import Gamma, LogNormal, Normal

Y, DAYS = TABLE["y"].to_numpy(), np.arange(12.0) * 3
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, unit="D")
DAY = pd.Timedelta(days=1)
SHORT = {"warmup": 5, "draws": 5}


@pytest.fixture(scope="module")
def numbers():
    return quick_fit(pn.PoRBNet(), DAYS, Y)


@pytest.fixture(scope="module")
def dated():
    return quick_fit(pn.PoRBNet(), DATES.tz_localize("Asia/Tokyo"), Y)


@given(
    st.lists(st.integers(-(2**32), 2**32), min_size=3, max_size=8, unique=True),
    st.sampled_from(["s", "ms", "us", "ns"]),
    st.sampled_from([None, "UTC", "America/New_York", datetime.timezone(datetime.timedelta(hours=5, minutes=30))]),
)
def test_dates_of_any_resolution_and_zone_are_the_same_days(seconds, unit, zone):
    dates = pd.to_datetime(seconds, unit="s").as_unit(unit)
    dates = dates.tz_localize("UTC").tz_convert(zone) if zone else dates
    expected = (np.array(seconds) - min(seconds)) / 86400
    for form in (dates, pd.Series(dates), list(dates), dates.to_pydatetime(), dates.array):
        x = read_arrays(form, seconds, None, pn.Gaussian(), Reading()).inputs
        assert_same(x.values, expected)
        assert np.abs(present(x.clock.times(x.values) - dates)).max() < pd.Timedelta(microseconds=3)


@pytest.mark.parametrize(
    "x",
    [DATES, DATES.to_numpy().astype("datetime64[D]"), list(DATES.date), DATES.to_period("D"), DATES - DATES[0],
     pl.Series(list(DATES.date)), pl.Series(DATES.to_numpy()).dt.replace_time_zone("Europe/Oslo")],
)  # fmt: skip
def test_every_form_of_time_gives_the_fit_of_its_days(x, numbers):
    fit = quick_fit(pn.PoRBNet(), x, Y)
    assert_same(fit.predict(x), numbers.predict(DAYS))
    assert fit.model.sample_prior(x, Y, draws=1).model == fit.model


def test_answers_come_in_time(dated, numbers):
    assert_close(dated.sample_lengthscale(DATES).values / np.timedelta64(1, "D"), numbers.sample_lengthscale(DAYS))
    slope = numbers.sample_function(DAYS, derivative=2).values
    for unit, days in {None: 1, "hour": 1 / 24, "years": 365.25, "W": 7, "30min": 1 / 48, 2 * DAY: 2}.items():
        assert_close(dated.sample_function(DATES, derivative=2, time_unit=unit), slope * days**2)
    assert_close(
        dated.sample_integral(between=("2024-01-03", DATES[4]), time_unit="h"),
        24 * numbers.sample_integral(between=(2, 12)),
    )
    in_utc = dated.sample_maximum()["location"].values - np.datetime64("2023-12-31T15:00")
    assert_close(in_utc / np.timedelta64(1, "D"), numbers.sample_maximum()["location"], atol=1e-9)
    assert dated.summary().loc["gp_lengthscale", "unit"] == "days"
    assert dated.model.intensity.min_lengthscale / DAY == pytest.approx(numbers.model.intensity.min_lengthscale)
    assert dated.model.region[0] < DATES.tz_localize("Asia/Tokyo")[0]
    assert "at x = 2024-01-01" in " ".join(dated.diagnose().table.index)


def test_plots_have_dates_and_a_unit_of_time(dated):
    _, beneath = dated.plot().axes
    assert (beneath.get_ylabel(), beneath.get_xlabel()) == ("lengthscale (days)", "x (Asia/Tokyo)")
    assert mdates.num2date(np.mean(beneath.get_xlim())).date() == datetime.date(2024, 1, 17)


def test_options_in_time_equal_those_in_days():
    def model(day, start):
        cox = pn.CoxIntensity(min_lengthscale=3 * day, gp_lengthscale=Normal(mean=20 * day, sd=2 * day))
        family = pn.Gaussian(varying=True, varying_lengthscale=9 * day)
        return pn.PoRBNet(intensity=cox, family=family, region=(start - 9 * day, start + 50 * day))

    timed, plain = quick_fit(model(DAY, DATES[0]), DATES, Y), quick_fit(model(1, 0), DAYS, Y)
    assert_same(timed.predict(DATES), plain.predict(DAYS))
    assert timed.model.intensity.gp_lengthscale == Normal(mean=20 * DAY, sd=2 * DAY)
    timed, plain = (
        quietly(
            pn.FixedRBFNet(lengthscale=8 * day, centers=x[[2, 8]], center_sd=day).fit, x, Y, seed=seeded(1)
        ).predict(x)
        for x, day in ((DATES, DAY), (DAYS, 1))
    )
    assert_same(timed, plain)


def test_time_can_be_one_of_several_inputs():
    table, model = TABLE.assign(when=DATES, days=DAYS), pn.PoRBNet()
    timed, plain = (quick_fit(model, ["z", name], "y", data=table, **SHORT) for name in ("when", "days"))
    assert_same(timed.predict(table), plain.predict(table))
    assert timed.model.sample_prior(["z", "when"], "y", data=table, draws=1).model == timed.model
    assert timed.sample_minimum()["location_when"].dtype.kind == "M"
    assert mdates.num2date(timed.plot().axes[0].get_ylim()[0]).year in (2023, 2024)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict([3.0]), "must hold dates"),
        (lambda fit: fit.predict(["01/02/2024"]), "not a date of the form"),
        (lambda fit: fit.predict([DATES[0], pd.NaT]), "1 missing"),
        (lambda fit: fit.predict(DATES, derivative=1, time_unit="fortnight"), "time_unit must be"),
        (lambda fit: fit.sample_integral(between=(1, 2)), "between must hold dates"),
        (lambda _: pn.PoRBNet().sample_prior(DATES).predict(DATES.tz_localize("UTC")), "has a time zone"),
        (lambda _: pn.PoRBNet().sample_prior(DAYS).predict(DATES), "real numbers"),
        (lambda _: pn.PoRBNet().sample_prior([DATES[0], DATES[1].tz_localize("UTC")]), "mixes dates"),
        (lambda _: pn.PoRBNet(region=(0, 40)).sample_prior(DATES), "region must hold dates"),
        (lambda _: pn.PoRBNet(region=("2023-01-01", "2025-01-01")).sample_prior(DAYS), "holds numbers"),
        (lambda _: pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=2)).sample_prior(DATES), "needs a Timedelta"),
        (lambda _: pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=DAY)).sample_prior(DAYS), "holds numbers"),
        (
            lambda _: pn.PoRBNet(intensity=pn.CoxIntensity(gp_lengthscale=Gamma(shape=1, rate=1))).sample_prior(DATES),
            "Gamma cannot",
        ),
        (lambda _: pn.PoRBNet(amplitude=LogNormal(median=DAY, sigma=1)), "amplitude is no length in time"),
        (lambda _: pn.CoxIntensity(min_lengthscale=-DAY), "min_lengthscale must be positive"),
    ],
)  # fmt: skip
def test_times_and_numbers_are_never_confused(dated, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(dated)


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 11), st.sampled_from(["when", "y", "n", "kind"])), min_size=1, max_size=3))
def test_dropping_gaps_is_fitting_the_complete_rows(gaps):
    table = TABLE.astype({"n": "Int64", "y": "Float64"}).assign(unused=np.nan).set_axis(list("abcdefghijkl"))
    for row, name in gaps:
        table.loc[table.index[row], name] = None
    model = pn.PoRBNet(linear=["kind"], family=pn.Gaussian(known_sd="n"))
    name, count = next((name, count) for name in ("when", "y", "kind", "n") if (count := table[name].isna().sum()))
    named = "^y" if name == "y" else rf"'{name}'\)"  # A column that has the name of its role is named once.
    with pytest.raises(ValueError, match=rf"{named} has {count} missing.*missing=\"drop\""):
        model.fit("when", "y", data=table)
    complete = table.drop(columns="unused").dropna()
    dropped, plain = (quick_fit(model, "when", "y", data=each, missing="drop", **SHORT) for each in (table, complete))
    assert_same_table(dropped.predict(complete), plain.predict(complete))
    assert f"({12 - len(complete)} more had missing values)" in repr(dropped)


def test_a_polars_table_is_read_as_a_pandas_one():
    columns = {"x": [*range(11), None], "y": Y, "kind": list("bac") * 4, "flag": [True, False] * 6}
    polar = pl.DataFrame(columns, schema_overrides={"kind": pl.Enum(["b", "c", "a"])}).with_columns(
        extra=pl.lit([1, 2])
    )
    plain = pd.DataFrame(columns).astype({"kind": pd.CategoricalDtype(["b", "c", "a"])})
    model = pn.PoRBNet(linear=["kind", "flag"])
    # Shorter chains would have NaN for every diagnostic in the summary.
    first, second = (quick_fit(model, "x", "y", data=each, missing="drop", warmup=5) for each in (polar, plain))
    assert_same_table(first.summary(), second.summary())
    assert_same_table(first.predict(polar[:5]), second.predict(plain[:5]))
    pd.testing.assert_series_equal(
        present(first.log_predictive_density(polar[:5], "y")), second.log_predictive_density(plain[:5], "y")
    )
    with pytest.raises(TypeError, match="collect"):
        model.fit("x", "y", data=polar.lazy())


@settings(max_examples=8)
@given(st.permutations(range(12)), st.sampled_from([0, 10**9, -(10**12)]))
def test_neither_the_order_of_the_rows_nor_an_offset_changes_the_fit(order, offset):
    # Whole numbers keep every sum exact, so that draws can be compared one by one.
    x, y = DAYS.astype(int), np.array([3, -1, 4, 1, -5, 9, 2, -6, 5, -3, -5, -4])
    model = pn.PoRBNet(intensity=pn.ConstantIntensity())
    plain = quick_fit(pn.PoRBNet(**vars(model) | {"region": (-11, 44)}), x, y, **SHORT)
    moved = pn.PoRBNet(**vars(model) | {"region": (offset - 11, offset + 44)})
    other = quick_fit(moved, x[order] + offset, y[order] + offset, **SHORT)
    assert_close(flat(other.sample_function(x + offset)) - offset, flat(plain.sample_function(x)), atol=1e-3)
    assert other.diagnose().table.index.str.extract(r"^f.* x = (.*)")[0].nunique() == 21


@given(
    st.lists(st.floats(0, 33), min_size=1, max_size=6),
    st.sampled_from([{}, {"kind": "observation"}, {"derivative": 1}]),
)
def test_predictions_keep_the_callers_order_and_index_and_each_row_stands_alone(numbers, values, options):
    x = pd.Series(values, index=[f"row {number % 3}" for number in range(len(values))])
    batch = numbers.predict(x, **options)
    alone = pd.concat([numbers.predict(x.iloc[[number]], **options) for number in range(len(x))])
    assert_same_table(batch, alone, rtol=1e-9)
    assert batch.index.equals(x.index)


def test_too_many_rows_are_refused_before_any_work(monkeypatch, no_stan):
    monkeypatch.setattr("porbnet_stan.models.reading.MOST_ROWS", 11)
    with pytest.raises(ValueError, match="12 rows, and the limit is 11"):
        pn.PoRBNet().fit(DAYS, Y)


def test_dates_from_before_nanoseconds_reach_keep_their_year():
    years = np.array(["1500", "1550", "1600"], dtype="datetime64[D]")
    draws = pn.PoRBNet().sample_prior(years, draws=1)
    assert draws.sample_function(years[:1])["x"].values[0] == years[0]


def test_a_matrix_has_no_index_to_disagree_with_that_of_y():
    table = TABLE.set_axis(list("abcdefghijkl"))
    fit = quick_fit(pn.PoRBNet(), ["x", "z"], "y", data=table, **SHORT)
    assert_same(
        fit.log_predictive_density(table[["x", "z"]].to_numpy(), table["y"]), fit.log_predictive_density(table, "y")
    )
