import io
import sys

import examples
import pandas as pd
import pytest
from helpers import assert_same_table, quick_fit
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main

TABLE = examples.TABLE.drop(columns="kind").assign(when=examples.TABLE["when"].dt.tz_localize(None), side=[1, 2] * 6)
SHORT = f"--seed {seeded(1)} --chains 2 --cores 1 --warmup 20 --draws 20"


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "engine"), [("collapsed", "auto"), ("paper", "cmdstanpy")])
def test_the_demo_prints_a_summary_and_writes_the_plot_and_the_report(tmp_path, monkeypatch, capsys, sampler, engine):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--sampler", sampler, "--engine", engine, "--warmup", "2", "--draws", "8"]) == 0
    out = capsys.readouterr().out
    assert all(words in out for words in ("Silverman", "133 rows", "noise_sd", "r_hat", "NOT converged", sampler))
    assert (tmp_path / "motorcycle.png").read_bytes().startswith(b"\x89PNG")
    assert out.endswith("The report is motorcycle.html.\n")
    assert "accel on times" in (tmp_path / "motorcycle.html").read_text(encoding="utf-8")


def test_setup_reports_what_it_found(capsys):
    assert main(["setup"]) == 0
    out = capsys.readouterr().out
    assert "CmdStan   2." in out
    assert "resident engine" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["setup"], "CMDSTAN"), (["demo", "--draws", "0"], "draws"), (["demo", "--plot", "no/such.png"], "no folder"),
     (["demo", "--plot", "plot.txt"], "image type")],
)  # fmt: skip
def test_a_failure_is_one_line_and_a_status(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the same table as a clean file, and as a German spreadsheet would save it."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("clean.csv", index=False)
    text = TABLE.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    (tmp_path / "messy.csv").write_text(f"Messungen für März\n\n{text}\n;;;\n", encoding="cp1252")
    return tmp_path


@pytest.mark.slow
def test_a_messy_file_gives_the_librarys_fit_and_predictions(folder, capsys):
    options = "--x when --y count --family binomial --trials n --linear x --categorical side"
    outputs = "--save fit.nc --report fit.html --predictions rows.csv --level 0.8 --kind observation"
    assert main(f"fit messy.csv {options} {outputs} {SHORT}".split()) == 0
    assert "coefficient[side=2]" in capsys.readouterr().out
    data = TABLE.astype({"side": str})
    fit = quick_fit(pn.PoRBNet(family=pn.Binomial(trials="n"), linear=["x", "side"]), "when", "count", data=data)
    expected = fit.predict(data, level=0.8, kind="observation")
    assert_same_table(pd.read_csv("rows.csv")[expected.columns], expected)
    assert "Predictive checks" in (folder / "fit.html").read_text(encoding="utf-8")
    for name in ("clean.csv", "messy.csv"):
        assert main(["predict", "fit.nc", name]) == 0
        printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert_same_table(printed[expected.columns], fit.predict(data))
        style = "%Y-%m-%d" if name == "clean.csv" else "%d.%m.%Y"
        assert printed["when"].tolist() == TABLE["when"].dt.strftime(style).tolist()


def test_a_row_with_a_gap_keeps_its_place_and_no_column_is_overwritten(folder, capsys):
    assert main(f"fit clean.csv --x x --y y --region -2 5 --save fit.nc {SHORT}".split()) == 0
    (folder / "new.csv").write_text("id,x,sd\n=A1,-0.5,7\n007,,8\n")
    assert main(["predict", "fit.nc", "new.csv"]) == 1
    assert "'x' has 1 missing value, the first on line 3" in capsys.readouterr().err
    assert main(["predict", "fit.nc", "new.csv", "--missing", "drop", "--output", "out.csv"]) == 0
    header, first, second = (folder / "out.csv").read_text().splitlines()
    assert header == "id,x,sd,predicted_mean,predicted_sd,predicted_lower,predicted_upper"
    assert (first.split(",")[:3], second) == (["'=A1", "-0.5", "7"], "007,,8,,,,")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit none.csv --x x --y y", "none.csv: No such file"),
        ("fit clean.csv --x x --y height", "no column 'height'"),
        ("fit clean.csv --x x --y y --family binomial", "negative"),
        ("fit clean.csv --x x --y y --trials n", "--trials is not an option of --family gaussian"),
        ("fit clean.csv --x x --y y --predictions clean.csv", "would overwrite"),
        ("fit clean.csv --x x --y y --save a --report a", "would overwrite"),
        ("fit clean.csv --x x --y y --report no/fit.html", "no folder"),
        ("fit clean.csv --x x --y y --level 90", "level"),
        ("fit clean.csv --x when --y y --region 0 1", "region must hold dates"),
        ("fit clean.csv --x x", "required: --y"),
        ("predict clean.csv clean.csv", "not a saved fit"),
    ],
)
def test_a_bad_command_is_one_line_before_any_sampling(folder, no_stan, capsys, arguments, cause):
    with pytest.raises(SystemExit) as stopped:
        sys.exit(main(arguments.split()))
    (line,) = capsys.readouterr().err.splitlines()
    assert (stopped.value.code > 0, cause in line) == (True, True)
