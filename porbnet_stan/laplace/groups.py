"""A term of group effects as a part, and the choice of those that are eliminated block by block."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from porbnet_stan.laplace.coordinates import Coordinates, jacobian
from porbnet_stan.laplace.factor import block_diagonal
from porbnet_stan.laplace.parts import Basis, Part, Sensitivity, Setting, Uncertainty
from porbnet_stan.terms.group_effects import GroupEffects

_MOST_DENSE_EFFECTS = 40  # of a term; so few cost less among the dense values


class GroupPart(Part):
    """Its nodes are the effects, group after group."""

    def __init__(self, term: GroupEffects, x: np.ndarray) -> None:
        self.term, self.coordinates = term, Coordinates(term.hyperparameters)
        self.codes, self.size = x[:, term.position].astype(np.int32), len(term.groups) * term.width
        places = term.width * self.codes[:, None] + np.arange(term.width, dtype=np.int32)
        starts = term.width * np.arange(len(x) + 1, dtype=np.int32)
        self.design = sparse.csr_array((term.columns(x).ravel(), places.ravel(), starts), (len(x), self.size))

    def basis(self, setting: Setting) -> "GroupBasis":
        return GroupBasis(self, setting.free)

    def root(self, free: np.ndarray) -> np.ndarray:
        """The root of the covariance of a group's effects. Leading dimensions of the coordinates carry over."""
        return self.term.root(self.coordinates.values(free))

    def lies_within(self, other: "GroupPart") -> bool:
        """Whether each of these groups lies within one of the other's."""
        parents = np.zeros(len(self.term.groups), int)
        parents[self.codes] = other.codes
        return np.array_equal(parents[self.codes], other.codes)


class GroupBasis(Basis):
    """The root of the effects' covariance, once for each group."""

    def __init__(self, part: GroupPart, free: np.ndarray) -> None:
        self._part, self._free, self.root = part, free, part.root(free)
        self.matrix = block_diagonal(np.broadcast_to(self.root, (len(part.term.groups), *self.root.shape)))

    def sensitivity(self, latent: np.ndarray, score: np.ndarray, uncertainty: Uncertainty) -> Sensitivity:
        width, slopes = len(self.root), jacobian(self._part.root, self._free)
        values = np.tensordot(latent.reshape(-1, width), slopes.transpose(2, 1, 0), 1)
        projection = np.tensordot(score.reshape(-1, width), slopes.transpose(1, 2, 0), 1)
        # With the root's change as root @ relative, this needs only the groups' own blocks of I − Σ.
        explained = np.sum(np.eye(width) - uncertainty.variances(width), axis=0)
        log_determinant = np.sum(np.linalg.solve(self.root, slopes) * explained, axis=(1, 2))
        shape = len(latent), len(slopes)
        return Sensitivity(values.reshape(shape), projection.reshape(shape), log_determinant)


def nested_chain(parts: Sequence[GroupPart], earlier: np.ndarray | None) -> list[GroupPart]:
    """Large terms whose groups are nested, with the finest first. Eliminating them in that order fills in nothing.

    A serial noise links each row to an `earlier` one, so it must stay within their groups.
    """
    chain: list[GroupPart] = []
    for part in sorted(parts, key=lambda each: -each.size):
        apart = earlier is None or np.array_equal(part.codes, part.codes[earlier])
        nested = all(part.lies_within(each) or each.lies_within(part) for each in chain)
        if part.size > _MOST_DENSE_EFFECTS and apart and nested:
            chain.append(part)
    return sorted(chain, key=lambda part: -sum(part.lies_within(each) for each in chain))
