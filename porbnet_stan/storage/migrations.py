"""The steps that bring a record of one version to the next. They import none of the classes."""

from collections.abc import Callable

import numpy as np

from porbnet_stan.records import Record

_OF_FAMILY = ("noise_sd", "varying_sd", "df", "dispersion")


def _several_smooths(sampler: Record) -> Record:
    """In version 1 of the sampler's state, the collapsed sampler had one smooth, whose keys lay among the others."""
    if sampler["kind"] != "collapsed":
        return sampler
    tuning = sampler["tuning"] | {"metric": {"smooths": [sampler["tuning"]["metric"]]}}
    chains = [chain | {"state": _split_state(chain["state"])} for chain in sampler["chains"]]
    return sampler | {"tuning": tuning, "chains": chains}


def _split_state(state: Record) -> Record:
    values = state["hyperparameters"]
    smooth = {name: state[name] for name in ("centers", "whitened", "inverse_widths", "weights")}
    return {
        "hyperparameters": {name: value for name, value in values.items() if name in _OF_FAMILY},
        "latent": state["latent"],
        "coefficients": state["coefficients"],
        "smooths": [smooth | {"hyperparameters": {n: value for n, value in values.items() if n not in _OF_FAMILY}}],
        "groups": [],
    }


def _with_more_tuning(sampler: Record) -> Record:
    """Version 2 had no paces, pins or attention, and kept the inverse of a metric's root. Warm-up observed no bias."""
    sampler = sampler | {"tuning": sampler["tuning"] | {"paces": []}}
    if sampler["kind"] != "collapsed":
        return sampler
    added = {"pins": np.empty((0, 0)), "most_attention": 1.0}
    smooths = [
        {name: each[name] for name in ("center_variance", "root", "flip_directions")} | added
        for each in sampler["tuning"]["metric"]["smooths"]
    ]
    chains = [_with_bias(chain) if sampler["plan"]["warmup_stages"] else chain for chain in sampler["chains"]]
    return sampler | {"tuning": sampler["tuning"] | {"metric": {"smooths": smooths}}, "chains": chains}


def _with_bias(chain: Record) -> Record:
    """The chain's present bias stands in for those that it had at its observations."""
    if not (pending := chain["pending"]):
        return chain
    count = len(next(iter(pending.values())))
    return chain | {"pending": pending | {"bias": np.full(count, chain["state"]["coefficients"][0])}}


# For each earlier version, its step. Format 1 has a reader of its own.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {}
SAMPLER_MIGRATIONS: dict[int, Callable[[Record], Record]] = {1: _several_smooths, 2: _with_more_tuning}
