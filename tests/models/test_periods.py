"""Lengths of time in text, and cycles that follow a column's clock and calendar."""

from zoneinfo import ZoneInfo

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, flat, quietly
from matplotlib.dates import num2date
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.data.calendars import Calendar
from porbnet_stan.data.dates import Clock, days_in
from porbnet_stan.data.durations import read_duration

BERLIN = "Europe/Berlin"


def table(zone=BERLIN):
    return pd.DataFrame({"t": pd.date_range("2023-01-17 05:00", periods=60, freq="247h", tz=zone)})


def prior(period, zone=BERLIN):
    model = pn.Additive(f'y ~ s(t, period="{period}")', family=pn.Gaussian(varying=True))
    return model.sample_prior(table(zone), draws=10, seed=seeded(1))


@pytest.mark.parametrize(
    ("text", "days", "calendar"),
    [
        ("day", 1, "day"), ("2 Weeks", 14, "day"), ("month", 30.4375, "month"), ("quarter", 91.3125, "month"),
        ("year", 365.25, "year"), ("12 months", 365.25, "year"), ("0.5 years", 182.625, "month"),
        ("24h", 1, None), ("7D", 7, None), ("W", 7, None), (".5D", 0.5, None), ("1e-05D", 1e-5, None),
        ("12min", 1 / 120, None), ("864ms", 1e-5, None), ("1h 30min", 0.0625, None), ("1 days 12:00:00", 1.5, None),
        (" 06:00:00 ", 0.25, None),
    ],
)  # fmt: skip
def test_plain_lengths_are_read(text, days, calendar):
    assert read_duration(text, "It") == (pytest.approx(days), calendar)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *[(text, '"12 months" or "12 minutes"') for text in ("12m", "12M")],
        ("MS", '"month" or "millisecond"'),
        ("YS", '"year"'),
        ("1,5D", '"1.5D" or "15D"'),
        ("1 year 6 months", "stand alone"),
        *[(text, "above zero") for text in ("0D", "9" * 30 + "D", "1e999D")],
        *[(text, "a number and a unit") for text in ("1/2D", "1 5D", "1.2.3D", "-1D", "1D5", "W-MON", "B", "12:30")],
    ],
)
def test_other_lengths_are_refused_with_a_spelling(text, advice):
    model = pn.Additive(f'y ~ s(t, period="{text}")')  # as a saved fit may have it
    for call in (lambda: model.sample_prior(table()), lambda: days_in(text)):
        with pytest.raises(ValueError, match=advice):
            call()


@pytest.mark.parametrize("zone", [None, BERLIN, "dateutil/America/New_York"])
@pytest.mark.parametrize(
    ("period", "times"),
    [
        ("day", ["2023-01-05 08:00", "2023-03-26 08:00", "2023-07-01 08:00", "2031-10-26 08:00"]),
        ("week", ["2023-01-02 08:00", "2023-07-03 08:00"]),
        ("month", ["2023-02-01", "2023-03-01", "2024-03-01", "2023-08-01", "1969-11-01"]),
        ("quarter", ["2023-01-01", "2023-04-01", "2024-10-01"]),
        ("year", ["2023-03-01", "2024-03-01", "2101-03-01"]),
        ("year", ["2023-12-25 18:00", "2024-12-25 18:00"]),
    ],
)
def test_a_named_period_follows_the_clock_and_the_calendar(period, times, zone):
    draws = prior(period, zone)
    for method in (draws.sample_function, draws.sample_noise_sd):
        values = flat(method(times))
        assert_close(values, values[:, :1].repeat(len(times), axis=1), atol=1e-7)


def test_hours_count_elapsed_time():
    winter, summer, later = flat(
        prior("24h").sample_function(["2023-01-05 08:00", "2023-07-01 08:00", "2023-07-01 09:00"])
    ).T
    assert_close(winter, later, atol=1e-7)
    assert not np.allclose(winter, summer, atol=1e-3)


