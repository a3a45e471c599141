"""Normal effects of each group: an intercept, slopes, and the waves of a smooth departure."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from porbnet_stan.data.columns import Arrays, Column
from porbnet_stan.data.design import Points
from porbnet_stan.data.inputs import Coding, count_bends, product_columns
from porbnet_stan.numerics.hashing import hashed_uniforms
from porbnet_stan.parameters.hyperparameters import Hyperparameters, Values
from porbnet_stan.records import Record
from porbnet_stan.terms.base import AdditiveTerm, Drawn
from porbnet_stan.terms.waves import WAVES, Harmonics, Waves, read_waves, wave_sds


@dataclass(frozen=True, eq=False)
class GroupEffects(AdditiveTerm):
    """Each group has its own coefficients of some columns, drawn from one normal distribution.

    The intercept and the slopes are correlated, with a uniform prior on the correlation matrix (Lewandowski, Kurowicka
    and Joe, 2009). Their hyperparameters are ``sd_i``, and ``score_i_j``, the normal score of a partial correlation.
    The waves are independent, with ``wave_sd`` and ``wave_decay``. The draws hold those, the ``effects`` with the shape
    (draws, groups, columns), and a random ``key``, from which the effects of a new group follow.
    """

    text: str
    grouping: str  # as the formula writes it
    position: int  # of the groups' codes in x
    groups: tuple[str, ...]  # their labels
    products: tuple[tuple[Coding, ...], ...]  # the intercept is the empty one, and comes first
    names: tuple[str, ...]  # of the products' columns, and then of the waves
    means: np.ndarray  # that are taken from the products' columns, so that the intercept's prior is among the data
    waves: Waves | Harmonics | None
    hyperparameters: Hyperparameters
    y_unit: float
    kind = "group_effects"

    @property
    def needs(self) -> frozenset[int]:
        return frozenset([self.position, *(each.input.position for each in self._codings)])

    @property
    def own_hyperparameters(self) -> Hyperparameters:
        return self.hyperparameters

    @property
    def width(self) -> int:
        """The number of effects in each group."""
        return len(self.means) + (WAVES if self.waves else 0)

    def columns(self, x: np.ndarray, order: int = 0, axis: int = 0) -> np.ndarray:
        """What a group's effects multiply, or its derivative, with the shape (rows, width)."""
        columns = np.hstack([x[:, :0], *(product_columns(each, x, order, axis) for each in self.products)])
        columns = columns if order else columns - self.means
        return np.hstack([columns, self.waves.columns(x, order, axis)]) if self.waves else columns

    def root(self, values: Values) -> np.ndarray:
        """The Cholesky factor of the covariance of a group's effects, in the last two dimensions."""
        size = len(self.means)
        root = np.zeros((*np.shape(values["sd_0" if size else "wave_sd"]), self.width, self.width))
        for i in range(size):
            left = values[f"sd_{i}"]
            for j in range(i):
                shape = (size - j) / 2
                partial = 2 * betaincinv(shape, shape, ndtr(values[f"score_{i}_{j}"])) - 1
                root[..., i, j], left = left * partial, left * np.sqrt(1 - partial**2)
            root[..., i, i] = left
        if self.waves:
            rest = np.arange(size, self.width)
            root[..., rest, rest] = wave_sds(self.waves.orders, values["wave_sd"], values["wave_decay"])
        return root

    def draw(self, values: Values, effects: np.ndarray, rng: np.random.Generator) -> Drawn:
        """One draw as a fit stores it."""
        return {"effects": effects, "key": rng.integers(2**63), **{name: values[name] for name in self.hyperparameters}}

    def simulate(self, values: Values, rng: np.random.Generator) -> Drawn:
        return self.draw(values, rng.normal(size=(len(self.groups), self.width)) @ self.root(values).T, rng)

    def evaluate(self, draws: Arrays, points: Points) -> np.ndarray:
        return self._combine(draws, points.x[:, self.position], self.columns(points.x))

    def differentiate(self, draws: Arrays, points: Points, order: int, axis: int) -> np.ndarray:
        return self._combine(draws, points.x[:, self.position], self.columns(points.x, order, axis))

    def count_widths(self, draws: Arrays, x: np.ndarray, axis: int) -> np.ndarray:
        return count_bends(self._codings, x, axis) + (self.waves.count_widths(x, axis) if self.waves else 0)

    def reported(self, draws: Arrays) -> Arrays:
        size, learns = len(self.means), self.hyperparameters.learns
        root = self._to_user @ self.root(draws)[:, :size, :size]
        sds = np.linalg.norm(root, axis=2)
        rows = {f"group_sd[{self._effect(i)}]": sds[:, i] for i in range(size) if learns(f"sd_{i}")}
        if learns("wave_sd"):
            rows[f"group_sd[{self._effect(size)}]"] = draws["wave_sd"] * self.y_unit
        for i, j in itertools.combinations(range(size), 2):
            correlation = np.sum(root[:, i] * root[:, j], axis=1) / (sds[:, i] * sds[:, j])
            rows[f"group_correlation[{self.names[i]}, {self._effect(j)}]"] = correlation
        return rows

    def effects(self, draws: Arrays) -> Arrays:
        """Each group's intercept and slopes, in the user's units."""
        effects = draws["effects"][:, :, : len(self.means)] @ self._to_user.T
        return {
            f"{self._effect(i)}={group}": effects[:, number, i]
            for i in range(len(self.means))
            for number, group in enumerate(self.groups)
        }

    def check_inputs(self, new: Column, training: Column) -> None:
        for each in self._codings:
            each.input.check(new)

    @property
    def _codings(self) -> list[Coding]:
        codings = [coding for product in self.products for coding in product]
        return [*codings, Coding(self.waves.input.elapsed)] if self.waves and not codings else codings

    @property
    def _to_user(self) -> np.ndarray:
        """The matrix that puts the intercept and slopes in the user's units.

        As in lme4, an intercept is shown where the slopes' columns are zero. A smooth departure's stays at their means.
        """
        matrix = np.eye(len(self.means))
        if not self.waves:
            matrix[0] -= self.means
        return matrix * self.y_unit

    def _effect(self, number: int) -> str:
        return f"{self.names[number]} | {self.grouping}"

    def _combine(self, draws: Arrays, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The sum of each row's columns times its group's effects. It is zero for a row whose code is NaN."""
        values, seen, unseen = np.zeros((len(draws["key"]), len(codes))), codes >= 0, codes < 0
        where = slice(None) if seen.all() else seen
        for number in range(self.width):
            values[:, where] += draws["effects"][:, codes[where].astype(int), number] * columns[where, number]
        if unseen.any():
            root = self.root(draws)
            for number in range(self.width):
                normals = ndtri(hashed_uniforms(draws["key"], -codes[unseen] * 32 + number))
                values[:, unseen] += normals * (root[:, :, number] @ columns[unseen].T)
        return values

    def record(self) -> Record:
        return {
            "text": self.text,
            "grouping": self.grouping,
            "position": self.position,
            "groups": self.groups,
            "products": [[coding.record() for coding in product] for product in self.products],
            "names": self.names,
            "means": self.means,
            "waves": self.waves and self.waves.record(),
            "hyperparameters": self.hyperparameters.record(),
            "y_unit": self.y_unit,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            text=record["text"],
            grouping=record["grouping"],
            position=record["position"],
            groups=tuple(record["groups"]),
            products=tuple(tuple(map(Coding.from_record, product)) for product in record["products"]),
            names=tuple(record["names"]),
            means=record["means"],
            waves=record["waves"] and read_waves(record["waves"]),
            hyperparameters=Hyperparameters.from_record(record["hyperparameters"]),
            y_unit=record["y_unit"],
        )
