"""What each command does."""

import re
import sys
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

import porbnet_stan as pn
from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.columns import Uses, columns_for_fit, columns_for_prediction, names_for_prediction, unused_labels
from porbnet_stan.cli.sheets import read_sheet, write_sheet
from porbnet_stan.cli.totals import refuse_totals
from porbnet_stan.data.checks import check_level, check_probabilities
from porbnet_stan.families.base import FAMILIES, Family
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.stan.folders import cache_folder
from porbnet_stan.stan.toolchain import find_toolchain
from porbnet_stan.storage.files import writable

WRAPPERS: dict[str, type[pn.ZeroInflated | pn.Hurdle]] = {"inflated": pn.ZeroInflated, "hurdle": pn.Hurdle}
PARAMETERS = {each.option: each for kind in (*FAMILIES.values(), *WRAPPERS.values()) for each in kind.parameters}


def fit(options: Namespace) -> None:
    _check_predictions(options)
    _check_outputs(options, ["report", "save", "predictions", "checkpoint"], [options.file])
    family = _family(options)
    if options.parameter not in (None, *(each.option for each in (family or pn.Gaussian()).parameters)):
        raise ValueError(f"--parameter: --family {options.family or 'gaussian'} has no {options.parameter}.")
    run, uses = _porbnet(options, family) if options.formula is None else _additive(options, family)
    sheet = read_sheet(options.file, uses.names, options.encoding)
    spelling = Spelling.of(sheet, options.decimal, options.date_format)
    data = columns_for_fit(sheet.cells, spelling, uses)
    refuse_totals(sheet.cells, data, drop_missing=options.missing == "drop")

    names = ("method", "chains", "cores", "draws", "warmup", "seed", "missing", "checkpoint", "max_seconds")
    settings = {name: vars(options)[name] for name in names}
    result = run(data=data.join(unused_labels(sheet.cells, uses)), progress=sys.stderr.isatty(), **settings)
    outputs: list[Callable[[], None]] = [partial(result.save, options.save)] if options.save else []
    outputs.append(partial(print, result, flush=True))
    if options.predictions:
        shown, needed = _as_typed(sheet.cells, data, spelling), data[_needed(result, options)]
        outputs.append(partial(_write_predictions, result, shown, needed, options, options.predictions))
    if options.report:
        _use_no_screen()
        outputs.append(partial(result.report, options.report))
    _write_all(outputs)
    if result.ensemble.interrupted:
        raise KeyboardInterrupt


def predict(options: Namespace) -> None:
    _check_outputs(options, ["output"], [options.fit, options.file])
    _check_predictions(options)
    names = _needed(result := pn.load(options.fit), options)
    sheet = read_sheet(options.file, list(map(str, names)), options.encoding)
    spelling = Spelling.of(sheet, options.decimal, options.date_format)
    data = columns_for_prediction(sheet.cells, spelling, result, names)
    refuse_totals(sheet.cells, data, drop_missing=options.missing == "drop")
    _write_predictions(result, _as_typed(sheet.cells, data, spelling), data, options, options.output)
    if not result.diagnose().converged:
        print("porbnet-stan: this fit has not converged, so do not rely on its predictions.", file=sys.stderr)
    for misfit in result.diagnose().misfits:
        print(f"porbnet-stan: this fit's model does not suit its data. {misfit}", file=sys.stderr)


def demo(options: Namespace) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    _check_outputs(options, ["plot", "report"], [])
    if options.plot.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot: {options.plot} should end in an image type, such as .png, .pdf or .svg.")
    _use_no_screen()

    print("Fitting head acceleration against time in the motorcycle data (Silverman, 1985).", flush=True)
    started = time.perf_counter()
    quick = pn.PoRBNet().fit("times", "accel", data=pn.datasets.motorcycle(), method="laplace", seed=options.seed)
    print(
        f"\n{quick}\n\nThat took {time.perf_counter() - started:.1f} s. Now Stan samples the exact posterior.",
        flush=True,
    )
    result = _fit_motorcycle(options, draws=options.draws, warmup=options.warmup, seed=options.seed)
    table = pn.compare({"quick": quick, "exact": result}, reference="exact")
    distance, ratio = table.loc["quick", ["mean_distance", "sd_ratio"]]
    print(
        f"\n{result}\n\nThe approximation's f is off by {distance:.2f} sds, and its band is {ratio:.2f} times as wide."
    )
    result.plot().savefig(options.plot, dpi=130)
    result.report(options.report)
    print(f"Wrote {options.plot} after {time.perf_counter() - started:.0f} s. The report is {options.report}.")


