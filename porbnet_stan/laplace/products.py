"""The weighted products of all the parts' nodes. Given those, the cost of the algebra no longer depends on the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from porbnet_stan.laplace.likelihood import Expansion, Lags, scale_rows
from porbnet_stan.laplace.units import Matrix
from porbnet_stan.numerics.chunks import slices

_ROWS_AT_ONCE = 100_000
_LEAST_DENSE_SHARE = 0.1  # of a matrix's entries, from which BLAS is quicker than a sparse product


class Products(NamedTuple):
    """T' W T, for the design T of all nodes and the matrix W of an expansion's weights, is `scale` times the blocks."""

    blocks: list[Matrix]  # the columns of each part that is not eliminated
    uppers: list[Matrix]  # the same, down to the end of the part's own rows
    of_effects: sparse.csr_array | None  # the corner that belongs to those that are
    weights: np.ndarray
    lags: Lags | None
    scale: float = 1.0

    @classmethod
    def of(cls, design: sparse.csr_array, nodes: Sequence[slice], expansion: Expansion) -> "Products":
        """The products, given the `nodes` of each part that is not eliminated. All others come before those."""
        design = expansion.lags.whiten_rows(design) if expansion.lags else design
        several = design.shape[0] > _ROWS_AT_ONCE
        pieces = ((design[rows] if several else design, rows) for rows in slices(design.shape[0], _ROWS_AT_ONCE))
        sums = (piece.T.tocsr() @ scale_rows(piece, expansion.weights[rows]) for piece, rows in pieces)
        total, eliminated = sum(sums, next(sums)), nodes[0].start
        blocks = [_compact(total[own]).T for own in nodes]
        uppers = [block[: own.stop] for block, own in zip(blocks, nodes, strict=True)]
        of_effects = total[:eliminated, :eliminated] if eliminated else None
        return cls(blocks, uppers, of_effects, expansion.weights, expansion.lags)

    def rescaled(self, expansion: Expansion) -> "Products | None":
        """The products for another expansion, if its weights are a multiple of these."""
        if self.lags and expansion.lags and not np.array_equal(self.lags.shares, expansion.lags.shares):
            return None
        scale = common_ratio(expansion.weights, self.weights, 1e-11)
        return None if scale is None else self._replace(scale=scale)


def common_ratio(values: np.ndarray, weights: np.ndarray, tolerance: float) -> float | None:
    """The multiple that some values are of the weights, if they are one to within a relative tolerance."""
    if not (total := weights.sum()) > 0:
        return None
    ratio = values.sum() / total
    return float(ratio) if np.all(np.abs(values - ratio * weights) <= tolerance * abs(ratio) * weights) else None


def _compact(block: sparse.csr_array) -> Matrix:
    return block.toarray() if block.nnz > _LEAST_DENSE_SHARE * block.shape[0] * block.shape[1] else block