@pytest.mark.parametrize("period", ["day", "month", "year"])
def test_derivatives_are_in_elapsed_time(period):
    draws, times = prior(period), pd.DatetimeIndex(["2023-02-10 03:00", "2024-02-20", "2023-07-31 12:00"], tz=BERLIN)
    step = pd.Timedelta(days=days_in(period) * 1e-5).round("ms")
    for order in (0, 1):
        before, after = (flat(draws.sample_function(times + side * step, derivative=order)) for side in (-1, 1))
        found = flat(draws.sample_function(times, derivative=order + 1, time_unit=step))
        scale = (step / pd.Timedelta("1D")) ** order
        assert_close(found, (after - before) / 2 * scale, rtol=1e-3, atol=1e-4 * abs(found).max())


def test_a_lengthscale_is_in_elapsed_time():
    february, march = flat(prior("month").sample_lengthscale(["2023-02-01", "2023-03-01"]) / pd.Timedelta("1D")).T
    assert_close(february / 28, march / 31, rtol=1e-6)


@pytest.mark.parametrize("unit", ["day", "month", "year"])
def test_a_calendar_can_be_undone_and_keeps_a_gap(unit):
    calendar = Calendar(unit, Clock.of(pd.DatetimeIndex(table().t)))
    days, transform = np.r_[np.nan, np.arange(-400, 900, 0.5)], Calendar.named(calendar.name).transform
    np.testing.assert_allclose(transform.undo(transform.apply(days)), days, atol=1e-7)


def test_a_fit_keeps_its_calendar_in_a_file(tmp_path):
    rows = table().assign(y=lambda t: np.cos(t.t.dt.day / 5))
    model = pn.Additive('y ~ s(t, period="month")', family=pn.Gaussian(varying=True))
    fit = quietly(model.fit, rows, chains=1, cores=1, warmup=10, draws=10, seed=seeded(1), progress=False)
    fit.save(tmp_path / "fit.nc")
    loaded = pn.load(tmp_path / "fit.nc")
    assert_close(*(quietly(each.predict, rows, kind="observation") for each in (fit, loaded)))
    longer = (quietly(pn.extend, each, draws=2, cores=1, progress=False) for each in (fit, loaded))
    assert_close(*(quietly(each.sample_function, rows) for each in longer))


@pytest.mark.parametrize(("period", "step", "hour"), [("day", "71D", 8), ("month", "2MS", 0), ("year", "YS", 8)])
def test_a_plot_puts_rows_at_one_time_of_the_cycle_in_one_place(period, step, hour):
    same = pd.date_range(f"2023-02-01 {hour}:00", periods=9, freq=step)
    rows = pd.DataFrame({"t": same.append(same + pd.Timedelta("9h")).tz_localize(BERLIN), "y": np.sin(np.arange(18))})
    model = pn.Additive(f'y ~ s(t, period="{period}")')
    figure = quietly(model.fit, rows, chains=1, cores=1, warmup=3, draws=3, seed=seeded(1), progress=False).plot()
    plt.close(figure)
    places = figure.axes[0].collections[-1].get_offsets()[:9, 0]
    assert np.ptp(places) < 1e-6
    assert num2date(places[0] + 1e-6, ZoneInfo(BERLIN)).hour == hour


def test_a_missed_cycle_in_a_zone_is_advised_by_its_name():
    times = pd.date_range("2024-01-01", periods=240, freq="h", tz=BERLIN)
    rows = pd.DataFrame(
        {"t": times, "y": np.random.default_rng(seeded(0)).normal(np.cos(times.hour * np.pi / 12), 0.3)}
    )
    fit = quietly(
        pn.Additive("y ~ t").fit, rows, chains=1, cores=1, warmup=10, draws=20, seed=seeded(1), progress=False
    )
    assert 's(t, period="day")' in fit.diagnose().misfits[0]