def setup(options: Namespace) -> None:
    toolchain = find_toolchain()
    print(f"CmdStan   {toolchain.version_text} in {toolchain.cmdstan}, from {toolchain.origin}")
    print(f"compiler  {toolchain.compiler or 'the default of its makefile'}")
    print(f"cache     {cache_folder()}", flush=True)
    nuts, _ = SAMPLERS[options.sampler].prepare(options.engine)
    # A short fit proves that it all works, and leaves the compiled Python moves in numba's cache.
    _fit_motorcycle(options, chains=1, warmup=5, draws=10, seed=1, progress=False)
    print(f"ready     the {options.sampler} sampler, on the {nuts.engine} engine")


def _fit_motorcycle(options: Namespace, **settings: Any) -> pn.Fit:
    data = pn.datasets.motorcycle()
    return pn.PoRBNet().fit("times", "accel", data=data, sampler=options.sampler, engine=options.engine, **settings)


def _porbnet(options: Namespace, family: Family | None) -> tuple[Callable[..., pn.Fit], Uses]:
    """The call that fits the model to a table, and what it uses each column for."""
    region = options.region and [[_number_or_date(end) for end in pair] for pair in options.region]
    formulas = family.formulas.values() if family else ()
    of_family = {name for each in formulas for term in each.terms for name in term.columns}
    linear = list(dict.fromkeys(options.linear + [name for name in options.categorical if name not in of_family]))
    model = pn.PoRBNet(family=family, linear=linear, isotropic=options.isotropic, region=region, warp=options.warp)
    terms: list[FormulaTerm] = [SmoothTerm(tuple(map(Variable, options.x)))]
    terms += [LinearTerm((Variable(name),)) for name in linear]
    return partial(model.fit, options.x, options.y), _uses(options.y, terms, model.plain_family, options.categorical)


def _additive(options: Namespace, family: Family | None) -> tuple[Callable[..., pn.Fit], Uses]:
    """As `_porbnet`, for a formula."""
    model = pn.Additive(options.formula, family=family)
    for term in (each for each in model.parsed.terms if isinstance(each, SmoothTerm) and options.warp is False):
        model = model.with_smooth(str(term), warp=False)
    return model.fit, _uses(model.parsed.response, model.parsed.terms, model.plain_family, options.categorical)


def _uses(y: str, of_mean: Sequence[FormulaTerm], family: Family, categorical: list[str]) -> Uses:
    """The labels of groups stay text, unless a term takes them as numbers too."""
    terms = [*of_mean, *(term for each in family.formulas.values() for term in each.terms)]
    inputs = [each.column for term in terms for each in term.numbers]
    by = [term.by for term in terms if isinstance(term, SmoothTerm) and term.by]
    linear = [name for name in (*(each.column for term in terms for each in term.variables), *by) if name not in inputs]
    groupings = [name for term in terms if isinstance(term, GroupTerm) for name in term.grouping]
    for name in (each for each in categorical if each not in linear + inputs + groupings):
        raise ValueError(f"--categorical names {name!r}, which is not in the formula.")
    labels = [*categorical, *(name for name in groupings if name not in inputs + linear)]
    return Uses(y, family, inputs, linear, labels, codes=by)


