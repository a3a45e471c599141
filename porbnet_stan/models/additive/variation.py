"""Bind a noise that varies along the inputs of the mean's smooths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from porbnet_stan.data.dates import in_days
from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import Input, own_column
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.correlation import AR1, changes_slowly
from porbnet_stan.families.noise import AdditiveNoise
from porbnet_stan.families.variation import Along, Variation
from porbnet_stan.models.additive.smooths import Site
from porbnet_stan.models.smooths import scale_inputs
from porbnet_stan.numerics.dimensions import DIMENSIONS
from porbnet_stan.parameters.geometry import Geometry
from porbnet_stan.parameters.settings import or_default
from porbnet_stan.parameters.time_options import model_in_days, model_in_time
from porbnet_stan.terms.formula_smooth import FormulaSmooth


def vary_over_all(family: AdditiveNoise, smooth: FormulaSmooth, design: Design) -> tuple[Variation, object]:
    """One field over a PoRB-Net's region, and its lengthscale."""
    geometry, asked = smooth.units.geometry(design.inputs), model_in_days(family, design.inputs)
    usual = DIMENSIONS[geometry.inputs].varying_lengthscale * geometry.unit
    asked = replace(asked, varying_lengthscale=or_default(asked.varying_lengthscale, usual))
    variation = Variation((asked.noise_field(geometry),), (Along(smooth.inputs, geometry.scaling, False),))
    return variation, model_in_time(asked, family, design.inputs).varying_lengthscale


def vary_along_each(family: AdditiveNoise, sites: Sequence[Site], design: Design) -> tuple[Variation, object]:
    """A field for each input of a smooth, or with no smooth for each number; and their lengthscales."""
    cycles = dict.fromkeys((_evened(each, design), site.period) for site in sites for each in site.inputs)
    cycles = cycles or dict.fromkeys((Input(i), None) for i, each in enumerate(design.numbers) if np.ptp(each.values))
    if not cycles:
        raise ValueError("With varying=True the noise changes along the formula's numeric columns, but it has none.")
    if family.correlation:
        cycles = dict.fromkeys(each for each in cycles if _is_slow(*each, family.correlation, design)) or cycles
    given = family.varying_lengthscale
    if isinstance(given, tuple) and len(given) != len(cycles):
        names = [design.x.names[each.position] for each, _ in cycles]
        raise ValueError(f"varying_lengthscale has {len(given)} values. Give one, or one for each of {names}.")
    fields, along, lengths = [], [], []
    for number, (each, period) in enumerate(cycles):
        x, length = own_column([each], design.x), given[number] if isinstance(given, tuple) else given
        if isinstance(length, pd.Timedelta) and not x.clock:
            raise TypeError(f"varying_lengthscale is a duration, but {x} holds numbers. Give one value for each input.")
        scaling = Scaling(np.zeros(1), np.full(1, period)) if period else scale_inputs(x, isotropic=False)
        x, margin = (replace(x, values=x.values % period), 0) if period else (x, DIMENSIONS[1].margins[0])
        lengths.append(or_default(in_days(length), DIMENSIONS[1].varying_lengthscale * float(scaling.unit[0])))
        geometry = Geometry(scaling, np.array([[-margin, 1 + margin]]), 1.0, False, x, periodic=bool(period))
        fields.append(replace(family, varying_lengthscale=lengths[-1]).noise_field(geometry))
        along.append(Along((each,), scaling, bool(period)))
    return Variation(tuple(fields), tuple(along)), tuple(lengths)


def _is_slow(own: Input, period: float | None, noise: AR1, design: Design) -> bool:
    """Whether an input is the time of a serial noise, or changes slowly along it."""
    values = own.at(design.x.values)
    if period:
        return changes_slowly(values / period % 1, design.known, periodic=True)
    return design.x.names[own.position] == noise.time or changes_slowly(values / np.ptp(values), design.known)


def _evened(own: Input, design: Design) -> Input:
    """A smooth's input, with only so much of its warp as spreads the rows more evenly. The rest is for f's detail."""
    return own._replace(warp=own.warp and own.warp.evening(design.x.values[:, own.position]))
