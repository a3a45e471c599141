"""A row of totals is refused by its line, and rows that resemble one are data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.columns import Uses, columns_for_fit
from porbnet_stan.cli.sheets import read_sheet
from porbnet_stan.cli.totals import refuse_totals

SAVED_FIT = Path(__file__).parents[1] / "storage" / "files" / "version-1" / "student.nc"
EXACT = pd.DataFrame({"x": np.linspace(0, 6, 48), "y": np.random.default_rng(seeded(5)).normal(2, 1, 48)})
ROWS = EXACT.round(2).assign(sample=[f"s{i}" for i in range(48)])


@pytest.fixture
def check(tmp_path):
    """A function that stacks tables, reads them as the command does, and gives the error's message if any."""

    def run(*parts, drop_missing=False):
        pd.concat(parts).to_csv(tmp_path / "data.csv", index=False)
        sheet = read_sheet(tmp_path / "data.csv", ["x", "y"], None)
        data = columns_for_fit(sheet.cells, Spelling.of(sheet, None, None), Uses("y", pn.Gaussian(), ["x"], [], []))
        try:
            refuse_totals(sheet.cells, data, drop_missing=drop_missing)
        except ValueError as error:
            return str(error)
        return ""

    return run


def summary(label="Total", how="sum", of=ROWS):
    return pd.DataFrame([{"sample": label, **of[["x", "y"]].agg(how).round(2)}])


@pytest.mark.parametrize("of", [ROWS, EXACT], ids=["saved digits", "hidden digits"])
@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Grand total", "Total (48 samples)", "Average", "Summe", "合計"])
def test_a_labelled_total_is_refused_at_either_end(check, label, how, of):
    assert "line 50 " in check(ROWS, summary(label, how, of))
    assert "line 2 " in check(summary(label, how, of), ROWS)


@pytest.mark.parametrize("label", ["", "Yhteensä"])
def test_a_last_row_of_sums_needs_no_known_label(check, label):
    assert "line 50 " in check(ROWS, summary(label))


def test_subtotals_are_named_along_with_the_total_and_the_mean(check):
    parts = [part for rows in (ROWS[:10], ROWS[10:]) for part in (rows, summary("Subtotal", of=rows))]
    message = check(*parts, summary(), summary("Mean", "mean"))
    assert "line 12 " in message
    assert "line 51, line 52, line 53." in message


def test_a_total_is_found_beside_dates(check):
    days = pd.date_range("2024-01-01", periods=48)
    assert "line 50 " in check(ROWS.assign(x=days), summary().assign(x=days.max()))


def test_a_total_with_a_gap_is_refused_unless_it_is_going_to_be_dropped(check):
    assert "line 50 " in check(ROWS, summary().assign(x=np.nan))
    assert not check(ROWS, summary().assign(x=np.nan), drop_missing=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"x": range(30), "y": [0] * 10 + [1] + [0] * 18 + [1]},
        {"x": 2 ** np.arange(12), "y": 3 * 2 ** np.arange(12)},
        {"x": [10, 20, 30, 40, 50, 30], "y": [1.1, 2.0, 3.1, 3.9, 4.9, 3.0]},
        {"x": [1e300, 2e300, 1, 2], "y": [0, 0, 0, 1e-300]},
        {"x": [3, 1, 4, 9], "y": [2.5, 7.1, 3.3, 4.2], "firm": ["BP", "Shell", "Eni", "Total"]},
        {"x": [1, 2, 3, 5, 1, 2], "y": [1, 1, 2, 4, 4, 3], "firm": ["BP", "Eni", "Total"] * 2},
    ],
)
def test_ordinary_rows_are_not_refused(check, columns):
    assert not check(pd.DataFrame(columns))


def test_a_rating_of_average_is_data_and_hides_no_total(check):
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame(rng.integers(4, size=(300, 2)), columns=["x", "y"])
    table["rating"] = rng.choice(["Good", "Average", "Poor"], 300)
    assert not check(table)
    assert "line 2 " in check(summary(of=table), table)


@pytest.mark.parametrize("command", [["fit", "--x=x", "--y=y"], ["predict", str(SAVED_FIT)]])
def test_both_commands_name_the_line_of_a_total(tmp_path, no_stan, capsys, command):
    pd.concat([ROWS, summary()]).assign(z=1, kind="a", flag=1).to_csv(tmp_path / "data.csv", index=False)
    assert main([*command, str(tmp_path / "data.csv")]) == 1
    assert "line 50 holds totals" in capsys.readouterr().err