def _family(options: Namespace) -> Family | None:
    """The family that the options state, if any of them concerns it."""
    flag = options.family or "gaussian"
    kind = FAMILIES[flag]
    names = (*PARAMETERS, "varying", "known_sd", "weights", "censored", "trials", "exposure", "categories")
    given = {name: value for name in names if (value := vars(options)[name]) is not None}
    if (probability := given.pop("probability", None)) is not None and options.zeros is None:
        raise ValueError("--probability is that of a zero, so it needs --zeros.")
    if "categories" in given and all(re.fullmatch(r"-?\d+", each) for each in given["categories"]):
        given["categories"] = [*map(int, given["categories"])]
    for name in sorted(given.keys() - signature(kind).parameters.keys()):
        raise ValueError(f"--{name.replace('_', '-')} is not an option of --family {flag}.")
    if options.ar1_time is not None:
        if kind is not pn.Gaussian:
            raise ValueError(f"--ar1-time is not an option of --family {flag}.")
        given["correlation"] = pn.AR1(time=options.ar1_time, by=options.ar1_by)
    elif options.ar1_by is not None:
        raise ValueError("--ar1-by needs --ar1-time.")
    if kind is pn.BetaBinomial and "trials" not in given:
        raise ValueError("--family beta-binomial needs --trials.")
    if options.zeros is None:
        return kind(**given) if given or options.family else None
    suited = [flag for flag, each in FAMILIES.items() if WRAPPERS[options.zeros].__name__ in each.wrappers]
    if options.family not in suited:
        raise ValueError(f"--zeros {options.zeros} needs one of --family {', '.join(suited)}.")
    return WRAPPERS[options.zeros](kind(**given), probability=probability)


def _check_predictions(options: Namespace) -> None:
    """Refuse options for the predictions before any time is spent on a fit."""
    check_level(options.level)
    if options.quantiles:
        check_probabilities(options.quantiles)
    if options.parameter and options.kind == "observation":
        raise ValueError("--parameter does not go with --kind observation, which describes y itself.")


def _needed(result: pn.Fit, options: Namespace) -> list[Hashable]:
    return names_for_prediction(result, "observation" if options.quantiles else options.kind, options.parameter)


def _number_or_date(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _check_outputs(options: Namespace, names: list[str], inputs: list[Path]) -> None:
    taken = {path.resolve(): "an input" for path in inputs}
    for name in names:
        if (path := vars(options)[name]) is not None:
            if (place := writable(f"--{name}", path)) in taken:
                raise ValueError(f"--{name} would overwrite {path}, which is also {taken[place]}.")
            taken[place] = f"--{name}"


def _write_all(outputs: Sequence[Callable[[], None]]) -> None:
    """Try every output before raising the first failure, so that one full disk or closed pipe does not lose a run."""
    failures = []
    for output in outputs:
        try:
            output()
        except OSError as error:
            failures.append(error)
    for later in failures[1:]:
        warnings.warn(f"{later.filename or 'The output'}: {later.strerror}.", stacklevel=1)
    if failures:
        raise failures[0]


def _as_typed(cells: pd.DataFrame, data: pd.DataFrame, spelling: Spelling) -> pd.DataFrame:
    """The file's cells. Those that were read as numbers get the decimal point that the predictions have."""
    numbers = data.select_dtypes(float).rename(columns=str)
    pointed = {name: spelling.with_points(cells[name], values) for name, values in numbers.items()}
    return pd.DataFrame(dict(cells.items()) | pointed)


def _write_predictions(
    result: pn.Fit, shown: pd.DataFrame, needed: pd.DataFrame, options: Namespace, path: Path | None
) -> None:
    """Write the predictions beside all of the file's columns. A dropped row keeps its place, with none."""
    if options.missing == "raise" and needed.isna().any(axis=None):
        name, gaps = next((name, gaps) for name, gaps in needed.isna().items() if gaps.any())
        raise ValueError(
            f"The column {name!r} has {gaps.sum()} missing value{'s' if gaps.sum() > 1 else ''}, the first on line "
            f"{gaps.idxmax()}. To leave such rows without a prediction, pass --missing drop."
        )
    predictions = result.predict(needed.dropna(), level=options.level, kind=options.kind, parameter=options.parameter)
    if options.quantiles:
        quantiles = result.predict_quantiles(needed.dropna(), options.quantiles)
        predictions = predictions.join(quantiles.add_prefix("quantile_"))
    if result.ensemble.family.categories:
        predictions = predictions.join(result.predict_probabilities(needed.dropna()).add_prefix("probability_"))
    while predictions.columns.isin(shown.columns).any():
        predictions = predictions.add_prefix("predicted_")
    write_sheet(shown.join(predictions), path)


def _use_no_screen() -> None:
    import matplotlib as mpl  # slow to import

    mpl.use("agg")
