"""The ``porbnet-stan`` command."""

import argparse
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import porbnet_stan as pn
from porbnet_stan.fitting import SAMPLERS
from porbnet_stan.stan.engines import ENGINES, prepare_engine
from porbnet_stan.stan.toolchain import cache_folder, find_toolchain


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (pn.StanError, OSError, ValueError) as error:
        print(f"porbnet-stan: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="porbnet-stan", description="Bayesian regression with PoRB-Nets.")
    parser.add_argument("--version", action="version", version=pn.__version__)
    commands = parser.add_subparsers(title="commands", required=True)
    setup = commands.add_parser("setup", help="find or install CmdStan, and compile ahead of the first fit")
    setup.set_defaults(run=_setup)
    demo = commands.add_parser("demo", help="fit the motorcycle data, print the summary and write a plot")
    demo.set_defaults(run=_demo)
    for command in (setup, demo):
        command.add_argument("--sampler", choices=SAMPLERS, default="collapsed", help="default: %(default)s")
        command.add_argument("--engine", choices=ENGINES, default="auto", help="default: %(default)s")
    demo.add_argument("--draws", type=int, help="for each chain; default: until the chains converge")
    demo.add_argument("--warmup", type=int, help="sweeps of each chain")
    demo.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    demo.add_argument("--plot", type=Path, default=Path("motorcycle.png"), help="default: %(default)s")
    return parser


def _setup(options: argparse.Namespace) -> None:
    toolchain = find_toolchain()
    print(f"CmdStan   {'.'.join(map(str, toolchain.version))} in {toolchain.cmdstan}, from {toolchain.origin}")
    print(f"compiler  {toolchain.compiler or 'the default of its makefile'}")
    print(f"cache     {cache_folder()}", flush=True)
    engine = prepare_engine(SAMPLERS[options.sampler].program, options.engine)
    # A short fit proves that it all works, and leaves the compiled Python moves in numba's cache.
    _fit_motorcycle(options.sampler, engine, chains=1, warmup=5, draws=10, seed=1, progress=False)
    print(f"ready     the {options.sampler} sampler, on the {engine} engine")


def _demo(options: argparse.Namespace) -> None:
    import matplotlib as mpl
    from matplotlib.backend_bases import FigureCanvasBase

    if not options.plot.parent.is_dir():
        raise ValueError(f"--plot: there is no folder {options.plot.parent}.")
    if options.plot.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot: {options.plot} should end in an image type, such as .png, .pdf or .svg.")
    mpl.use("agg")

    print("Fitting head acceleration against time in the motorcycle data (Silverman, 1985).", flush=True)
    started = time.perf_counter()
    fit = _fit_motorcycle(
        options.sampler, options.engine, draws=options.draws, warmup=options.warmup, seed=options.seed
    )
    print(f"\n{fit.summary().round(3).round({'ess_bulk': 0, 'ess_tail': 0}).to_string()}\n\n{fit}\n")
    fit.plot().savefig(options.plot, dpi=130)
    print(f"Wrote {options.plot} after {time.perf_counter() - started:.0f} s.")


def _fit_motorcycle(sampler: str, engine: str, **options: Any) -> pn.Fit:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pn.ConvergenceWarning)  # the demo prints the verdict itself
        return pn.PoRBNet().fit(
            "times", "accel", data=pn.datasets.motorcycle(), sampler=sampler, engine=engine, **options
        )
