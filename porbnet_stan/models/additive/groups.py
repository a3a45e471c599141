"""Bind a formula's group terms."""

import math

import numpy as np

from porbnet_stan.data.design import Design
from porbnet_stan.data.inputs import product_columns
from porbnet_stan.errors import naming
from porbnet_stan.formula.syntax import GroupTerm, LinearTerm
from porbnet_stan.models.additive.coding import Coded, code_slopes
from porbnet_stan.models.additive.smooths import Site
from porbnet_stan.parameters.hyperparameters import Hyperparameter, Hyperparameters
from porbnet_stan.parameters.settings import Setting, rescale
from porbnet_stan.priors import HalfNormal, LogNormal, Normal
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.smooth_prior import Smooth
from porbnet_stan.terms.waves import Harmonics, Waves

MOST_CORRELATED = 8  # effects of one term in each group
MOST_EFFECTS = 200_000  # of all terms and groups
_WAVE_DECAY = LogNormal(median=1.5, sigma=0.4)  # 1 is as rough as a random walk, and 2 as smooth as a cubic spline


def bind_groups(
    term: GroupTerm,
    design: Design,
    given: Setting | tuple[Setting, ...] | None,
    *,
    sd: float,
    y_unit: float,
    has_level: bool,
) -> tuple[GroupEffects, Setting | tuple[Setting, ...]]:
    """The term, and its prior with the defaults filled in. `sd` is the scale of the intercepts' default prior.

    If an earlier smooth departure of the same groups `has_level`, this one leaves its own out.
    """
    gauge = design.gauge
    slopes = (LinearTerm((term.smooth,)),) if term.smooth and not term.period else term.slopes
    coded = [Coded((), ("1",), 1.0)] * (term.intercept and not has_level)
    coded += code_slopes(slopes, gauge, intercept=term.intercept)
    names, spreads = [name for each in coded for name in each.labels], [c.spread for c in coded for _ in c.labels]
    if len(names) > MOST_CORRELATED:
        raise ValueError(
            f"The term {term} has {len(names)} correlated effects in each group, and the limit is {MOST_CORRELATED}. "
            f"For a factor f, write (1 | {term.grouping_text}/f)."
        )
    columns = (product_columns(each.codings, gauge.x.values) * bool(each.codings) for each in coded)
    means = np.hstack([np.empty(0), *(each.mean(axis=0) for each in columns)])
    sds, waves = [f"sd_{i}" for i in range(len(names))], None
    others = [
        Hyperparameter(f"score_{i}_{j}", Normal(mean=0, sd=1), -math.inf) for i in range(len(names)) for j in range(i)
    ]
    if term.curve:
        with naming(term):
            site = Site.of(term.curve, Smooth(), gauge)
        waves = Harmonics(site.inputs[0], site.period) if site.period else Waves.over(site.inputs[0], gauge.x.values)
        names, spreads, sds = [*names, str(term.curve)], [*spreads, 1.0], [*sds, "wave_sd"]
        others.append(Hyperparameter("wave_decay", _WAVE_DECAY))

    settings = _settings(term, given, names) or tuple(HalfNormal(sd=sd / each) for each in spreads)
    own = [
        Hyperparameter(name, rescale(each, 1 / y_unit), unit=y_unit) for name, each in zip(sds, settings, strict=True)
    ]
    position = design.position(term.grouping, "grouping")
    grouping = design.predictors[position]
    bound = GroupEffects(
        text=str(term),
        grouping=":".join(term.grouping),
        position=position,
        groups=tuple(map(grouping.label, range(len(grouping.levels)))),
        products=tuple(each.codings for each in coded),
        names=tuple(names),
        means=means * term.intercept,
        waves=waves,
        hyperparameters=Hyperparameters([*own, *others]),
        y_unit=y_unit,
    )
    return bound, settings if len(settings) > 1 else settings[0]


def check_effects(terms: list[GroupEffects]) -> None:
    if (count := sum(len(each.groups) * each.width for each in terms)) > MOST_EFFECTS:
        raise ValueError(
            f"{' + '.join(each.text for each in terms)} makes {count:,} group effects, and the limit is "
            f"{MOST_EFFECTS:,}, since a fit holds each draw of each. Fit a sample of the groups."
        )


def _settings(
    term: GroupTerm, given: Setting | tuple[Setting, ...] | None, names: list[str]
) -> tuple[Setting, ...] | None:
    if isinstance(given, tuple) and len(given) != len(names):
        raise ValueError(
            f"The prior of {term} has {len(given)} sds. Give one for all its effects, or one for each of {names}."
        )
    return given if given is None or isinstance(given, tuple) else (given,) * len(names)
