"""The manual's code and the vignettes run, with short chains, and the manual's links lead somewhere."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import porbnet_stan as pn
from porbnet_stan.baselines.whitened import NutsModel
from porbnet_stan.models import base

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.ConvergenceWarning")
ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {page: blocks for page, text in PAGES.items() if (blocks := re.findall(r"(?s)```python\n(.*?)```", text))}


@pytest.fixture
def short_chains(tmp_path, monkeypatch):
    fit_model, fit_by_nuts = base.fit_model, NutsModel.fit

    def shortened(request, design, options, venue, checkpoint):
        options = replace(options, chains=2, warmup=30, draws=60)
        return fit_model(request, design, options, replace(venue, cores=1), checkpoint)

    def shortened_nuts(self, *arguments, **options):
        return fit_by_nuts(self, *arguments, **options | {"chains": 2, "cores": 1, "warmup": 20, "draws": 60})

    monkeypatch.setattr(NutsModel, "fit", shortened_nuts)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(base, "fit_model", shortened)
    with pd.option_context("display.width", 80, "display.max_columns", 0):
        yield


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.stem)
def test_a_pages_examples_run(page, short_chains):
    names = {"np": np, "pd": pd, "pn": pn}
    for block in EXAMPLES[page]:
        exec(compile(block, page.name, "exec"), names)
    assert any(isinstance(value, pn.Fit | pn.PoRBNet | pn.FixedRBFNet | pn.GroupFits) for value in names.values())


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(ROOT.glob("vignettes/*.py")), ids=lambda script: script.stem)
def test_a_vignette_runs_and_draws(script, short_chains):
    runpy.run_path(str(script))
    assert plt.get_fignums()
    assert (ROOT / "docs" / "vignettes" / f"{script.stem}.md").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", PAGES[target])
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_is_that_of_the_code():
    """A change that fails this is a change to the public interface, or to its description."""
    assert runpy.run_path(str(ROOT / "docs" / "render_api.py"))["page"]() == PAGES[ROOT / "docs" / "api.md"]
