"""Residuals that cluster by a column which the model does not use."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from porbnet_stan.data.unused import Unused
from porbnet_stan.formula.syntax import quoted
from porbnet_stan.results.misfits.advice import add_term
from porbnet_stan.results.misfits.finding import CHANCE, Misfit, Picture
from porbnet_stan.results.misfits.residuals import Residuals
from porbnet_stan.results.misfits.unused_columns import (
    caveat,
    follows_a_trend,
    ordered_values,
    tells_the_censoring,
    tells_the_outcome,
)

_LEAST_SHARE = 0.05  # of the residuals' variance
_FEW_GROUPS = 4
_FEW_VALUES = 8  # among which a trend can pass unseen


def clustering(residuals: Residuals, unused: Unused) -> Iterator[Misfit]:
    """A one-way analysis of variance for each column of labels. Its size is the intraclass correlation."""
    columns = list(unused.labels(residuals.rows))
    for name, all_codes in columns:
        present = all_codes >= 0
        z, codes = residuals.tamed[:, present], all_codes[present]
        sizes, count = np.bincount(codes), len(codes)
        z = z - z.mean(axis=1, keepdims=True)
        sums = np.array([np.bincount(codes, each) for each in z])
        between, groups = np.sum(sums**2 / sizes, axis=1), len(sizes)
        within = (np.sum(z**2, axis=1) - between).clip(1e-9) / (count - groups)
        ratio = np.median(between / within) / (groups - 1)
        share = float((ratio - 1) / (ratio - 1 + (count - sizes @ sizes / count) / (groups - 1)))
        if not (fdtrc(groups - 1, count - groups, ratio) * len(columns) < CHANCE and share >= _LEAST_SHARE):
            continue
        if tells_the_outcome(residuals.y[present], codes) or tells_the_censoring(
            residuals.points[present].known, codes
        ):
            continue
        means, column = sums.mean(axis=0) / sizes, quoted(str(name))
        values = ordered_values(unused, name, residuals.rows[present])
        order = np.argsort(
            means * np.sqrt(sizes) if values is None else values.groupby(codes).first().rank().to_numpy()
        )
        if values is not None and follows_a_trend(means[order], sizes[order], np.median(within)):
            fault, cure = "change smoothly with", add_term(residuals.fit, f"s({column})", name)
        else:
            fault, cure = "cluster by", add_term(residuals.fit, f"(1 | {column})", name)
            if values is None and groups <= _FEW_GROUPS:
                cure += " With so few groups, a plain term for the column will do as well."
            elif values is not None and groups <= _FEW_VALUES:
                cure += " If its values are amounts, and do not name groups, a plain term or a smooth suits it better."
        text = (
            f"The residuals {fault} the column {name!r}, which accounts for {share:.0%} of their variance, so the "
            f"intervals may mislead. {cure} {caveat(present)}"
        )
        scores = (means * np.sqrt(sizes))[order]
        picture = Picture(np.arange(groups), scores, f"{name}, sorted", "mean residual, in standard errors", 2.0)
        yield Misfit(text, picture.thinned(), share, of_unused=True)
