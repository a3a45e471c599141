"""Compare fits of any kind to the same data."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from porbnet_stan.data.checks import check_choice, check_count, check_level
from porbnet_stan.data.containers import Source, as_pandas
from porbnet_stan.models.base import Model
from porbnet_stan.records import same_records
from porbnet_stan.results.diagnosis import HIGH_PARETO_K
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.results.run import Kind
from porbnet_stan.workflows.cross_validation import Refitting, assign_folds, failed_folds, score_folds

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    fits: Mapping[str, Fit],
    *,
    test: tuple[Source, Source] | None = None,
    folds: int | None = None,
    reference: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """One table of fits to the same rows of y, the best first. Their inputs may differ, as x and log x do.

    Scores are sums of log predictive densities (elpd). The ranking uses `test` if it is given, then `folds`, and
    otherwise PSIS-LOO. LOO needs draws that are close to the posterior of f, so a fixed-size network's
    approximations and point estimates have none, and are ranked only with `test` or `folds`. A stationary GP's is
    exact, given the hyperparameters that all the rows chose.

    Parameters
    ----------
    fits : dict of name to fit
    test : (x, y), optional
        Held-out rows, as for `Fit.log_predictive_density`. If the fits' inputs differ, x is a table that has them all.
    folds : int, optional
        For k-fold cross-validation. Each fit is made again that many times, with its own options.
    reference : str, optional
        The name of the fit that the others should resemble, such as one by NUTS. By default, a fit by
        ``method="laplace"`` is measured against a sampled fit of the same model, if there is one.
    seed : int
        For the split into folds, which all fits share.

    Returns
    -------
    DataFrame
        ``rank``, ``method``, and ``elpd_diff`` from the best with its ``diff_se``; ``elpd_loo``, ``loo_se`` and
        ``high_k``, the number of rows whose Pareto k is above 0.7; ``approximation_k``, the Pareto k of p/q;
        ``seconds``; and ``warning``, which names failed chains and misfits. On request,
        ``elpd_test``, ``test_se``, ``elpd_kfold`` and ``kfold_se``; and,
        over the training inputs, ``mean_distance`` (the root mean square gap from the reference's mean of f, in the
        reference's sds) and ``sd_ratio`` (the geometric mean of f's sd over the reference's).
    """
    design = _check_same_rows(fits).ensemble.design
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise TypeError("test must be a pair (x, y).")
    if test is not None:
        _check_test_inputs(fits, test[0])
    check_count("seed", seed, least=0)
    labels = None if folds is None else assign_folds(design, folds, "random", seed)
    if reference is not None:
        check_choice("reference", reference, fits)
        if fits[reference].ensemble.run.kind is Kind.POINT:
            raise ValueError(f"reference={reference!r} is a point estimate, so it has no sd to measure distance in.")

    remarks = {name: [] if fit.diagnose().converged else ["not converged"] for name, fit in fits.items()}
    for name in (name for name, fit in fits.items() if fit.diagnose().misfits):
        remarks[name].append("misfit: see diagnose()")
    loo = {name: fit.ensemble.leave_one_out() for name, fit in fits.items() if fit.ensemble.run.kind.has_loo}
    # Pointwise scores, with a column for each fit. The last of them ranks.
    scores = {"loo": pd.DataFrame({name: each[0] for name, each in loo.items()}, columns=list(fits), dtype=float)}
    if labels is not None:
        scores["kfold"] = pd.DataFrame({name: _k_fold(fit, labels, remarks[name]) for name, fit in fits.items()})
    if test is not None:
        scores["test"] = pd.DataFrame(
            {name: fit.log_predictive_density(*test).to_numpy() for name, fit in fits.items()}
        )

    table = _ranking(list(scores.values())[-1])
    table.insert(1, "method", [fit.ensemble.run.method for fit in fits.values()])
    for kind, pointwise in reversed(scores.items()):
        table[f"elpd_{kind}"], table[f"{kind}_se"] = _total(pointwise)
    table["high_k"] = pd.Series({name: np.sum(k > HIGH_PARETO_K) for name, (_, k) in loo.items()}, dtype="Int64")
    table["approximation_k"] = [fit.ensemble.approximation_k for fit in fits.values()]
    if references := _sampled_twins(fits) if reference is None else dict.fromkeys(fits, reference):
        table = table.join(_distances(fits, references))
    table["seconds"] = [fit.ensemble.run.seconds for fit in fits.values()]
    for remark, applies in {
        "LOO is unreliable": table["high_k"].fillna(0) > 0,
        "rank it with folds= or test=": table["rank"].isna(),
    }.items():
        for name in table.index[applies]:
            remarks[name].append(remark)
    table["warning"] = ["; ".join(each) for each in remarks.values()]
    return table.sort_values("rank", kind="stable")


def plot_comparison(fits: Mapping[str, Fit], *, level: float = 0.9) -> "Figure":
    """A matplotlib figure that overlays the mean and band of f for fits with one input, with f's sd beneath."""
    from porbnet_stan.results.plots import plot_overlay  # matplotlib is slow to import

    first = _check_same_rows(fits)
    for name, fit in fits.items():
        if not np.array_equal(fit.ensemble.design.inputs.matrix, first.ensemble.design.inputs.matrix):
            raise ValueError(
                f"{name!r} and {next(iter(fits))!r} were fitted to different data along x, so they cannot share an "
                "axis. compare() takes such fits, and each has its own plot()."
            )
    check_level(level)
    return plot_overlay({name: fit.ensemble for name, fit in fits.items()}, level)


def _check_same_rows(fits: Mapping[str, Fit]) -> Fit:
    """Refuse fits whose scores cannot be compared, and return the first fit. Their inputs may differ."""
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise TypeError('fits must be a dict of named fits, such as {"porbnet": fit, "variational": other}.')
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if not _same_rows(fit.ensemble, first.ensemble):
            raise ValueError(
                f"{name!r} and {first_name!r} were fitted to different data, so their scores cannot be compared. "
                "Fit each to the same rows of y, in the same order and units, and with the same index."
            )
        if not np.array_equal(_with_mass(fit), _with_mass(first)):
            raise ValueError(
                f"Of {name!r} and {first_name!r}, one gives y a probability and the other a density, "
                "so their scores cannot be compared."
            )
        if not np.array_equal(_censoring(fit), _censoring(first)):
            raise ValueError(f"{name!r} and {first_name!r} censor different rows, so their scores cannot be compared.")
    return first


def _with_mass(fit: Fit) -> np.ndarray:
    """Which rows have a y to which the family gives a probability, in place of a density."""
    family = fit.ensemble.family
    return family.discrete | (family.lumped & (fit.ensemble.design.response.values == 0))


def _censoring(fit: Fit) -> np.ndarray:
    return fit.ensemble.design.known.get("censored", np.zeros(fit.ensemble.n_rows))


def _same_rows(first: Posterior, second: Posterior) -> bool:
    """Whether two fits describe the same observations.

    Equal values of y settle that, unless most are ties, as in a binary y. Then other rows could have them too, so the
    rows must also have the same inputs or the same labels, where they have labels.
    """
    if not np.array_equal(first.y.values, second.y.values):
        return False
    if (
        np.array_equal(first.design.inputs.matrix, second.design.inputs.matrix)
        or 2 * len(np.unique(first.y.values)) > first.n_rows
    ):
        return True
    return first.y.index is None or second.y.index is None or first.y.index.equals(second.y.index)


def _check_test_inputs(fits: Mapping[str, Fit], x: object) -> None:
    """Refuse held-out inputs that two fits would read alike, though they were fitted to different ones."""
    by_name = isinstance(as_pandas(x), pd.DataFrame | Mapping)
    for (name, fit), (other_name, other) in itertools.combinations(fits.items(), 2):
        first, second = fit.ensemble.design.inputs, other.ensemble.design.inputs
        if by_name and first.name is not None and second.name is not None:
            columns = itertools.product(fit.ensemble.design.numbers, other.ensemble.design.numbers)
            pairs = [(a, b) for a, b in columns if a.name == b.name]
        else:
            pairs = [(first, second)]
        if not all(np.array_equal(a.values, b.values) for a, b in pairs):
            raise ValueError(
                f"{name!r} and {other_name!r} have different inputs, so test= must be a table in which each finds "
                "its own. Fit them to columns with different names, and pass test=(table, y)."
            )


def _k_fold(fit: Fit, labels: np.ndarray, remarks: list[str]) -> np.ndarray:
    """Each row's score from the refit without its fold. Refits that fail their diagnostics add to `remarks`."""
    run = fit.ensemble.run
    assert isinstance(run.request, Model)
    refit = Refitting(run.request.within(fit.model), run.options, plug_in=run.method == "plug-in")
    table = score_folds(refit, fit.ensemble.design, labels, level=None, executor=None)
    if failures := failed_folds(table):
        remarks.append(f"{failures} of {labels.max() + 1} folds did not converge")
    return table["log_predictive_density"].to_numpy()


def _total(pointwise: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each column's sum, and its standard error."""
    return pointwise.sum(min_count=1), np.sqrt(len(pointwise) * pointwise.var(ddof=0))


def _ranking(pointwise: pd.DataFrame) -> pd.DataFrame:
    totals, _ = _total(pointwise)
    difference, error = _total(pointwise.sub(pointwise[totals.fillna(-np.inf).idxmax()], axis=0))
    rank = totals.rank(ascending=False, method="min").astype("Int64")
    return pd.DataFrame({"rank": rank, "elpd_diff": difference, "diff_se": error})


def _sampled_twins(fits: Mapping[str, Fit]) -> dict[str, str]:
    """For each fit by Laplace's method, the name of a sampled fit of the same model to the same inputs, if any."""
    posteriors = {name: fit.ensemble for name, fit in fits.items()}

    def model(posterior: Posterior) -> list[object]:
        return [posterior.bound.record_specification(posterior.bound.model), posterior.x.values]

    return {
        name: twin
        for (name, own), (twin, other) in itertools.product(posteriors.items(), reversed(posteriors.items()))
        if own.run.kind is Kind.LAPLACE and other.run.kind is Kind.CHAINS and same_records(model(own), model(other))
    }


def _distances(fits: Mapping[str, Fit], references: Mapping[str, str]) -> pd.DataFrame:
    """How far each named fit's f lies from that of its reference."""
    posteriors = {name: fits[name].ensemble for name in {*references, *references.values()}}
    bands = {name: each.predict(each.design.rows, 0.9, "function") for name, each in posteriors.items()}
    rows = {}
    for name, reference in references.items():
        own, other = bands[name], bands[reference]
        with np.errstate(divide="ignore"):  # a point estimate's sd is zero
            ratio = np.exp(np.log(own["sd"] / other["sd"]).mean())
        rows[name] = np.sqrt((((own["mean"] - other["mean"]) / other["sd"]) ** 2).mean()), ratio
    return pd.DataFrame.from_dict(rows, orient="index", columns=["mean_distance", "sd_ratio"])
