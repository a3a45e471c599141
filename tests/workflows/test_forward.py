"""Cross-validation that trains on the past and scores what follows."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_table
from seeds import seeded

import porbnet_stan as pn

LINE = pn.Additive("y ~ x")


@pytest.fixture
def table():
    """Three rows on each of 40 days, in no order, and with labels of their own."""
    rng = np.random.default_rng(seeded(0))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(120) // 3, unit="D")
    x = rng.random(120)
    return pd.DataFrame({"day": days, "x": x, "y": rng.normal(x, 0.1)}, index=np.arange(120) + 500)


def backtest(table, model=LINE, **options):
    options = {"split": "forward", "time": "day", "folds": 3, "method": "laplace", "draws": 50} | options
    return pn.cross_validate(model, data=table, seed=seeded(1), **options)


def test_each_fold_follows_the_last_and_the_first_run_is_not_scored(table):
    scores = backtest(table)
    days = table.day[scores.index].groupby(scores["fold"]).agg(["min", "max"])
    assert list(days["min"].dt.dayofyear) == [11, 21, 31]
    assert list(days["max"].dt.dayofyear) == [20, 30, 40]
    assert_same(scores["y"], table.y[scores.index])


def test_no_forecast_knows_of_a_later_row(table):
    later = table.day >= "2024-01-21"
    before, after = backtest(table), backtest(table.assign(y=table.y + 5 * later))
    unchanged = before["fold"] <= 1
    assert_same(after["mean"][unchanged], before["mean"][unchanged])
    assert (after["mean"] - before["mean"])[~unchanged].min() > 0.5


def test_dates_in_text_and_the_first_input_serve_as_the_time(table):
    assert_same_table(backtest(table.assign(day=table.day.dt.strftime("%Y-%m-%d"))), backtest(table))
    assert_same_table(backtest(table, time=None), backtest(table, time="x"))


def test_a_row_with_no_time_is_refused_or_dropped(table):
    table.loc[table.day.idxmax(), "day"], table.loc[table.day.idxmin(), "y"] = pd.NaT, np.nan
    with pytest.raises(ValueError, match=r"'day'.*missing"):
        backtest(table.dropna(subset="y"))
    assert_same_table(backtest(table, missing="drop"), backtest(table.dropna()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "random"}, 'time= orders the rows for split="forward"'),
        ({"time": "date"}, "no column 'date'"),
        ({"folds": 50}, "too many ties"),
        ({"groups": "day"}, "split cannot be 'forward'"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(table, **options)
