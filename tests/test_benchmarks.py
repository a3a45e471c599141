"""The command that rebuilds the paper's Table 1."""

import runpy
import sys
from functools import partial, partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from seeds import seeded
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from porbnet_stan import baselines
from porbnet_stan.baselines.whitened import NutsModel
from porbnet_stan.models.base import PoissonModel

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def table1(tmp_path, monkeypatch, capsys):
    """Runs the command on one file, and returns its lines of results by model."""

    def run(table, *flags):
        table.to_csv(tmp_path / "sin.csv", index=False)
        monkeypatch.syspath_prepend(BENCHMARKS)
        monkeypatch.setattr(sys, "argv", ["table1.py", str(tmp_path), "--files", "sin", "--noise", "fixed", *flags])
        runpy.run_path(str(BENCHMARKS / "table1.py"), run_name="__main__")
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        return {line[2]: {"score": float(line[3]), "rmse": float(line[5])} for line in lines if line[:1] == ["fixed"]}

    return run


@pytest.fixture
def table():
    rng = np.random.default_rng(seeded(0))
    x = rng.uniform(-5, 5, 60)
    return pd.DataFrame({"x": x, "y": rng.normal(30 + 8 * np.sin(x), 1), "split": ["train", "train", "test"] * 20})


def test_the_gps_score_is_on_the_papers_scale(table1, table):
    train = (table.split == "train").to_numpy()
    x, y = table[["x"]].to_numpy(), table.y - table.y[train].mean()
    y /= y[train].abs().max()
    gp = GaussianProcessRegressor(ConstantKernel() * RBF(), alpha=0.02).fit(x[train], y[train])
    mean, sd = gp.predict(x[~train], return_std=True)
    errors, variance = y[~train] - mean, sd**2 + 0.02
    score = -np.mean(errors**2 / variance + np.log(2 * np.pi * variance)) / 2
    expected = {"score": score, "rmse": np.mean(errors**2) ** 0.5}
    assert table1(table, "--models", "gp")["gp"] == pytest.approx(expected, abs=0.002)


@pytest.mark.slow
def test_models_with_matched_priors_predict_a_plain_wave_as_the_gp_does(table1, table, monkeypatch):
    monkeypatch.setattr(baselines, "match_prior", partial(baselines.match_prior, draws=300))
    for kind in (PoissonModel, NutsModel):
        monkeypatch.setattr(kind, "fit", partialmethod(kind.fit, chains=1, cores=1))
    results = table1(table, "--models", "gp", "constant", "porbnet", "lgp", "bnn25", "--matched", "--draws", "200")
    assert [each["score"] for each in results.values()] == pytest.approx([results["gp"]["score"]] * 5, abs=0.15)


@pytest.mark.parametrize("change", [{"split": "train"}, {"y": "high"}, {"x": np.nan}], ids=str)
def test_a_file_that_cannot_be_scored_is_named(table1, table, change, capsys):
    with pytest.raises(SystemExit):
        table1(table.assign(**change), "--models", "gp")
    assert "sin.csv" in capsys.readouterr().err
