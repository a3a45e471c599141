"""How often each smooth of an additive model moves."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.models import rounds
from porbnet_stan.models.paces import LEAST_PACE, choose_paces


def test_quick_smooths_are_slowed_but_stay_quicker_than_the_slowest():
    times = np.array([40.0, 35.0, 9.0, 1.0])
    paces = np.array(choose_paces(times, ()))
    assert paces[[0, 1, 3]].tolist() == [1, 1, LEAST_PACE]
    assert (times[2] + 1) / paces[2] - 1 == pytest.approx(30)


def test_later_only_the_slowest_smooth_changes_its_pace():
    assert choose_paces([5.0, 9.0, 1.0], (1.0, 0.3, 0.5)) == (1.0, 1.0, 0.5)


def test_stuck_chains_change_no_pace():
    assert choose_paces([np.nan, 2.0], ()) == ()


def test_a_paced_fit_skips_its_quick_smooth_and_goes_on_from_a_file_as_it_would_have(monkeypatch, tmp_path):
    monkeypatch.setattr(rounds, "FIRST_ROUND", 100)
    monkeypatch.setattr(rounds, "FAILED_WARMUP_RHAT", np.inf)
    monkeypatch.setattr(rounds, "OVERTIME", 1)
    monkeypatch.setattr(rounds, "sweep_limit", lambda *_: 200)
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame(rng.random((150, 2)), columns=["quick", "slow"])
    table["y"] = rng.normal(table.quick + np.exp(-2000 * (table.slow - 0.5) ** 2), 0.03)
    easy = pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.5))
    model = pn.Additive("y ~ s(quick) + s(slow)", priors={"s(quick)": easy})
    fit = quietly(model.fit, table, chains=1, warmup=60, seed=seeded(1), progress=False)

    quick, slow = fit.ensemble.state.tuning.paces
    amplitudes = fit.to_arviz(["posterior"])["posterior"]["amplitude"].sel(smooth="s(quick)")[0].to_numpy()
    held = np.diff(amplitudes) == 0
    assert quick < 0.7 < slow
    assert held[100:].mean() == pytest.approx(1 - quick, abs=0.2)
    assert held[:99].mean() < 0.15

    fit.save(tmp_path / "fit.nc")
    longer = [quietly(pn.extend, each, draws=10, progress=False) for each in (fit, pn.load(tmp_path / "fit.nc"))]
    assert_same(*(each.sample_function(table) for each in longer))
