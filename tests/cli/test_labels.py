"""The command reads labels as Python does, tells them from amounts, and writes them back as they came."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main
from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.columns import Uses, columns_for_fit
from porbnet_stan.cli.sheets import read_sheet

ROWS = pd.DataFrame({"x": np.arange(12), "y": np.sin(np.arange(12)).round(2)})
SHORT = {"seed": seeded(1), "chains": 1, "cores": 1, "warmup": 5, "draws": 8}
FLAGS = [f"--{name}={value}" for name, value in SHORT.items()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(folder, cells, y="1", categorical=()):
    """The values that a covariate with these cells gets, with None for a gap."""
    pd.DataFrame({"y": ["2"] * (len(cells) - 1) + [y], "g": cells}).to_csv("data.csv", index=False)
    sheet = read_sheet(folder / "data.csv", ["y", "g"], None)
    data = columns_for_fit(
        sheet.cells, Spelling.of(sheet, None, None), Uses("y", pn.Gaussian(), [], ["g"], categorical)
    )
    return [None if pd.isna(each) else each for each in data["g"]]


@pytest.mark.parametrize(
    ("cells", "y", "values"),
    [
        (["ZA", "NA", "", "#N/A"], "1", ["ZA", "NA", None, None]),
        (["ZA", "NA"], "NA", ["ZA", "NA"]),
        (["Na", "Cl", "Nat", "Null", "NaN"], "1", ["Na", "Cl", "Nat", "Null", None]),
        (["north", "NA"], "NA", ["north", None]),
        (["yes", "no", "NA"], "1", ["yes", "no", None]),
        (["1", "2", "NA"], "1", [1, 2, None]),
        (["$5", "-$10", "$1,200.50", "NA"], "1", [5, -10, 1200.5, None]),
        (["5,50 €", "10 €"], "1", [5.5, 10]),
        (["1a", "1b", "2a"], "1", ["1a", "1b", "2a"]),
        (["4th", "5th"], "1", ["4th", "5th"]),
        (["$0-$9", "$10-$19"], "1", ["$0-$9", "$10-$19"]),
    ],
)
def test_labels_gaps_and_prices_are_told_apart(tmp_path, recwarn, cells, y, values):
    assert read(tmp_path, cells, y) == values
    assert not recwarn


def test_na_among_words_is_a_label_and_the_command_says_so(tmp_path):
    with pytest.warns(UserWarning, match="line 3, 'NA'.*read as a label"):
        assert read(tmp_path, ["Europe", "NA"]) == ["Europe", "NA"]


@pytest.mark.parametrize(
    "cells", [["10%", "5 %"], ["0", "10%", "5%"], ["5 kg", "7 kg"], ["$5k", "$1M"], ["USD 5", "EUR 6"], ["$5", "€6"]]
)
def test_amounts_are_categories_only_when_that_is_stated(tmp_path, cells):
    with pytest.raises(ValueError, match=r"line \d.*(with a unit|another currency)"):
        read(tmp_path, cells)
    assert read(tmp_path, cells, categorical=["g"]) == cells


@pytest.mark.parametrize(
    "labels",
    [[1.0, 2.0, 3.5], [True, False], ["NA", "EU"], ["a ", "b"], [2**60 + 1, 2**60 + 2],
     pd.date_range("2024-01-01", periods=3), pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")],
    ids=str,
)  # fmt: skip
def test_groups_match_between_the_command_and_python(capsys, labels):
    table = ROWS.assign(g=list(labels) * (12 // len(labels)))
    table.to_csv("data.csv", index=False)
    fit = quietly(pn.Additive("y ~ x + (1 | g)").fit, table, progress=False, **SHORT)
    fit.save("python.nc")
    assert main(["predict", "python.nc", "data.csv"]) == 0
    assert_close(pd.read_csv(io.StringIO(capsys.readouterr().out))["mean"], fit.predict(table)["mean"])
    assert main(["fit", "data.csv", "--formula=y ~ x + (1 | g)", "--save=command.nc", *FLAGS]) == 0
    assert_close(pn.load("command.nc").predict(table)["mean"], fit.predict(table)["mean"])


def test_columns_come_back_as_typed(tmp_path):
    cells = {"year": ["2006", "2007"], "price": ["$1.50", "-$2"], "flag": ["TRUE", "no"], "g": ["007", "NA"]}
    table = ROWS.assign(day=[f"{day}.01.2024" for day in range(10, 22)], **{k: v * 6 for k, v in cells.items()})
    table.astype(str).to_csv("data.csv", index=False)
    formula = "--formula=y ~ year + price + flag + day"
    assert main(["fit", "data.csv", formula, "--save=fit.nc", "--predictions=fitted.csv", *FLAGS]) == 0
    assert main(["predict", "fit.nc", "data.csv", "--output=new.csv"]) == 0
    for name in ("fitted.csv", "new.csv"):
        lines = [line.rsplit(",", 4)[0] for line in (tmp_path / name).read_text().splitlines()]
        assert lines == (tmp_path / "data.csv").read_text().splitlines()

    (tmp_path / "commas.csv").write_text("year;price;flag;day\n2006;1,50;no;12.01.2024\n")
    assert main(["predict", "fit.nc", "commas.csv", "--output=new.csv"]) == 0
    assert "\n2006,1.50,no,12.01.2024," in (tmp_path / "new.csv").read_text()


def test_numbers_for_by_are_codes_or_measurements_as_in_python(capsys):
    ROWS.assign(arm=[1, 2] * 6, dose=[5, 10, 40] * 4).to_csv("data.csv", index=False)
    assert main(["fit", "data.csv", "--formula=y ~ s(x, by=arm)", *FLAGS]) == 0
    assert "arm=2]" in capsys.readouterr().out
    assert main(["fit", "data.csv", "--formula=y ~ s(x, by=dose)", *FLAGS]) == 1
    assert "--categorical" in capsys.readouterr().err
    assert main(["fit", "data.csv", "--formula=y ~ s(x, by=dose)", "--categorical=dose", *FLAGS]) == 0
