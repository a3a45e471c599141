"""The commands' options."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import NoReturn

import porbnet_stan as pn
from porbnet_stan.cli import commands
from porbnet_stan.families.base import FAMILIES
from porbnet_stan.models.options import CHAINS, METHODS
from porbnet_stan.sampling.samplers import SAMPLERS
from porbnet_stan.stan.engines import ENGINES

_DEFAULT = "default: %(default)s"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def parser() -> ArgumentParser:
    """Build the parser of the ``porbnet-stan`` command and its subcommands."""
    whole = _Parser(prog="porbnet-stan", description="Bayesian regression with PoRB-Nets.", allow_abbrev=False)
    whole.add_argument("--version", action="version", version=pn.__version__)
    whole.set_defaults(check=lambda options: None)
    parts = whole.add_subparsers(title="commands", required=True)
    for run, groups, text in (
        (
            commands.fit,
            (_fit, _sampling, _prediction, _reading),
            "fit a PoRB-Net or an additive model to columns of a CSV file",
        ),
        (commands.predict, (_predict, _prediction, _reading), "predict a CSV file's rows from a saved fit"),
        (commands.demo, (_demo, _stan), "fit the motorcycle data, and write a plot and a report"),
        (commands.setup, (_stan,), "find or install CmdStan, and compile ahead of the first fit"),
    ):
        command = parts.add_parser(run.__name__, help=text, description=text, allow_abbrev=False)
        command.set_defaults(run=run)
        for add in groups:
            add(command)
    return whole


def _fit(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path)
    command.add_argument("--x", nargs="+", action="extend", metavar="COLUMN", help="one to three inputs")
    command.add_argument("--y", metavar="COLUMN")
    command.add_argument("--formula", help='in place of --x and --y, such as "y ~ s(x) + s(z) + (1 | g)"')
    command.set_defaults(check=partial(_check_model, command))
    model = command.add_argument_group("the model")
    model.add_argument("--family", choices=sorted(FAMILIES), help="by default the data choose a Gaussian noise")
    model.add_argument("--zeros", choices=commands.WRAPPERS, help="give the family extra zeros, or a hurdle")
    model.add_argument("--categories", nargs="+", metavar="NAME", help="of an ordinal y, from the lowest up")
    model.add_argument("--varying", action="store_true", default=None, help="let the noise change with x")
    for name, parameter in commands.PARAMETERS.items():
        model.add_argument(
            f"--{name}",
            metavar="FORMULA",
            help=f'terms for the {parameter.link.name} of the {name}, such as "~ g + s(x)"',
        )
    for name, text in (
        ("known-sd", "measurement errors"),
        ("weights", "each row's variance is divided by its weight"),
        ("censored", "none, left or right; or true for right"),
        ("ar1-time", "the times of a noise that is correlated in time"),
        ("ar1-by", "the series within which it is correlated"),
        ("trials", "binomial trials"),
        ("exposure", "for counts"),
    ):
        model.add_argument(f"--{name}", metavar="COLUMN", help=text)
    for name, text in (("linear", "covariates"), ("categorical", "columns whose numbers are codes")):
        model.add_argument(f"--{name}", nargs="+", action="extend", default=[], metavar="COLUMN", help=text)
    model.add_argument("--isotropic", action="store_true", help="the inputs share one unit, as on a map")
    model.add_argument("--no-warp", dest="warp", action="store_false", default=None, help="keep each input as it is")
    model.add_argument("--region", nargs=2, action="append", metavar=("LOW", "HIGH"), help="once for each input")
    output = command.add_argument_group("files to write")
    for name, text in (
        ("report", "an HTML page"),
        ("save", "the fit, as netCDF"),
        ("predictions", "a CSV file of predictions at the rows"),
        ("checkpoint", "the run's state, from which the same command resumes"),
    ):
        output.add_argument(f"--{name}", type=Path, metavar="FILE", help=text)


def _check_model(command: ArgumentParser, options: Namespace) -> None:
    """A model is named either by a formula or by its columns."""
    if options.formula is None:
        if absent := [f"--{name}" for name in ("x", "y") if vars(options)[name] is None]:
            command.error(f"the following arguments are required: {', '.join(absent)}, unless --formula is given")
    elif clash := next((name for name in ("x", "y", "linear", "isotropic", "region") if vars(options)[name]), None):
        advice = "Name every term in the formula" if clash in ("x", "y", "linear") else "In Python, pn.Smooth takes it"
        command.error(f"--{clash} does not go with --formula. {advice}")


def _sampling(command: ArgumentParser) -> None:
    group = command.add_argument_group("fitting")
    group.add_argument(
        "--method", choices=METHODS, default="mcmc", help=f"laplace is quick, and needs no Stan; {_DEFAULT}"
    )
    group.add_argument("--seed", type=int)
    group.add_argument("--chains", type=int, default=CHAINS, help=_DEFAULT)
    group.add_argument("--cores", type=int)
    group.add_argument("--draws", type=int, help="for each chain; default: until the chains converge")
    group.add_argument("--warmup", type=int, help="sweeps of each chain")
    group.add_argument("--max-seconds", type=float, metavar="SECONDS", help="stop then, and keep the draws so far")


def _predict(command: ArgumentParser) -> None:
    command.add_argument("fit", type=Path)
    command.add_argument("file", type=Path)
    command.add_argument("--output", type=Path, metavar="FILE", help="default: the standard output")


def _prediction(command: ArgumentParser) -> None:
    group = command.add_argument_group("predictions")
    group.add_argument("--level", type=float, default=0.9, help=_DEFAULT)
    group.add_argument("--kind", choices=("function", "observation"), default="function", help=_DEFAULT)
    group.add_argument("--parameter", choices=commands.PARAMETERS, help="one of the family's, in place of f")
    group.add_argument("--quantiles", type=float, nargs="+", metavar="P", help="of a new y, as further columns")


def _reading(command: ArgumentParser) -> None:
    group = command.add_argument_group("reading the file")
    group.add_argument("--missing", choices=("raise", "drop"), default="raise", help=_DEFAULT)
    group.add_argument("--decimal", choices=("point", "comma"), help="needed only if the file leaves it unclear")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, or 'none' for an x of numbers")
    group.add_argument("--encoding", help="needed only if it is not UTF-8, UTF-16 or Western European")


def _demo(command: ArgumentParser) -> None:
    command.add_argument("--draws", type=int, help="for each chain; default: until the chains converge")
    command.add_argument("--warmup", type=int, help="sweeps of each chain")
    command.add_argument("--seed", type=int, default=1, help=_DEFAULT)
    command.add_argument("--plot", type=Path, default=Path("motorcycle.png"), help=_DEFAULT)
    command.add_argument("--report", type=Path, default=Path("motorcycle.html"), help=_DEFAULT)


def _stan(command: ArgumentParser) -> None:
    command.add_argument("--sampler", choices=SAMPLERS, default="collapsed", help=_DEFAULT)
    command.add_argument("--engine", choices=ENGINES, default="auto", help=_DEFAULT)
