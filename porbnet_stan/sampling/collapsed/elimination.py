"""Integrate group effects out of a Gaussian likelihood, or draw them.

With Z for the effects' columns, W for the rows' precisions and S for the effects' prior covariance, their posterior
precision is A = Z' W Z + S⁻¹. For one term, A has a small block for each group. Several terms get a sparse factor, in
which the grouping with the most groups comes first. Nested groupings then fill nothing, and crossed ones fill only the
corner of the smaller.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from porbnet_stan.numerics.compiled import compiled
from porbnet_stan.sampling.collapsed.effects import Groupings
from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.sampling.rows import Observations


class EffectsPrecision:
    """This holds A for fixed observations, as the effects' prior and the noise's sd change."""

    def __init__(self, groupings: Groupings, observations: Observations) -> None:
        self._members, design = groupings.members, groupings.design
        if len(observations.lag):
            design = design - _times(observations.lag, design[observations.earlier])
        self.design = design = _times(np.sqrt(observations.precision), design)  # Z, whitened
        # As the two parts of one complex matrix, the data's entries and the prior's tags get the same layout.
        self._layout = (design.T @ design + 1j * groupings.tags).tocsc()
        self._layout.sort_indices()
        self._of_data, self._tags = self._layout.data.real.copy(), self._layout.data.imag.astype(int)
        self._in_blocks = len(self._members) == 1 and self._tags.all()

    def factorise(self, state: CollapsedState, noise_sd: float) -> "EffectsFactor":
        """Factorise A under the state's hyperparameters. It raises LinAlgError if rounding has spoilt A."""
        of_prior, log_prior_sds = [np.zeros(1)], 0.0
        for each in self._members:
            root = each.term.root(state.groups[each.number].values)
            inverse = np.linalg.inv(root)
            if not np.abs(inverse).max() < 1e150:
                raise np.linalg.LinAlgError("An sd of the group effects is too small to square.")
            of_prior.append((inverse.T @ inverse).ravel())
            log_prior_sds += len(each.term.groups) * np.log(root.diagonal()).sum()
        entries = self._of_data / noise_sd**2 + np.concatenate(of_prior)[self._tags]
        factor = (
            BlockRoot.of(entries.reshape(-1, *root.shape)) if self._in_blocks else SparseRoot.of(self._layout, entries)
        )
        if not np.all(factor.diagonal > 0):
            raise np.linalg.LinAlgError("The precision of the group effects is not positive definite.")
        return EffectsFactor(factor, np.log(factor.diagonal).sum() + log_prior_sds)


class BlockRoot(NamedTuple):
    """This is R, where A = R R', as one lower triangle for each group."""

    blocks: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of(cls, blocks: np.ndarray) -> "BlockRoot":
        roots = np.sqrt(blocks) if blocks.shape[1] == 1 else np.linalg.cholesky(blocks)
        return cls(roots, np.diagonal(roots, axis1=1, axis2=2).ravel())

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """Multiply a vector or some columns by A⁻¹."""
        return _solve_blocks(self.blocks, np.array(columns, order="C").reshape(*self.blocks.shape[:2], -1)).reshape(
            columns.shape
        )

    def times(self, vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        return np.einsum(
            "gji,gj->gi" if transposed else "gij,gj->gi", self.blocks, vector.reshape(len(self.blocks), -1)
        ).ravel()


class SparseRoot(NamedTuple):
    """This is R, where A = R R'. Without pivoting, SuperLU's factors are L and D L', and R is L √D, reordered."""

    factor: SuperLU
    diagonal: np.ndarray

    @classmethod
    def of(cls, layout: sparse.csc_array, entries: np.ndarray) -> "SparseRoot":
        matrix = sparse.csc_array(
            (entries, layout.indices.astype(np.intc), layout.indptr.astype(np.intc)), layout.shape
        )
        try:
            factor = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise np.linalg.LinAlgError(str(error)) from error
        return cls(factor, np.sqrt(factor.U.diagonal().clip(0)))

    def solve(self, columns: np.ndarray) -> np.ndarray:
        return self.factor.solve(columns)

    def times(self, vector: np.ndarray, transposed: bool = False) -> np.ndarray:
        if transposed:
            return self.diagonal * (self.factor.L.T @ vector[np.argsort(self.factor.perm_r)])
        return (self.factor.L @ (self.diagonal * vector))[self.factor.perm_r]


class EffectsFactor(NamedTuple):
    """The effects' conditional. A `projection` is Z' W times the residuals of all the other terms."""

    root: BlockRoot | SparseRoot
    log_root_determinant: float  # of S A, which is what integrating the effects out takes from the log likelihood

    def solve(self, columns: np.ndarray) -> np.ndarray:
        return self.root.solve(columns)

    def draw(self, projection: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.colour(projection, rng.standard_normal(len(projection)))

    def colour(self, projection: np.ndarray, white: np.ndarray) -> np.ndarray:
        """Find the effects that lie at the given standard normal values within their conditional."""
        return self.solve(projection + self.root.times(white))

    def whiten(self, projection: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Undo `colour`."""
        return self.root.times(effects - self.solve(projection), transposed=True)


@compiled
def _solve_blocks(roots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Substitute forward and then backward in place, for values of shape (groups, effects, columns)."""
    groups, width, columns = values.shape
    for g in range(groups):
        for i in range(width):
            for j in range(i):
                for c in range(columns):
                    values[g, i, c] -= roots[g, i, j] * values[g, j, c]
            for c in range(columns):
                values[g, i, c] /= roots[g, i, i]
        for i in range(width - 1, -1, -1):
            for j in range(i + 1, width):
                for c in range(columns):
                    values[g, i, c] -= roots[g, j, i] * values[g, j, c]
            for c in range(columns):
                values[g, i, c] /= roots[g, i, i]
    return values


def _times(factors: np.ndarray, matrix: sparse.csr_array) -> sparse.csr_array:
    """Multiply each row of a sparse matrix by its factor."""
    values = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
