import base64
import re
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from examples import EXAMPLES, TABLE
from helpers import quick_fit, small_model
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.results import check_plots, report


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data} "

    @property
    def pictures(self):
        return [base64.b64decode(link.split(",")[1]) for link in self.links if link.startswith("data:image/png")]


def page_of(fit, folder):
    fit.report(folder / "fit.html")
    return Page((folder / "fit.html").read_text(encoding="utf-8"))


def test_the_report_is_one_page_with_every_part(fit, tmp_path):
    before, page = plt.get_fignums(), page_of(fit, tmp_path)
    assert all(link.startswith("data:") for link in page.links)
    assert [picture[:4] for picture in page.pictures] == [b"\x89PNG"] * 6  # the first is of the uneven noise
    elpd = pn.compare({"fit": fit})["elpd_loo"].item()
    birth = np.nanmean(fit.to_arviz(["sample_stats"])["sample_stats"]["birth_acceptance"])
    for words in (
        "can be trusted",
        "r_hat",
        f"{elpd:.1f} ±",
        "Pareto k",
        f"birth {birth:.0%}",
        f"seed {seeded(1)}",
        "CmdStan 2.",
    ):
        assert words in page.text
    assert re.search(r"intensity.gp_sd Gamma\(shape=6, rate=6\)", page.text)
    assert plt.get_fignums() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [("dates", "Do not rely"), ("surface", "NegativeBinomial"), ("paper", "relocation"), ("laplace", "approximation"),
     ("nuts", "NUTS"), ("ridge", "a single estimate")],
)  # fmt: skip
def test_every_kind_of_fit_has_a_report(name, words, tmp_path):
    page = page_of(EXAMPLES[name](), tmp_path)
    assert words in page.text
    assert len(page.pictures) >= 2


@pytest.mark.slow
def test_names_are_neither_markup_nor_mathematics(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 10)
    x, y, z = "<script>alert(1)</script>", r"cost $\nonsense^^$ & more", r"<b>$\bad{$/"
    table = TABLE.rename(columns={"x": x, "y": y, "z": z})
    fit = quick_fit(pn.PoRBNet(linear=[z]), x, y, data=table, draws=60)
    for page in (page_of(fit, tmp_path), Page(fit._repr_html_())):
        assert all(name in page.text for name in (x, y, z))
        assert not page.tags & {"script", "b"}
    assert "10 rows chosen at random, as does LOO" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_a_fit_prints_its_summary_and_verdict(fit):
    mean = fit.summary().loc["noise_sd", "mean"]
    for text in (repr(fit), Page(fit._repr_html_()).text):
        assert re.search(rf"133 rows(?s:.*)noise_sd\s+{mean:.2f}(?s:.*)have converged", text)


@pytest.mark.parametrize("family", [pn.Gaussian(sd=0.5), pn.Binomial(), pn.NegativeBinomial(dispersion=3)])
def test_the_residuals_levels_are_uniform_under_the_model(family):
    model, x = small_model("fixed", family=family), np.linspace(0, 1, 600)
    y = model.sample_prior(x, draws=1, seed=seeded(2)).sample_observations(x, seed=seeded(2)).values.ravel()
    levels = check_plots.predictive_levels(
        quick_fit(model, x, y).ensemble, np.arange(600), np.random.default_rng(seeded(0))
    )
    assert stats.kstest(levels, "uniform").pvalue > 1e-4
