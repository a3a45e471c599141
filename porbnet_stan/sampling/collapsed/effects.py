"""Group effects at the observations, and the sets of them that are eliminated together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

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
        """Evaluate the term at each observation."""
        return np.einsum("ij,ij->i", state.groups[self.number].effects[self.codes], self.columns)

    def holds_constant(self, values: np.ndarray) -> bool:
        """Say whether all the rows of a group have the same values."""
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
        """Put the terms in as few sets as keep the factor cheap. A small term is in all of them."""
        small = [each for each in terms if each.size <= MOST_CROSSED]
        sets: list[list[GroupRows]] = []
        for term in sorted((t for t in terms if t.size > MOST_CROSSED), key=lambda each: -len(each.term.groups)):
            nested = next((s for s in sets if all(inner.holds_constant(term.codes) for inner in s)), None)
            if nested is None:
                sets.append(nested := [])
            nested.append(term)
        return [cls([*large, *small]) for large in sets or [[]] if large or small]

    def at(self, state: CollapsedState) -> np.ndarray:
        """Sum the terms at each observation."""
        return np.sum([each.at(state) for each in self.members], axis=0)

    def effects(self, state: CollapsedState) -> np.ndarray:
        return np.concatenate([state.groups[each.number].effects.ravel() for each in self.members])

    def with_effects(self, state: CollapsedState, effects: np.ndarray) -> CollapsedState:
        start = 0
        for each in self.members:
            own = effects[start : (start := start + each.size)].reshape(-1, each.term.width)
            state = state.with_group(each.number, state.groups[each.number]._replace(effects=own))
        return state
