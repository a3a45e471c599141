"""The Cholesky factor of the latent values' precision, with nested group effects eliminated block by block.

The precision is [[A, C], [C', D]], where the sparse A belongs to those effects and the dense D to all else. With
A⁻¹ = R R', only the Schur complement D − C' R R' C needs a dense factor, so the cost is linear in the groups.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack


class Level(NamedTuple):
    """One term of effects that is eliminated."""

    groups: int
    width: int


class Factor:
    """Solves, draws and covariances under the precision I + X' W X. It raises LinAlgError if rounding spoils that."""

    def __init__(self, effects: sparse.csr_array | None, levels: Sequence[Level], columns: np.ndarray) -> None:
        """`effects` is the sparse corner of X' W X, and `columns` has the others, above its diagonal."""
        self.eliminated, size = len(columns) - columns.shape[1], columns.shape[1]
        self.log_root_determinant, schur = 0.0, columns[self.eliminated :] + np.eye(size)
        self.sparse_root: sparse.csr_array | None = None
        if effects is not None:
            self.sparse_root, self.log_root_determinant = _inverse_root(effects, levels)
            self._border = self.sparse_root.T @ columns[: self.eliminated]
            schur -= self._border.T @ self._border
        self._upper, failed = lapack.dpotrf(schur)
        if failed:
            raise np.linalg.LinAlgError("The precision of the weights is not positive definite.")
        self.log_root_determinant += float(np.log(self._upper.diagonal()).sum())

    def solve(self, values: np.ndarray) -> np.ndarray:
        """The covariance times a vector or some columns."""
        return self.colour(self.whiten(values))

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """The transposed root of the covariance, times a vector or some columns."""
        if self.sparse_root is None:
            return self._divide(values, transposed=True)
        first = self.sparse_root.T @ values[: self.eliminated]
        rest = self._divide(values[self.eliminated :] - self._border.T @ first, transposed=True)
        return np.concatenate([first, rest])

    def colour(self, white: np.ndarray) -> np.ndarray:
        """The root of the covariance times a vector or some columns. Standard normal ones become draws."""
        return self._extend(self._divide(white[self.eliminated :], transposed=False), white[: self.eliminated])

    @cached_property
    def dense_root(self) -> np.ndarray:
        """The columns of the covariance's root that follow those of `sparse_root`."""
        return self._extend(lapack.dtrtri(self._upper)[0], 0.0)

    @cached_property
    def dense_columns(self) -> np.ndarray:
        """The columns of the covariance that belong to the values which are not eliminated."""
        upper = lapack.dlauum(self.dense_root[self.eliminated :])[0]
        return self._extend(upper + np.triu(upper, 1).T, 0.0)

    @property
    def total_variance(self) -> float:
        """The trace of the covariance."""
        of_effects = 0.0 if self.sparse_root is None else self.sparse_root.data @ self.sparse_root.data
        return float(of_effects + np.einsum("ij,ij", self.dense_root, self.dense_root))

    def variances(self, values: slice, width: int) -> np.ndarray:
        """The diagonal blocks of the covariance of a run of values, with the shape (blocks, width, width)."""
        root = self.dense_root[values].reshape(-1, width, self.dense_root.shape[1])
        blocks = root @ root.swapaxes(1, 2) if width > 1 else np.einsum("gik,gjk->gij", root, root)
        if self.sparse_root is not None and values.start < self.eliminated:
            entries = self.sparse_root[values].tocoo()
            group, effect = np.divmod(entries.row.astype(np.int64), width)
            # The table has a row for each pair of a group and a column in which that group has entries.
            pairs, places = np.unique(group * self.eliminated + entries.col, return_inverse=True)
            table = np.zeros((len(pairs), width))
            table[places, effect] = entries.data
            firsts = np.searchsorted(pairs // self.eliminated, np.arange(len(blocks)))
            blocks += np.add.reduceat(table[:, :, None] * table[:, None], firsts)
        return blocks

    def _divide(self, values: np.ndarray, transposed: bool) -> np.ndarray:
        return lapack.dtrtrs(self._upper, values, trans=int(transposed))[0] if values.size else values

    def _extend(self, dense: np.ndarray, white: np.ndarray | float) -> np.ndarray:
        """Substitute back for the eliminated effects, given the other values."""
        if self.sparse_root is None:
            return dense
        return np.concatenate([self.sparse_root @ (white - self._border @ dense), dense])


def block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    """The sparse matrix of blocks with the shape (blocks, width, width)."""
    count, width, _ = blocks.shape
    columns = np.arange(count * width, dtype=np.int32).reshape(count, width).repeat(width, axis=0)
    starts = np.arange(0, blocks.size + 1, width, dtype=np.int32)
    return sparse.csr_array((blocks.flatten(), columns.ravel(), starts), (count * width, count * width))


def _inverse_root(products: sparse.csr_array, levels: Sequence[Level]) -> tuple[sparse.csr_array, float]:
    """An upper triangular R with R R' = (I + products)⁻¹, and −log det R."""
    (groups, width), *coarser = levels
    size = groups * width
    entries, blocks = (products[:size, :size] if coarser else products).tocoo(), np.zeros((groups, width, width))
    blocks[entries.row // width, entries.row % width, entries.col % width] = entries.data
    roots = np.sqrt(1 + blocks) if width == 1 else np.linalg.cholesky(np.eye(width) + blocks)
    own = block_diagonal(1 / roots if width == 1 else np.linalg.inv(roots).swapaxes(1, 2))
    log_determinant = float(np.log(roots.diagonal(axis1=1, axis2=2)).sum())
    if not coarser:
        return own, log_determinant
    border = own.T @ products[:size, size:]
    rest, of_rest = _inverse_root((products[size:, size:] - border.T @ border).tocsr(), coarser)
    return sparse.block_array([[own, -own @ border @ rest], [None, rest]], format="csr"), log_determinant + of_rest
