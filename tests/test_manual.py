"""The manual's code and the vignettes run, with short chains, and the manual's links lead somewhere."""

import re
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import wrap

import porbnet_stan as pn
from porbnet_stan.baselines.whitened import NutsModel
from porbnet_stan.models import base
from porbnet_stan.models.additive import model as additive

pytestmark = pytest.mark.filterwarnings("ignore::porbnet_stan.ConvergenceWarning", "ignore::porbnet_stan.MisfitWarning")
ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {page: blocks for page, text in PAGES.items() if (blocks := re.findall(r"(?s)```python\n(.*?)```", text))}


@pytest.fixture
def short_chains(tmp_path, monkeypatch):
    """Shorten every fit and simulation, also those of the command. All of them still run for real."""
    chains = {"chains": 2, "cores": 1, "warmup": 15, "draws": 30}

    def shorten(owner, name, changes):
        right = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **options: right(*given, **options | changes(options)))

    def fit_model(right, request, design, method, options, venue, checkpoint):
        options = replace(options, **{name: chains[name] for name in ("chains", "warmup", "draws")})
        return right(request, design, method, options, replace(venue, cores=1), checkpoint)

    def run(command, right=subprocess.run, **options):
        is_fit = command[1:4] == ["-m", "porbnet_stan", "fit"]
        return right([*command, *(f"--{name}={n}" for name, n in chains.items())] if is_fit else command, **options)

    for module in (base, additive):
        wrap(monkeypatch, module, "fit_model", fit_model)
    monkeypatch.setattr(subprocess, "run", run)
    shorten(NutsModel, "fit", lambda _: chains)
    shorten(pn.FixedRBFNet, "fit", lambda options: {"starts": 1} | (chains if options.get("method") == "nuts" else {}))
    shorten(base.Generative, "sample_prior", lambda options: {"draws": min(options.get("draws", 1000), 300)})
    shorten(pn, "extend", lambda _: {"cores": 1, "draws": 10})
    shorten(pn.baselines, "match_prior", lambda _: {"draws": 300})
    monkeypatch.chdir(tmp_path)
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
