"""A fit of the wrong model says so, wherever it is shown, and a fit of the right one does not."""

import pickle
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import quick_fit, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.cli import main

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "misfits.py"))
SHORT = {"chains": 1, "cores": 1, "warmup": 60, "draws": 40, "seed": seeded(1), "progress": False}
NAME = "<b>pen $no$"


def pens(count=160):
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.random(count), NAME: [f"secret-{i % 16}" for i in range(count)]})
    return table.assign(y=rng.normal(np.sin(5 * table.x) + np.resize(rng.normal(0, 0.4, 16), count), 0.3))


TABLE = pens()


def misfits(model, table, **options):
    columns = () if isinstance(model, pn.Additive) else ("x", "y")
    return quietly(model.fit, *columns, data=table, **SHORT | options).diagnose().misfits


@pytest.fixture(scope="module")
def fit():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = pn.PoRBNet().fit("x", "y", data=TABLE, **SHORT)
    (warning,) = [each for each in caught if "cluster" in str(each.message)]
    assert (warning.category, warning.filename) == (pn.MisfitWarning, __file__)
    return fit


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDY["WRONG"])
def test_a_wrong_model_is_told_its_cure_first(name):
    make, cure = STUDY["WRONG"][name]
    found = STUDY["diagnose"](make, seeded(1), chains=1, warmup=80, draws=40)
    assert cure in (found.misfits or found.notes)[0 if found.misfits else -1]


@pytest.mark.slow
def test_sound_models_pass():
    found = [
        STUDY["diagnose"](make, seeded(1), chains=1, warmup=80, draws=40).misfits for make in STUDY["SOUND"].values()
    ]
    assert sum(map(bool, found)) <= 1, found


def test_the_advice_can_be_typed_and_cures_the_misfit(fit):
    (misfit,) = fit.diagnose().misfits
    formula = f"y ~ s(x) + (1 | `{NAME}`)"
    assert f"pn.Additive({formula!r})" in misfit
    assert misfits(pn.Additive(formula), TABLE) == ()


@pytest.mark.slow
def test_the_warp_that_a_spike_is_given_finds_it():
    x = np.linspace(-1000, 0, 2000)
    table = pd.DataFrame({"x": x, "y": np.random.default_rng(seeded(2)).normal(np.exp(-0.5 * (x + 397) ** 2), 0.2)})
    (misfit,) = misfits(pn.PoRBNet(family=pn.Gaussian(), warp=False), table)
    warp = eval(re.search(r"warp=(\(.*?\))", misfit)[1])
    cured = quietly(pn.PoRBNet(warp=warp).fit, "x", "y", data=table, **SHORT)
    assert cured.diagnose().misfits == ()
    assert abs(cured.predict([-397])["mean"].item() - 1) < 0.4


def test_a_misfit_is_printed_and_heads_the_report_as_text_beside_its_picture(fit, tmp_path):
    assert f"- Misfit: {fit.diagnose().misfits[0]}" in repr(fit)
    fit.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    top = page[page.index("<body>") : page.index("<h2>")]
    assert top.index("&lt;b&gt;pen $no$") < top.index("<img")
    assert "&lt;b&gt;pen" in fit._repr_html_()
    assert "<b>" not in page + fit._repr_html_()


