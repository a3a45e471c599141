import pytest

from porbnet_stan.cli import main


@pytest.mark.parametrize(("sampler", "engine"), [("collapsed", "auto"), ("paper", "cmdstanpy")])
def test_the_demo_prints_a_summary_and_writes_the_plot(tmp_path, monkeypatch, capsys, sampler, engine):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--sampler", sampler, "--engine", engine, "--warmup", "2", "--draws", "8"]) == 0
    out = capsys.readouterr().out
    assert all(words in out for words in ("Silverman", "133 rows", "noise_sd", "r_hat", "NOT converged", sampler))
    assert (tmp_path / "motorcycle.png").read_bytes().startswith(b"\x89PNG")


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
