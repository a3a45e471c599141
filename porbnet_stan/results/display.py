"""A fit in words and tables, for a terminal, a notebook or a report."""

import math
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from porbnet_stan.results.effects import describe_share
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind
from porbnet_stan.results.summary import list_effects, summarise

if TYPE_CHECKING:
    from jinja2 import Environment


def headline(posterior: Posterior) -> str:
    run, design = posterior.run, posterior.design
    rows = f"{posterior.n_rows:,} rows"
    if design.dropped:
        rows += f" ({design.dropped:,} more had missing values)"
    draws = "one estimate" if run.kind is Kind.POINT else f"{posterior.n_draws // posterior.chains:,} draws"
    method = "Laplace approximation" if run.kind is Kind.LAPLACE else run.method
    chains = f"{posterior.chains} × " if run.kind is Kind.CHAINS else ""
    return (
        f"{type(posterior.bound.model).__name__} fit of {subject(posterior)}: "
        f"{rows}, {chains}{draws}, {method}, seed {run.seed}"
    )


def subject(posterior: Posterior) -> str:
    """What was regressed on what."""
    mean, *others = (each.text for each in posterior.bound.predictors.values())
    first = posterior.design.convention.regressors(posterior.design, mean)
    return ", ".join([f"{posterior.y.label} {first}", *map("{} ~ {}".format, posterior.bound.parameters, others)])


def printed(posterior: Posterior) -> str:
    """What was fitted and chosen, the terms' effects, the summary and the diagnosis."""
    parts = ["\n".join([headline(posterior), *(posterior.run.choices or ())])]
    if (effects := effects_text(posterior)) is not None:
        parts.append(f"{effects.to_string()}\n{explained_text(posterior)}")
    return "\n\n".join([*parts, summary_text(posterior).to_string(), str(posterior.diagnose())])


def summary_text(posterior: Posterior) -> pd.DataFrame:
    """The summary, with each row rounded to suit its own sd."""
    table = summarise(posterior)
    text = _rounded(table, ["mean", "sd", "lower", "upper"], table["sd"].where(table["sd"] != 0, table["mean"].abs()))
    for column, form in {"ess_bulk": "{:.0f}", "ess_tail": "{:.0f}", "r_hat": "{:.3f}"}.items():
        if column in table:
            text[column] = table[column].map(form.format)
    return text


def effects_text(posterior: Posterior) -> pd.DataFrame | None:
    """The effects, rounded, if the model has terms."""
    if (table := list_effects(posterior)).empty:
        return None
    text = _rounded(table, ["size", "lower", "upper"], table["size"])
    for column in ("p_flat", "p_straight"):
        text[column] = ["" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}" for p in table[column]]
    return text


def explained_text(posterior: Posterior) -> str:
    mean, _, lower, upper = describe_share(posterior.explained, 0.9)
    if math.isnan(mean):
        return f"Under this family {posterior.y.label} has no finite variance to explain."
    interval = f"90% interval {lower:.1%} to {upper:.1%}"
    return f"The model explains {mean:.1%} of the variance of {posterior.y.label} ({interval})."


def _rounded(table: pd.DataFrame, columns: list[str], sizes: pd.Series) -> pd.DataFrame:
    """The table with some columns as text, which in each row shows three digits of that row's size."""
    text = table.astype(object)
    for name, row in table.iterrows():
        digits = 2 - math.floor(math.log10(sizes[name] or 1))
        for column in columns:
            text.loc[name, column] = f"{row[column]:.{max(digits, 0)}f}" if -9 < digits < 9 else f"{row[column]:.3e}"
    return text.rename(columns={"lower": "5%", "upper": "95%"})


def render(template: str, posterior: Posterior, **values: object) -> str:
    """HTML, in which every value is escaped."""
    shared = {"headline": headline(posterior), "summary": summary_text(posterior), "diagnosis": posterior.diagnose()}
    shared |= {"choices": posterior.run.choices or (), "effects": (effects := effects_text(posterior))}
    shared["explained"] = "" if effects is None else explained_text(posterior)
    return _environment().get_template(template).render(shared | values)


@cache
def _environment() -> "Environment":
    import jinja2  # most scripts never need it

    loader = jinja2.PackageLoader("porbnet_stan.results")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
