"""Objects as plain records, which is how a file holds them. docs/format.md has the schema.

A record is a dict of None, booleans, numbers, text, arrays, and lists and dicts of those. An object that has several
possible classes names its own under the key ``kind``. Only registered classes are ever built, so a file runs no code.
"""

from abc import ABC, abstractmethod
from dataclasses import Field, fields, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

Record = dict[str, Any]
Base = TypeVar("Base")


class UnknownKindError(LookupError):
    """A record names a kind that no class has, as one from a later release may."""


class Kinds(Generic[Base]):
    """The classes of one base, by the names that files give them."""

    def __init__(self) -> None:
        self._classes: dict[str, type[Base]] = {}

    def add(self, kind: str, cls: type[Base]) -> None:
        """Register a class. The first to claim a name keeps it, so that a user's class cannot displace ours."""
        self._classes.setdefault(kind, cls)

    def __getitem__(self, kind: str) -> type[Base]:
        if kind not in self._classes:
            raise UnknownKindError(kind)
        return self._classes[kind]


SPECIFICATIONS: Kinds["Specification"] = Kinds()


class Recorded(ABC):
    """An object whose class a file names by its `kind`. A base whose subclasses are such sets `kinds`."""

    kind: ClassVar[str]
    kinds: ClassVar[Kinds]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            cls.kinds.add(cls.kind, cls)

    @abstractmethod
    def record(self) -> Record:
        """All that the object holds, but for its kind."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self:
        """The inverse of `record`."""

    def record_with_kind(self) -> Record:
        return {"kind": self.kind, **self.record()}

    @classmethod
    def read(cls, record: Record) -> Self:
        """The inverse of `record_with_kind`."""
        return cls.kinds[record["kind"]].from_record(record)


class Default(tuple):
    """An option that was filled in from the data. It equals the plain tuple, but does not count as stated."""


class Specification:
    """Something that a user writes: a model, a family, an intensity or a prior. Subclasses are frozen dataclasses.

    Its record is the call that makes it. Public names and options never change, so neither does the record, and an
    option that an older file lacks takes its default.
    """

    __dataclass_fields__: ClassVar[dict[str, Field]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        SPECIFICATIONS.add(cls._kind(), cls)

    @classmethod
    def _kind(cls) -> str:
        """The name by which a file knows the class."""
        return cls.__name__

    @property
    def options(self) -> Record:
        """The arguments of the call that makes the specification."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def with_options(self, **changes: object) -> Self:
        """A copy with some options changed."""
        return replace(self, **changes)

    def record(self) -> Record:
        options = {name: _record_option(value) for name, value in self.options.items()}
        return {"kind": self._kind(), "options": options}

    @classmethod
    def from_options(cls, options: Record) -> Self:
        return cls(**{name: _read_option(value) for name, value in options.items()})


def read_specification(record: Record) -> Any:
    """The model, family, intensity or prior that a record describes."""
    return SPECIFICATIONS[record["kind"]].from_options(record["options"])


def same_records(first: object, second: object) -> bool:
    """Whether two records, or parts of records, hold equal values."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_records(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same_records, first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(np.asarray(first), np.asarray(second))
    return first == second


def _record_option(value: object) -> object:
    if isinstance(value, Specification):
        return value.record()
    if isinstance(value, Default):
        return {"kind": "default", "value": _record_option(tuple(value))}
    if isinstance(value, tuple | list):
        return [_record_option(each) for each in value]
    if isinstance(value, dict):
        return {"kind": "mapping", "items": [[key, _record_option(each)] for key, each in value.items()]}
    if isinstance(value, pd.Timestamp):
        return {"kind": "date", "value": value.isoformat()}
    if isinstance(value, pd.Timedelta):
        return {"kind": "duration", "value": int(value.to_timedelta64().astype(np.int64)), "unit": value.unit}
    return value


def _read_option(value: object) -> object:
    match value:
        case list():
            return tuple(map(_read_option, value))
        case {"kind": "default", "value": list(ends)}:
            return Default(map(_read_option, ends))
        case {"kind": "mapping", "items": list(items)}:
            return {key: _read_option(each) for key, each in items}
        case {"kind": "date", "value": str(date)}:
            return pd.Timestamp(date)
        case {"kind": "duration", "value": int(count), "unit": unit}:
            return pd.Timedelta(np.timedelta64(count, unit))
        case dict():
            return read_specification(value)
    return value
