"""The command fits a formula, and predicts from the file that it saves."""

import pandas as pd
import pytest
from additive import growth
from helpers import assert_close, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main

TABLE = growth(6).drop(columns="f").round(2).assign(diet=lambda t: t.child % 3 + 1)
TABLE["visit day"] = pd.Timestamp("2024-01-13") + pd.to_timedelta(TABLE.index * 5, "D")
FORMULA = "height ~ s(log(age), by=sex) + `visit day` + diet + (1 | child)"
SHORT = {"seed": seeded(1), "chains": 1, "warmup": 5, "draws": 8}


def test_a_messy_file_gives_the_librarys_fit_and_new_groups_are_predicted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    style = {"index": False, "sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}
    TABLE.rename(columns=str.upper).to_csv("data.csv", **style)
    flags = ["--categorical", "diet", "--save", "fit.nc", *(f"--{name}={value}" for name, value in SHORT.items())]
    assert main(["fit", "data.csv", "--formula", FORMULA, *flags]) == 0
    assert "group_sd[1 | child]" in capsys.readouterr().out
    table = TABLE.astype({"diet": "category"})
    fit = quietly(pn.Additive(FORMULA).fit, table, progress=False, **SHORT)
    assert_close(pn.load("fit.nc").summary()["mean"], fit.summary()["mean"])

    fit.save("numbered.nc")  # whose groups are numbers, where the command's are text
    new = TABLE[4:8].assign(child=[0, 1, 77, 77])
    new.to_csv("new.csv", **style)
    for file in ("fit.nc", "numbered.nc"):
        assert main(["predict", file, "new.csv", "--output", "out.csv"]) == 0
        assert_close(pd.read_csv("out.csv")["mean"], fit.predict(new)["mean"])


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--formula", "height ~ s(age)", "--x", "age"], 2, "--x does not go with --formula"),
        (["--y", "height"], 2, "--x, unless --formula"),
        (["--formula", "height ~ s(age, k=5)"], 1, "k="),
        (["--formula", "height ~ s(aeg)"], 1, "aeg"),
        (["--formula", "height ~ s(sex)"], 1, "sex"),
        (["--formula", "height ~ age", "--categorical", "diet"], 1, "not in the formula"),
    ],
)
def test_a_wrong_formula_is_one_line_and_a_status(flags, status, words, tmp_path, capsys, no_stan):
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    try:
        found = main(["fit", str(tmp_path / "data.csv"), *flags])
    except SystemExit as stop:
        found = stop.code
    (line,) = capsys.readouterr().err.splitlines()
    assert (found, words in line) == (status, True)
