"""Integrate group effects out of a Gaussian likelihood, or draw them, through a sparse factor.

With Z for the effects' columns, W for the rows' precisions and S for the effects' prior covariance, their posterior
precision is A = Z' W Z + S⁻¹. The groupings with the most groups are eliminated first. So one grouping costs a small
block for each group, nested ones cost no more, and crossed ones fill only the corner of the smaller.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from porbnet_stan.sampling.collapsed.state import CollapsedState
from porbnet_stan.terms.group_effects import GroupEffects

MOST_CROSSED = 300  # effects of a term that crosses a larger one; with more, the two are moved in turn


class GroupRows(NamedTuple):
    """One term of group effects at the observations."""

    number: int  # among the model's
    term: GroupEffects
    codes: np.ndarray
    columns: np.ndarray  # (rows, effects in each group)

    @classmethod
    def of(cls, number: int, term: GroupEffects, x: np.ndarray) -> "GroupRows":
        return cls(number, term, x[:, term.position].astype(np.int64), term.columns(x))

    @property
    def size(self) -> int:
        return len(self.term.groups) * self.term.width

    def at(self, state: CollapsedState) -> np.ndarray:
        """The term at each observation."""
        return np.einsum("ij,ij->i", state.groups[self.number].effects[self.codes], self.columns)

    def holds_constant(self, values: np.ndarray) -> bool:
        """Whether all the rows of a group have the same values."""
        one_row = np.zeros(len(self.term.groups), int)
        one_row[self.codes] = np.arange(len(self.codes))
        return np.array_equal(values, values[one_row[self.codes]])


class Groupings:
    """Terms of group effects that are eliminated together. Their effects lie end to end, group by group."""

    def __init__(self, members: Sequence[GroupRows]) -> None:
        self.members = sorted(members, key=lambda each: -len(each.term.groups))
        blocks, tags, first = [], [], 1
        for each in self.members:
            (rows, width), groups = each.columns.shape, len(each.term.groups)
            places = (each.codes[:, None] * width + np.arange(width)).ravel()
            blocks.append(
                sparse.csr_array((each.columns.ravel(), places, width * np.arange(rows + 1)), (rows, each.size))
            )
            tags.append(sparse.kron(sparse.eye_array(groups), first + np.arange(width**2).reshape(width, width)))
            first += width**2
        self.design = sparse.hstack(blocks, format="csr")  # Z
        # For each entry of S⁻¹, its number among those of the terms' own small matrices.
        self.tags = sparse.block_diag(tags, format="csc")

    @classmethod
    def partition(cls, terms: Sequence[GroupRows]) -> list["Groupings"]:
        """As few sets as keep the factor cheap. A small term is in all of them."""
        small = [each for each in terms if each.size <= MOST_CROSSED]
        sets: list[list[GroupRows]] = []
        for term in sorted((t for t in terms if t.size > MOST_CROSSED), key=lambda each: -len(each.term.groups)):
            nested = next((s for s in sets if all(inner.holds_constant(term.codes) for inner in s)), None)
            if nested is None:
                sets.append(nested := [])
            nested.append(term)
        return [cls([*large, *small]) for large in sets or [[]] if large or small]

    def at(self, state: CollapsedState) -> np.ndarray:
        """The sum of the terms at each observation."""
        return np.sum([each.at(state) for each in self.members], axis=0)

    def with_effects(self, state: CollapsedState, effects: np.ndarray) -> CollapsedState:
        start = 0
        for each in self.members:
            own = effects[start : (start := start + each.size)].reshape(-1, each.term.width)
            state = state.with_group(each.number, state.groups[each.number]._replace(effects=own))
        return state


class EffectsPrecision:
    """A for fixed rows, as the effects' prior and the noise's sd change."""

    def __init__(self, groupings: Groupings, precision: np.ndarray) -> None:
        self._groupings = groupings
        design = groupings.design
        weighted = sparse.csr_array(
            (design.data * precision.repeat(np.diff(design.indptr)), design.indices, design.indptr), design.shape
        )
        # As the two parts of one complex matrix, the data's entries and the prior's tags get the same layout.
        both = (design.T @ weighted + 1j * groupings.tags).tocsc()
        both.sort_indices()
        self._of_data, self._tags = both.data.real.copy(), both.data.imag.astype(int)
        self._matrix = sparse.csc_array(
            (self._of_data, both.indices.astype(np.intc), both.indptr.astype(np.intc)), both.shape
        )

    def factorise(self, state: CollapsedState, noise_sd: float) -> "EffectsFactor":
        """The factor under the state's hyperparameters. It raises LinAlgError if rounding has spoilt A."""
        entries, log_prior_sds = [np.zeros(1)], 0.0
        for each in self._groupings.members:
            root = each.term.root(state.groups[each.number].values)
            inverse = np.linalg.inv(root)
            entries.append((inverse.T @ inverse).ravel())
            log_prior_sds += len(each.term.groups) * np.log(root.diagonal()).sum()
        self._matrix.data = self._of_data / noise_sd**2 + np.concatenate(entries)[self._tags]
        try:
            # Without pivoting, SuperLU's factors of a positive definite matrix are L and D L'.
            factor = splu(self._matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise np.linalg.LinAlgError(str(error)) from error
        if not np.all((pivots := factor.U.diagonal()) > 0):
            raise np.linalg.LinAlgError("The precision of the group effects is not positive definite.")
        return EffectsFactor(factor, pivots, 0.5 * np.log(pivots).sum() + log_prior_sds)


class EffectsFactor(NamedTuple):
    """A = L D L'."""

    factor: Any
    pivots: np.ndarray  # D
    log_root_determinant: float  # of S A, which is what integrating the effects out takes from the log likelihood

    def solve(self, columns: np.ndarray) -> np.ndarray:
        return self.factor.solve(columns)

    def draw(self, projection: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Effects from their conditional, given Z' W times the residuals of all else."""
        noise = self.factor.L @ (np.sqrt(self.pivots) * rng.standard_normal(len(self.pivots)))
        return self.solve(projection + noise[self.factor.perm_r])
