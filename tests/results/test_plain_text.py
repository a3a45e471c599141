"""Users' text is never read as mathematics, and the package leaves the filters of warnings alone."""

import io
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, quietly
from matplotlib.figure import Figure
from matplotlib.text import Text
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results.arviz_adapter import leave_one_out

RNG, BAD = np.random.default_rng(seeded(0)), r"$\nope_$"  # as mathematics, it would raise
X, Z, Y, A, G = (f"{letter} {BAD}" for letter in "xzyag")
TABLE = pd.DataFrame({X: np.geomspace(1, 1000, 60), Z: RNG.random(60), A: ["_low", BAD] * 30, Y: RNG.normal(size=60)})
TABLE[G] = [f"{BAD}{each % 5}" for each in range(60)]
TABLE[f"unused {BAD}"] = list("abcdef" * 10)
TABLE[Y] += np.resize([0, 0, 9, 9, 4, 4], 60)
FITS = {
    "terms": lambda: additive(f"`{Y}` ~ s(log(`{X}`), by=`{A}`) + `{Z}` + (1 | `{G}`)"),
    "surface": lambda: additive(f"`{Y}` ~ s(`{X}`, `{Z}`)"),
    "curve": lambda: quick_fit(pn.PoRBNet(linear=[A]), X, Y, data=TABLE),
    "maps": lambda: quick_fit(pn.PoRBNet(), [X, Z], Y, data=TABLE),
}


def additive(formula):
    return quietly(pn.Additive(formula).fit, TABLE, chains=1, warmup=10, draws=10, seed=seeded(1), progress=False)


def check_texts(figure):
    texts = figure.findobj(Text)
    assert not any(each.get_parse_math() for each in texts if BAD in each.get_text())
    assert all(each.get_parse_math() for each in texts if "mathdefault" in each.get_text())
    return [each.get_text() for each in texts]


@pytest.mark.parametrize("name", FITS)
def test_text_stays_text_in_plots_and_reports(name, tmp_path, monkeypatch):
    fit, settings, drawn, save = FITS[name](), dict(plt.rcParams), [], Figure.savefig

    def checked(figure, *arguments, **options):
        save(figure, *arguments, **options)
        drawn.extend(check_texts(figure))

    monkeypatch.setattr(Figure, "savefig", checked)
    fit.report(tmp_path / "fit.html")
    assert Y in drawn
    assert name != "terms" or ("_low" in drawn and any("mathdefault{10" in each for each in drawn))
    (figure := fit.plot()).savefig(io.BytesIO(), format="svg")
    plt.close(figure)
    assert {key for key, value in plt.rcParams.items() if value != settings[key]} <= {"backend"}


def test_the_names_of_fits_stay_text():
    fit = quick_fit(pn.PoRBNet(), X, Y, data=TABLE)
    (figure := pn.plot_comparison({"_first": fit, BAD: fit})).savefig(io.BytesIO())
    assert {"_first", BAD} <= set(check_texts(figure))
    plt.close(figure)


def test_threads_leave_the_filters_of_warnings_alone():
    heavy = -np.abs(np.random.default_rng(seeded(0)).standard_cauchy((2, 200, 40)))
    assert leave_one_out(heavy, 1.0)[1].max() > 1  # of which ArviZ would warn
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: leave_one_out(heavy, 1.0), range(40)))
    assert warnings.filters == before
