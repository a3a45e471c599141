"""Load a fit of any kind."""

from os import PathLike

from porbnet_stan.baselines.gp_fit import GPFit, GPPosterior
from porbnet_stan.records import UnknownKindError
from porbnet_stan.results.chains import ChainPosterior
from porbnet_stan.results.checked import PoRBNetFit
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.fixed import FixedRBFFit
from porbnet_stan.results.fixed_posterior import FixedPosterior
from porbnet_stan.results.laplace import LaplacePosterior
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.storage.files import as_path
from porbnet_stan.storage.netcdf import read_file, reading

_FRONTS: dict[type[Posterior], type[Fit]] = {
    Posterior: Fit,
    ChainPosterior: PoRBNetFit,
    LaplacePosterior: PoRBNetFit,
    FixedPosterior: FixedRBFFit,
    GPPosterior: GPFit,
}


def load(path: str | PathLike) -> Fit:
    """A fit that `Fit.save` wrote, in this release or an earlier one. Stan is not needed.

    A checkpoint opens too, as a fit that is not ``complete`` if its run was stopped.
    """
    path = as_path("path", path)
    contents = read_file(path)
    if contents.fit["draws"] is None:
        raise ValueError(f"{path} is a checkpoint that has no draws yet. To go on, repeat the call that wrote it.")
    with reading(path):
        kind = contents.fit["result"]["kind"]
        for posterior, front in _FRONTS.items():
            if posterior.kind == kind:
                return front(posterior.from_contents(contents))
        raise UnknownKindError(kind)
