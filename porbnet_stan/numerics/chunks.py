"""Work through many points a few at a time, so that memory stays bounded."""

from collections.abc import Iterator

CHUNK = 2**21  # the most values, draws times points, that a summary holds at once


def slices(length: int, step: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `step` items, which together cover `length`."""
    return (slice(start, start + step) for start in range(0, length, step))


def chunks(points: int, values_per_point: int) -> Iterator[slice]:
    """Yield slices of the points, each of which makes at most `CHUNK` values."""
    return slices(points, max(1, CHUNK // values_per_point))
