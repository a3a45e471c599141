"""The linear model that all the parts make together: f = X @ latent, where X is the design T times the bases B."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from porbnet_stan.laplace.factor import Factor, Level
from porbnet_stan.laplace.parts import Basis
from porbnet_stan.laplace.products import Products
from porbnet_stan.laplace.units import dense
from porbnet_stan.numerics.chunks import chunks


class Layout(NamedTuple):
    """How the parts lie side by side. The first are those that are eliminated, each as one of the `levels`."""

    design: sparse.csr_array  # T
    transposed: sparse.csc_array
    nodes: list[slice]  # of each part
    levels: list[Level]


class Regression:
    """X under some bases, and the precision of the latent values under some products."""

    def __init__(self, layout: Layout, bases: Sequence[Basis], products: Products) -> None:
        self.layout, self.bases, self.products = layout, bases, products
        self.latent = consecutive([each.matrix.shape[1] for each in bases])  # the values of each part
        self._matrices, self._first = [each.matrix for each in bases], len(layout.levels)

    def at_nodes(self, latent: np.ndarray) -> np.ndarray:
        """B times a vector or some columns."""
        return np.concatenate([matrix @ latent[own] for matrix, own in zip(self._matrices, self.latent, strict=True)])

    def from_nodes(self, values: np.ndarray) -> np.ndarray:
        """B' times a vector or some columns."""
        return np.concatenate(
            [matrix @ values[own] for matrix, own in zip(self._transposed, self.layout.nodes, strict=True)]
        )

    def at_rows(self, latent: np.ndarray) -> np.ndarray:
        """X times a vector."""
        return self.layout.design @ self.at_nodes(latent)

    def from_rows(self, values: np.ndarray) -> np.ndarray:
        """X' times a vector."""
        return self.from_nodes(self.layout.transposed @ values)

    def weigh(self, part: int, values: np.ndarray) -> np.ndarray:
        """T' W T times some columns that are zero but at the nodes of one part, where they have the given values."""
        blocks, effects, scale = self.products.blocks, self.products.of_effects, self.products.scale
        if part >= self._first:
            return dense(blocks[part - self._first] @ (scale * values))
        assert effects is not None
        own = self.layout.nodes[part]
        return scale * np.concatenate([block[own].T @ values for block in (effects, *blocks)])

    @cached_property
    def factor(self) -> Factor:
        """The factor of I + X' W X."""
        size, eliminated = self.latent[-1].stop, self.latent[self._first].start
        columns = np.zeros((size, size - eliminated))
        for part, upper in enumerate(self.products.uppers, self._first):
            weighed, own = dense(upper @ self._matrices[part]), columns[:, _shifted(self.latent[part], -eliminated)]
            for matrix, nodes, latent in zip(
                self._transposed[: part + 1], self.layout.nodes, self.latent, strict=False
            ):
                own[latent] = matrix @ weighed[nodes]
        columns *= self.products.scale
        if (effects := self.products.of_effects) is not None:
            effects = self.products.scale * (self._of_effects.T.tocsr() @ effects @ self._of_effects)
        return Factor(effects, self.layout.levels, columns)

    @property
    def work(self) -> float:
        """About as many floating point operations as take the time of making such a regression, and solving it."""
        dense_values = self.latent[-1].stop - self.factor.eliminated
        entries = sum(each.size for each in self._matrices[self._first :])
        return (
            dense_values * (dense_values**2 / 3 + 2 * entries + dense_values * self.factor.eliminated)
            + 200 * self.layout.design.nnz
        )

    def uncertainty(self, part: int) -> "PartUncertainty":
        return PartUncertainty(self, part)

    def covariances(self, first: sparse.csr_array, second: sparse.csr_array | None = None) -> np.ndarray:
        """The covariance of each row of one design in the nodes with the same row of another, or else its variance."""
        root, total = self.at_nodes(self.factor.dense_root), np.empty(first.shape[0])
        of_effects = None if self.factor.sparse_root is None else self._of_effects @ self.factor.sparse_root
        for rows in chunks(len(total), root.shape[1]):
            whole = len(total[rows]) == len(total)
            designs = [each if whole else each[rows] for each in (first, second) if each is not None]
            roots = [each @ root for each in designs]
            total[rows] = np.einsum("ij,ij->i", roots[0], roots[-1])
            if of_effects is not None:
                roots = [each[:, : self.factor.eliminated] @ of_effects for each in designs]
                total[rows] += (roots[0] * roots[-1]).sum(axis=1)
        return total

    @cached_property
    def _transposed(self) -> list[np.ndarray]:
        return [matrix.T for matrix in self._matrices]

    @cached_property
    def _of_effects(self) -> sparse.csr_array:
        own = self._matrices[: self._first]
        return own[0] if len(own) == 1 else sparse.block_diag(own, format="csr")


class PartUncertainty(NamedTuple):
    """The `Uncertainty` of one part of a regression."""

    regression: Regression
    part: int

    def variances(self, width: int) -> np.ndarray:
        return self.regression.factor.variances(self.regression.latent[self.part], width)

    def pull(self) -> np.ndarray:
        regression, factor = self.regression, self.regression.factor
        own, block = regression.latent[self.part], regression.products.blocks[self.part - len(regression.layout.levels)]
        columns = factor.dense_columns[:, _shifted(own, -factor.eliminated)]
        return block.T @ regression.at_nodes(regression.products.scale * columns)


def consecutive(sizes: Sequence[int]) -> list[slice]:
    """Slices of the given sizes, one after another."""
    ends = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, ends, ends[1:]))


def _shifted(run: slice, by: int) -> slice:
    return slice(run.start + by, run.stop + by)
