"""What a formula says, before it meets any data. Each part's text is one that parses to the same part."""

import re
from dataclasses import dataclass


def writable(name: object) -> bool:
    """Whether a formula can name a column that is called so."""
    return isinstance(name, str) and bool(name) and "`" not in name


def quoted(column: str) -> str:
    """A column's name as a formula writes it, which is in backticks unless it is a plain word."""
    plain = re.fullmatch(r"[^\W\d_][\w.]*", column) and column not in ("True", "False", "None")
    return column if plain else f"`{column}`"


@dataclass(frozen=True)
class Variable:
    """A column, or a function of one that `porbnet_stan.data.transforms.TRANSFORMS` names."""

    column: str
    transform: str | None = None

    def __str__(self) -> str:
        return f"{self.transform}({quoted(self.column)})" if self.transform else quoted(self.column)


@dataclass(frozen=True)
class SmoothTerm:
    """``s(x, z, by=g)``, ``s(x, period=P)`` or ``z:s(x)``. A period is a number, or a text such as "year"."""

    inputs: tuple[Variable, ...]
    by: str | None = None
    period: float | str | None = None
    times: Variable | None = None  # the number whose coefficient the smooth is

    @property
    def identity(self) -> object:
        """What two ways of writing the same term have in common."""
        return frozenset(self.inputs), self.by, self.period, self.times

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self.inputs, self.times) if self.times else self.inputs

    @property
    def numbers(self) -> tuple[Variable, ...]:
        """Those of the variables that only numbers or times will do for."""
        return self.variables

    @property
    def columns(self) -> list[str]:
        """The names of all the columns that the term reads."""
        return [*(each.column for each in self.variables), *([self.by] if self.by else [])]

    def __str__(self) -> str:
        parts = [*map(str, self.inputs), *([f"by={quoted(self.by)}"] if self.by else [])]
        if self.period is not None:
            parts.append(f'period="{self.period}"' if isinstance(self.period, str) else f"period={self.period:.15g}")
        return f"{self.times}:" * bool(self.times) + f"s({', '.join(parts)})"


@dataclass(frozen=True)
class LinearTerm:
    """``x``, or the interaction ``a:b``."""

    variables: tuple[Variable, ...]

    @property
    def identity(self) -> object:
        return frozenset(self.variables)

    @property
    def numbers(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.variables if each.transform)

    @property
    def columns(self) -> list[str]:
        return [each.column for each in self.variables]

    def __str__(self) -> str:
        return ":".join(map(str, self.variables))


@dataclass(frozen=True)
class GroupTerm:
    """``(1 + x | g)``, or ``(s(x) | g)``, which has no other slopes. The groups of ``a:b`` are the pairs that occur."""

    grouping: tuple[str, ...]
    intercept: bool = True
    slopes: tuple[LinearTerm, ...] = ()
    smooth: Variable | None = None
    period: float | str | None = None  # of the smooth

    @property
    def curve(self) -> SmoothTerm | None:
        return SmoothTerm((self.smooth,), period=self.period) if self.smooth else None

    @property
    def identity(self) -> object:
        return frozenset(self.grouping), self.intercept, frozenset(each.identity for each in self.slopes), self.curve

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.smooth,) if self.smooth else tuple(each for slope in self.slopes for each in slope.variables)

    @property
    def numbers(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.variables if self.smooth or each.transform)

    @property
    def columns(self) -> list[str]:
        return [*(each.column for each in self.variables), *self.grouping]

    @property
    def grouping_text(self) -> str:
        return ":".join(map(quoted, self.grouping))

    def __str__(self) -> str:
        effects = [str(self.curve)] if self.smooth else [str(int(self.intercept)), *map(str, self.slopes)]
        return f"({' + '.join(effects)} | {self.grouping_text})"


FormulaTerm = SmoothTerm | LinearTerm | GroupTerm


@dataclass(frozen=True)
class Equation:
    """The response's column, and the terms in the order written, with ``*`` and ``/`` written out."""

    response: str
    terms: tuple[FormulaTerm, ...]

    def __str__(self) -> str:
        return f"{quoted(self.response)} ~ {' + '.join(map(str, self.terms)) or 1}"
