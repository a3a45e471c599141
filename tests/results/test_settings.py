"""No result depends on a library's global settings, and no library's quirk costs a finished fit."""

import os
import subprocess
import sys
from contextlib import ExitStack

import arviz as az
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from examples import TABLE
from helpers import quick_fit
from scipy.special import logsumexp
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results.arviz_adapter import leave_one_out

ARVIZ = {
    "stats.ic_scale": "deviance",
    "stats.ic_pointwise": False,
    "stats.ci_prob": 0.5,
    "data.index_origin": 1,
    "data.sample_dims": ["sample"],
    "plot.max_subplots": 2,
    "plot.backend": "bokeh" if az.__version__.startswith("0.") else "none",
}


def test_scores_summaries_and_the_report_ignore_global_settings(tmp_path):
    def results():
        fit = pn.load(tmp_path / "fit.nc")
        fit.report(tmp_path / "fit.html")
        return pn.compare({"fit": fit}).to_dict(), repr(fit), (tmp_path / "fit.html").read_bytes()

    quick_fit(pn.PoRBNet(intensity=pn.ConstantIntensity()), "when", "y", data=TABLE, draws=60).save(tmp_path / "fit.nc")
    plain = results()
    with ExitStack() as settings:
        settings.enter_context(az.rc_context({name: each for name, each in ARVIZ.items() if name in az.rcParams}))
        settings.enter_context(
            mpl.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30, "timezone": "Asia/Tokyo"})
        )
        settings.enter_context(pd.option_context("display.max_rows", 2, "display.precision", 1, "display.width", 20))
        settings.enter_context(xr.set_options(arithmetic_join="exact", keep_attrs=True))
        settings.enter_context(np.printoptions(precision=1, legacy="1.13"))
        settings.enter_context(np.errstate(all="raise"))
        changed = results()
    assert (str(changed[0]), changed[1], changed[2] == plain[2]) == (str(plain[0]), plain[1], True)


@pytest.mark.parametrize("model", [pn.PoRBNet(), pn.FixedRBFNet(n_units=3), pn.baselines.GP()], ids=repr)
def test_underflow_is_no_error_even_if_numpy_is_told_to_raise(model):
    def density():
        fit = (
            quick_fit(model, "x", "y", data=TABLE)
            if isinstance(model, pn.PoRBNet)
            else model.fit(TABLE.x, TABLE.y, seed=seeded(1))
        )
        return fit.log_predictive_density(TABLE.x[:2], [0.0, 50.0]).tolist()

    with np.errstate(all="raise"):
        strict = density()
    assert strict == density()


@pytest.mark.parametrize("draws", [3, 400])
def test_a_row_whose_ratios_have_no_tail_to_fit_costs_no_other_row(draws):
    ordinary = np.random.default_rng(seeded(0)).normal(-1, 0.3, (2, draws, 3))
    ordinary[0, :2, 0] = -1.5, -0.5  # so that the cap ties some draws, but not all
    constant, capped = np.full((2, draws, 1), -0.7), np.maximum(ordinary[..., :1], -1.0)
    densities, shapes = leave_one_out(np.dstack([constant, ordinary, capped]), 1.0)
    np.testing.assert_array_equal([densities[1:4], shapes[1:4]], leave_one_out(ordinary, 1.0))
    assert densities[[0, 4]] == pytest.approx([-0.7, np.log(2 * draws) - logsumexp(-capped)])
    assert shapes[[0, 4]].tolist() == [-np.inf, np.inf]


def test_a_cache_in_which_arviz_cannot_write_its_stamp_costs_no_diagnosis(tmp_path):
    (tmp_path / "arviz").write_text("a file is in the way, which stops root too")
    script = "import numpy as np; from porbnet_stan.results.arviz_adapter import mixing\n"
    script += f"print(mixing(np.random.default_rng({seeded(0)}).normal(size=(2, 500)))['r_hat'])"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "MPLCONFIGDIR": mpl.get_cachedir()}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert float(result.stdout or "nan") == pytest.approx(1, abs=0.01), result.stderr
