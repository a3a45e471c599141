"""Rows of totals and means are refused by line, and data that resemble them by chance are not."""

import itertools

import numpy as np
import pandas as pd
import pytest

import porbnet_stan as pn
from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.columns import Uses, columns_for_fit
from porbnet_stan.cli.sheets import read_sheet
from porbnet_stan.cli.summaries import refuse_summaries

X = np.linspace(0, 6, 48)
EXACT = pd.DataFrame({"x": X, "y": np.sin(X) + np.random.default_rng(5).normal(0, 0.2, 48)})
WAVE = EXACT.round(2).assign(sample=[f"s{i}" for i in range(48)])[["sample", "x", "y"]]


@pytest.fixture
def check(tmp_path):
    """Return a function that reads a table or a text as the command does, and gives the error's message if any."""

    def run(content, drop_missing=False):
        path = tmp_path / "data.csv"
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False), encoding="utf-8")
        sheet = read_sheet(path, ["x", "y"], None)
        spelling = Spelling.of(sheet, None, None)
        data = columns_for_fit(sheet.cells, spelling, Uses("y", pn.Gaussian(), ["x"], [], []))
        try:
            refuse_summaries(sheet.cells, spelling, data, drop_missing=drop_missing)
        except ValueError as error:
            return str(error)
        return ""

    return run


def summary(how="sum", label="Total", of=WAVE, digits=2):
    hows = dict(zip("xy", [how, how] if isinstance(how, str) else how, strict=True))
    return pd.DataFrame([{"sample": label, **of.agg(hows).round(digits)}])


def stacked(*parts):
    return pd.concat(parts, ignore_index=True)


def test_the_message_gives_the_line_the_reason_and_the_remedy(check):
    assert check(stacked(WAVE, summary())) == (
        "The row on line 50 looks like a summary of lines 2 to 49, and not like data: 'x' is their sum, 'y' is their "
        "sum. Delete it. If a row really is data, move it to the middle of the lines that it seems to summarize."
    )


@pytest.mark.parametrize("how", ["sum", "mean", "median", "min", "max", "std", "var", "count", ("mean", "sum")])
@pytest.mark.parametrize("label", ["合計", ""])
def test_a_last_row_of_any_usual_summary_is_refused(check, how, label):
    assert "line 50 " in check(stacked(WAVE, summary(how, label)))


@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize(
    "build",
    [
        lambda how: stacked(WAVE, summary(how)).drop(columns="sample"),
        lambda how: stacked(WAVE, summary(how, of=EXACT)),
        lambda how: stacked(WAVE, summary(how, digits=12)),
        lambda how: stacked(WAVE.assign(**EXACT), summary(how, of=EXACT, digits=3)),
        lambda how: stacked(WAVE, summary(how)).to_csv(index=False, sep=";", decimal=","),
        lambda how: stacked(gappy := WAVE.assign(y=WAVE.y.mask(WAVE.index % 7 == 1)), summary(how, of=gappy)),
        lambda how: stacked(WAVE, summary(how)).assign(sample=[*range(48), "Summe"]),
        lambda how: stacked(WAVE, summary(how), pd.DataFrame({"sample": ["Source: the laboratory"]})),
    ],
    ids=["no label", "hidden digits", "more digits", "fewer digits", "decimal commas", "gaps", "numbered", "footnote"],
)
def test_a_summary_is_found_however_it_is_written(check, build, how):
    assert "line 50 " in check(build(how))


def test_a_summary_is_found_after_a_blank_line_and_at_the_top(check):
    assert "line 51 " in check(stacked(WAVE, summary()).to_csv(index=False).replace("Total", "\nTotal"))
    assert "line 2 looks like a summary of lines 3 to 50" in check(stacked(summary(), WAVE)[list(WAVE)])


def test_several_summaries_are_all_named(check):
    message = check(stacked(WAVE, *(summary(how, how) for how in ("sum", "mean", "std"))))
    assert "line 50 " in message
    assert "The same goes for line 51, line 52." in message


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_subtotals_are_named_along_with_the_grand_total(check, how):
    groups = [WAVE[:10], WAVE[10:30], WAVE[30:]]
    message = check(stacked(*(stacked(group, summary(how, "Sub", group)) for group in groups), summary(how)))
    assert "line 12 looks like a summary of lines 2 to 11" in message
    assert "The same goes for line 33, line 52, line 53." in message


def test_a_subtotal_is_found_alone_and_above_its_group(check):
    assert "line 32 " in check(stacked(WAVE[:30], summary(of=WAVE[10:30]), WAVE[30:]))
    assert "line 12 " in check(stacked(WAVE[:10], summary(of=WAVE[10:30]), WAVE[10:]))


def test_a_total_is_found_beside_dates(check):
    days = pd.Series(pd.date_range("2024-01-01", periods=48))
    assert "line 50 " in check(stacked(WAVE, summary()).assign(x=[*days, days.max()]))


def test_a_total_with_a_gap_is_refused_unless_it_is_going_to_be_dropped(check):
    table = stacked(positive := WAVE.assign(y=(WAVE.y + 5).round(2)), summary(of=positive).assign(x=np.nan))
    assert "line 50 " in check(table)
    assert not check(table, drop_missing=True)


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_moving_a_row_as_the_message_says_gets_it_through(check, how):
    assert not check(stacked(WAVE[:24], summary(how), WAVE[24:]))


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"x": [1, 2, 3, 6], "y": [1, 0, 1, 2]},
        {"x": range(30), "y": 5, "z": 0},
        {"x": range(30), "y": [0] * 10 + [1] + [0] * 18 + [1]},
        {"x": 2 ** np.arange(12), "y": 3 * 2 ** np.arange(12)},
        {"x": [1, 1, 2, 4, 8, 16, 32, 64], "y": [5, 5, 10, 20, 40, 80, 160, 320]},
        {"x": range(20), "y": np.cumsum([3, 1, 4, 1, 5, 9, 2, 6, 0, 0] * 2)},
        {"x": [10, 20, 30, 40, 50, 30], "y": [1.1, 2.0, 3.1, 3.9, 4.9, 3.0]},
        {"x": [150, 170, 150, 170, 160], "z": [2.5, 2.5, 7.5, 7.5, 5], "y": [61.2, 70.4, 55.1, 66.9, 63.4]},
        {"x": [*WAVE.x, 6], "y": [*WAVE.y, WAVE.y.iloc[-1]]},
        {"x": (c := np.array([19.5, 21, 23.2, 21])), "f": c * 1.8, "k": c + 273, "q": c**2, "y": [9.8, 10.7, 12, 10.6]},
        {"x": range(30), "y": np.log([7, 9, 4, 8, 7, 5, 9, 6, 8, 3] + [5, 9, 8, 6, 7, 4] * 3 + [3, 3])},
        {"x": [1e300, 2e300, 1, 2], "y": [0, 0, 0, 1e-300]},
        {"x": [1, 2, 3, 4], "y": [np.nan, np.nan, np.nan, 1]},
    ],
)
def test_ordinary_data_are_not_refused(check, columns):
    assert not check(pd.DataFrame(columns))


def test_small_tables_of_small_integers_are_not_refused(check):
    rng = np.random.default_rng(0)
    for n, high in itertools.product([3, 4, 5, 6, 8, 12], [2, 3, 5, 10]):
        assert not check(pd.DataFrame(rng.integers(high, size=(n, 3)), columns=["x", "y", "z"]))
