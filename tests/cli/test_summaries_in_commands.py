"""Both commands stop at a row of totals before they compute anything."""

from pathlib import Path

import numpy as np
import pandas as pd

from porbnet_stan.cli import main

SAVED_FIT = Path(__file__).parents[1] / "storage" / "files" / "version-1" / "gp.nc"


def write_with_total(path):
    """Write a file whose last row has the last date and the sums of the numbers."""
    table = pd.DataFrame(np.random.default_rng(0).random((48, 2)).round(2), columns=["x", "y"])
    table.loc["Summe"] = table.sum().round(2)
    table["when"] = [*pd.date_range("2024-01-01", "2024-02-17"), pd.Timestamp("2024-02-17")]
    table.to_csv(path, index_label="sample")
    return str(path)


def test_fit_names_the_line_of_a_total(tmp_path, no_stan, capsys):
    assert main(["fit", write_with_total(tmp_path / "data.csv"), "--x", "x", "--y", "y"]) == 1
    assert "line 50 looks like a summary" in capsys.readouterr().err


def test_predict_names_the_line_of_a_total(tmp_path, capsys):
    assert main(["predict", str(SAVED_FIT), write_with_total(tmp_path / "data.csv")]) == 1
    assert "line 50 looks like a summary" in capsys.readouterr().err