def test_a_misfit_survives_saving_and_extending_but_the_column_is_not_kept(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = pn.load(tmp_path / "fit.nc")
    assert loaded.diagnose().misfits == fit.diagnose().misfits
    assert quietly(pn.extend, loaded, draws=5, progress=False).diagnose().misfits == fit.diagnose().misfits
    assert b"secret" not in (tmp_path / "fit.nc").read_bytes() + pickle.dumps(fit)


def test_compare_and_fit_groups_show_misfits(fit):
    cured = quietly(pn.Additive(f"y ~ s(x) + (1 | `{NAME}`)").fit, TABLE, **SHORT)
    assert pn.compare({"plain": fit, "cured": cured})["warning"].str.contains("misfit").to_dict() == {
        "plain": True,
        "cured": False,
    }
    with pytest.warns(pn.ConvergenceWarning), pytest.warns(pn.MisfitWarning, match=r"groups \['a'\]"):
        fits = pn.fit_groups(pn.PoRBNet(), "x", "y", data=TABLE.assign(farm="a"), by="farm", **SHORT)
    assert "Misfit: The residuals cluster" in repr(fits)


def test_the_command_prints_a_misfit_and_still_succeeds(tmp_path, capsys):
    TABLE.to_csv(data := tmp_path / "data.csv", index=False)
    flags = [
        "--x=x",
        "--y=y",
        "--chains=1",
        "--warmup=60",
        "--draws=40",
        f"--seed={seeded(1)}",
        f"--save={tmp_path / 'fit.nc'}",
    ]
    assert main(["fit", str(data), *flags]) == main(["predict", str(tmp_path / "fit.nc"), str(data)]) == 0
    output = capsys.readouterr()
    assert output.out.count("cluster by") == output.err.count("cluster by") == 1


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_gaps_and_odd_columns_do_not_hide_a_cluster(container):
    columns = TABLE.to_dict("list") | {"lists": [[1, 2]] * len(TABLE), "empty": [None] * len(TABLE)}
    columns["y"][3] = columns[NAME][5] = None
    (misfit,) = misfits(pn.Additive("y ~ s(x)"), container(columns), missing="drop")
    assert f"Add (1 | `{NAME}`) to the formula" in misfit


def test_a_column_that_was_made_from_y_is_no_cluster():
    table = TABLE[["x", "y"]].assign(high=TABLE.y > 0, rounded=TABLE.y.round(), near=(TABLE.y + TABLE.x).round(1))
    assert misfits(pn.PoRBNet(), table) == ()


def test_covariates_that_say_the_same_are_named_but_an_input_with_a_line_is_not():
    site = np.arange(len(TABLE)) % 4
    table = TABLE[["x", "y"]].assign(site=site.astype(str), treated=site < 2)
    (misfit,) = misfits(pn.PoRBNet(linear=["site", "treated"]), table, draws=400)
    assert all(name in misfit for name in ("site", "treated"))
    assert misfits(pn.PoRBNet(linear=["x", "site"]), table) == ()


def test_a_weekly_cycle_in_dates_and_curves_within_groups_get_their_terms():
    rng, days = np.random.default_rng(seeded(0)), np.arange(400)
    table = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), "g": days // 10})
    weekly = table[["day"]].assign(y=rng.normal(np.sin(2 * np.pi * days / 7), 1))
    assert 's(day, period="7D")' in misfits(pn.Additive("y ~ day"), weekly)[0]
    slopes = table.assign(t=days % 10, y=rng.normal(rng.normal(0, 0.3, 40)[table.g] * (days % 10), 0.3))
    assert "(s(t) | g)" in misfits(pn.Additive("y ~ t + (1 | g)"), slopes.drop(columns="day"))[0]


def test_a_week_that_changes_with_the_season_is_not_taken_for_a_third_cycle():
    rng, days = np.random.default_rng(seeded(0)), np.arange(1500)
    table = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    year, week = np.sin(2 * np.pi * days / 365.25), np.sin(2 * np.pi * days / 7)

    def found(f, by=""):
        model = pn.Additive(f'y ~ s(day, period="year") + s(day, period="7D"{by})', family=pn.Gaussian())
        data = table.assign(y=rng.normal(year + week + f), season=table.day.dt.quarter.astype(str))
        fit = quietly(model.fit, data if by else data[["day", "y"]], method="laplace", seed=seeded(1))
        return " ".join(fit.diagnose().misfits)

    assert 'The cycle of s(day, period="7D") changes with the place in that of s(day, period="year")' in found(
        year * week
    )
    assert "cycle" not in found(year * week, by=", by=season")
    assert 'Add s(day, period="7.37D")' in found(np.sin(2 * np.pi * days / 7.37))


def test_the_checks_leave_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert quick_fit(pn.PoRBNet(), "x", "y", data=TABLE).diagnose().misfits
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
