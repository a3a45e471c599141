"""Residuals that cluster by a column which the model does not use."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from porbnet_stan.data.unused import Unused
from porbnet_stan.formula.syntax import quoted
from porbnet_stan.results.misfits.advice import add_term
from porbnet_stan.results.misfits.finding import CHANCE, Misfit, Picture
from porbnet_stan.results.misfits.residuals import Residuals

_LEAST_SHARE = 0.05  # of the residuals' variance
_FEW_GROUPS = 4


def clustering(residuals: Residuals, unused: Unused | None) -> Iterator[Misfit]:
    """A one-way analysis of variance for each column of labels. Its size is the intraclass correlation."""
    columns = list(unused.labels(residuals.rows)) if unused else []
    for name, codes in columns:
        z, y, codes = residuals.tamed[:, codes >= 0], residuals.y[codes >= 0], codes[codes >= 0]
        sizes, count = np.bincount(codes), len(codes)
        z = z - z.mean(axis=1, keepdims=True)
        sums = np.array([np.bincount(codes, each) for each in z])
        between, groups = np.sum(sums**2 / sizes, axis=1), len(sizes)
        ratio = np.median(between / (np.sum(z**2, axis=1) - between).clip(1e-9)) * (count - groups) / (groups - 1)
        share = float((ratio - 1) / (ratio - 1 + (count - sizes @ sizes / count) / (groups - 1)))
        if fdtrc(groups - 1, count - groups, ratio) * len(columns) < CHANCE and share >= _LEAST_SHARE:
            if _follows_from(y, codes):
                continue
            column, means = quoted(str(name)), np.sort(sums.mean(axis=0) / np.sqrt(sizes))
            text = (
                f"The residuals cluster by the column {name!r}, which accounts for {share:.0%} of their variance. "
                f"The rows are not independent, so the intervals mislead. {add_term(residuals.fit, f'(1 | {column})')}"
                + " With so few groups, a plain term for the column will do as well."
                * (groups <= _FEW_GROUPS)
            )
            picture = Picture(np.arange(groups), means, f"{name}, sorted", "mean residual, in standard errors", 2.0)
            yield Misfit(text, picture.thinned(), share, of_unused=True)


def _follows_from(y: np.ndarray, codes: np.ndarray) -> bool:
    """Whether each group is a range of y, as those of a column that was made from y are."""
    order = np.lexsort((codes, y))
    changes = np.diff(codes[order]) != 0
    return bool(changes.sum() == codes.max() and np.all(np.diff(y[order])[changes] > 0))
