"""Give a fit longer chains."""

from concurrent.futures import Executor

from porbnet_stan.data.checks import check_count
from porbnet_stan.models.base import Model
from porbnet_stan.models.fitting import continue_chains, start_chains_after
from porbnet_stan.models.options import Venue
from porbnet_stan.results.chains import ChainPosterior
from porbnet_stan.results.fit import Fit, warned
from porbnet_stan.results.laplace import LaplacePosterior
from porbnet_stan.results.run import Kind


def extend(
    fit: Fit,
    *,
    draws: int | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    max_seconds: float | None = None,
) -> Fit:
    """A new fit whose chains go on from where those of `fit` stopped.

    Parameters
    ----------
    fit : Fit
        Fresh, loaded or interrupted. It is left as it is. Where NUTS alone made the fit (a `FixedRBFNet`, LGP or BNN),
        it runs again from its seed, which repeats its draws so far; by default it doubles them. A Laplace approximation
        that stands in for chains which had no draws yet has those chains run from their start.
    draws : int, optional
        How many to add to each chain. By default an interrupted fit does what it was asked for, and any other goes
        on until it converges, or reaches a new limit.
    cores, executor, progress, max_seconds
        As for `PoRBNet.fit`.
    """
    if draws is not None:
        check_count("draws", draws)
    posterior, venue = fit.ensemble if isinstance(fit, Fit) else None, Venue(cores, executor, progress, max_seconds)
    if isinstance(posterior, LaplacePosterior) and posterior.chain_options:
        return warned(start_chains_after(posterior, draws, venue))
    if posterior is None or posterior.run.kind is not Kind.CHAINS:
        raise TypeError("Only a fit that has Markov chains can be extended. Refit any other with more draws=.")
    if isinstance(posterior, ChainPosterior):
        return warned(continue_chains(posterior, draws, venue))

    if executor is not None:
        raise ValueError("This fit's chains are run by CmdStan, so they take cores=, not executor=.")
    if max_seconds is not None:
        raise ValueError("This fit's chains are run by CmdStan from start to end, so they take no max_seconds=.")
    stored = posterior.n_draws // posterior.chains
    options = {**posterior.run.options, "draws": stored + (draws or stored), "cores": cores}
    options |= {"progress": progress} if "progress" in options else {}
    assert isinstance(posterior.run.request, Model)
    return posterior.run.request.fit_design(posterior.design, **options)
