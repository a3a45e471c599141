"""One self-contained HTML page on a fit."""

import base64
import io
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from porbnet_stan.priors import Prior
from porbnet_stan.records import Specification
from porbnet_stan.results import check_plots
from porbnet_stan.results.arviz_adapter import FEWEST_DRAWS, FEWEST_RATIOS
from porbnet_stan.results.diagnosis import HIGH_PARETO_K
from porbnet_stan.results.display import render, subject
from porbnet_stan.results.family_plots import PICTURES
from porbnet_stan.results.plots import FIGURES
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind
from porbnet_stan.storage.files import write_whole

MOST_ROWS = 5000  # the checks and LOO use a sample of at most this many
_MOST_LISTED = 12  # the most values of one option that are shown
_DRAWING = threading.Lock()  # matplotlib's settings are shared by all threads


def write_report(posterior: Posterior, path: Path) -> None:
    rng, rows = np.random.default_rng(posterior.run.seed), posterior.bound.informative_rows
    rows = np.sort(rng.choice(rows, min(len(rows), MOST_ROWS), replace=False))
    chains = posterior.run.kind is Kind.CHAINS
    loo = posterior.leave_one_out(rows) if posterior.run.kind.has_loo and posterior.n_draws >= FEWEST_RATIOS else None
    levels = check_plots.predictive_levels(posterior, rows, rng)
    with _DRAWING, plt.style.context("default"), plt.ioff(), np.errstate(all="ignore"):
        figures = {name: _as_png(figure) for name, figure in _figures(posterior, rows, levels, loo, rng)}
    page = render(
        "report.html",
        posterior,
        title=subject(posterior),
        plain_verdict=_plain_verdict(posterior),
        figures=figures,
        coverage=np.mean(np.abs(levels - 0.5) < 0.45),
        sampled=len(rows) if len(rows) < len(posterior.bound.informative_rows) else 0,
        loo=loo and _loo_table(posterior, rows, *loo),
        chains=chains,
        moves=_moves(posterior) if chains else None,
        model=dict(_options(posterior.bound.model.options)),
        run=_run_table(posterior),
    )
    write_whole(path, page.encode())


def _figures(
    posterior: Posterior,
    rows: np.ndarray,
    levels: np.ndarray,
    loo: tuple[np.ndarray, np.ndarray] | None,
    rng: np.random.Generator,
) -> Iterator[tuple[str, Figure]]:
    for number, misfit in enumerate(posterior.review.misfits):
        yield f"misfit {number}", check_plots.plot_misfit(posterior, misfit.picture)
    yield from FIGURES[posterior.bound.model.figure].in_report(posterior, 0.9)
    if (units := posterior.counts().get("n_units")) is not None:
        yield "units", check_plots.plot_units(units)
    if posterior.family.picture and not posterior.family.binary:
        figure = Figure((8, 4), layout="constrained")
        PICTURES[posterior.family.picture](posterior, figure.add_subplot())
        yield posterior.family.picture, figure
    yield "checks", check_plots.plot_checks(posterior, rows, levels, rng)
    if loo and posterior.run.kind is not Kind.EXACT:
        yield "pareto", check_plots.plot_pareto(posterior, rows, loo[1])
    if posterior.run.kind is Kind.CHAINS and posterior.n_draws >= FEWEST_DRAWS * posterior.chains:
        yield "trace", check_plots.plot_traces(posterior)


def _as_png(figure: Figure) -> str:
    try:
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
    finally:
        plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()


def _plain_verdict(posterior: Posterior) -> str:
    if not posterior.diagnose().converged:
        return "Do not rely on this fit yet. Another run could give different answers."
    if posterior.diagnose().misfits:
        return "The computation can be trusted, but the model does not suit the data, so its answers may mislead."
    if posterior.run.kind is Kind.POINT:
        return "This is a single estimate. It says nothing of how uncertain f is."
    if posterior.run.kind in (Kind.APPROXIMATION, Kind.LAPLACE):
        return "This is an approximation to the posterior, so its intervals may be too narrow or too wide."
    if posterior.run.kind is Kind.EXACT:
        return "This is exact, given hyperparameters that were estimated. Its intervals leave out their uncertainty."
    return "The computation can be trusted. The notes and checks below say whether the model suits the data."


def _loo_table(posterior: Posterior, rows: np.ndarray, densities: np.ndarray, shapes: np.ndarray) -> dict[str, str]:
    within = posterior.log_density(posterior.design.rows[rows], posterior.y.values[rows])
    table = {
        "elpd": f"{densities.sum():.1f} ± {np.sqrt(len(rows) * densities.var()):.1f}",
        "Effective parameters": f"{np.sum(within - densities):.1f}",
    }
    if posterior.run.kind is not Kind.EXACT:
        table[f"Rows with Pareto k above {HIGH_PARETO_K}"] = f"{np.sum(shapes > HIGH_PARETO_K)} of {len(rows):,}"
    return table


def _moves(posterior: Posterior) -> dict[str, str]:
    names = {
        name: "NUTS" if name == "acceptance_rate" else name.removesuffix("_acceptance").replace("_", " ")
        for name in posterior.statistics()
        if "acceptance" in name
    }
    return {label: f"{pd.Series(posterior.statistics()[name]).mean():.0%}" for name, label in names.items()}


def _options(model: Specification | Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The options of a model, of one of its parts, or in its dict of priors."""
    options = model.options if isinstance(model, Specification) else model
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _options(value, f"{prefix}prior of ")
        elif isinstance(value, Specification) and not isinstance(value, Prior) and not callable(value):
            yield prefix + name, type(value).__name__
            yield from _options(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, _describe(value)


def _describe(value: object) -> str:
    if isinstance(value, Prior):
        return f"{type(value).__name__}({', '.join(f'{name}={text}' for name, text in _options(value))})"
    if isinstance(value, tuple):
        return f"({', '.join([*map(_describe, value[:_MOST_LISTED]), *['…'] * (len(value) > _MOST_LISTED)])})"
    if isinstance(value, pd.Timedelta) and value > pd.Timedelta(hours=1):
        return str(value.round("s"))
    return f"{value:.6g}" if isinstance(value, float) else "a function of x" if callable(value) else str(value)


def _run_table(posterior: Posterior) -> dict[str, object]:
    run = posterior.run
    return {"method": run.method, **run.details, "seconds": f"{run.seconds:.1f}", "seed": run.seed, **run.versions}
