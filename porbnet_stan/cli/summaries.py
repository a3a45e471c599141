"""Find the rows of a file that are totals, means or other summaries of its other rows, and refuse them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from porbnet_stan.cli.cells import Spelling
from porbnet_stan.cli.coincidence import Numbers, summarize, weigh
from porbnet_stan.cli.profiles import numbers_of, rarity_of

_CONVINCING = np.log(500)  # A row is refused at these log odds.
_SUGGESTIVE = np.log(5)  # Rows with these log odds add to each other's evidence.
_UNUSUAL = 0.35  # A row stands out if a smaller share of the rows than this look like it.
_MOST_END_ROWS = 8
_MOST_SUSPECTS = 60
_MOST_GROUP_ROWS = 10_000
_MOST_ROUNDS = 4
_MOST_NAMED = 10


class _Finding(NamedTuple):
    """A finding is a row that may summarize a block of rows. Both are given by position."""

    row: int
    block: slice
    log_odds: float
    matches: dict[str, str]


def refuse_summaries(cells: pd.DataFrame, spelling: Spelling, data: pd.DataFrame, *, drop_missing: bool) -> None:
    """Raise a ValueError that names the lines of any rows which summarize others.

    `cells` is the whole file as text, and `data` holds the values of the columns in use. Both are indexed by line.
    With `drop_missing`, a summary that has a gap in `data` is let through, because it is going to be left out.
    """
    if len(cells) < 3 or (numbers := numbers_of(cells, spelling, data)) is None:
        return
    lines, rarity = cells.index.to_numpy(), rarity_of(cells)
    dropped = set(data.index[data.isna().any(axis=1)]) if drop_missing else set()
    rows = np.flatnonzero(~np.isnan(numbers.values[:, : numbers.n_used]).all(axis=1))
    reasons = {}
    # A grand total agrees with the rows above it only once the subtotals are out of the way, so the search is repeated.
    for _ in range(_MOST_ROUNDS):
        rest = replace(numbers, values=numbers.values[rows], places=numbers.places[rows])
        if not (found := _at_the_ends(rest, rarity[rows]) or _among_the_rows(rest, rarity[rows])):
            break
        for finding in found:
            if (line := lines[rows[finding.row]]) not in dropped:
                reasons[line] = lines[rows[finding.block]], finding.matches
        rows = np.delete(rows, [finding.row for finding in found])
    if reasons:
        first, *others = sorted(reasons)
        raise ValueError(_message(first, *reasons[first], others))


def _message(line: int, block: np.ndarray, matches: dict[str, str], others: list[int]) -> str:
    """Say why the first line was refused, which other lines were, and what to do about them."""
    reason = ", ".join(f"{name!r} is their {summary}" for name, summary in list(matches.items())[:3])
    more = ", ".join(f"line {other}" for other in others[:_MOST_NAMED]) + " and more" * (len(others) > _MOST_NAMED)
    return (
        f"The row on line {line} looks like a summary of lines {block[0]} to {block[-1]}, "
        f"and not like data: {reason}. "
        + (f"The same goes for {more}. Delete these rows. " if others else "Delete it. ")
        + "If a row really is data, move it to the middle of the lines that it seems to summarize."
    )


def _at_the_ends(numbers: Numbers, rarity: np.ndarray) -> list[_Finding]:
    """Find the likeliest set of rows at the top and bottom of the table that summarize all the rows between."""
    n, best, best_odds = len(rarity), [], _CONVINCING
    for top, bottom in product(range(_MOST_END_ROWS + 1), repeat=2):
        if not 0 < top + bottom <= n - 2 or (top and bottom and max(top, bottom) > 2):
            continue
        block, ends = slice(top, n - bottom), [*range(top), *range(n - bottom, n)]
        summaries, peers = summarize(numbers.values[block]), np.arange(top, n - bottom)
        findings = [_finding(numbers, rarity, row, block, summaries, peers, 0) for row in ends]
        findings = [finding for finding in findings if finding.log_odds > _SUGGESTIVE]
        # The prior odds are lower at the top, for each further row, and for each end row that looks like data.
        log_prior = -np.log(3) * (bool(top) + len(ends) - 1) - np.log(10) * (len(ends) - len(findings))
        if (log_odds := log_prior + _together(numbers, findings)) > best_odds:
            best, best_odds = findings, log_odds
    return best


def _among_the_rows(numbers: Numbers, rarity: np.ndarray) -> list[_Finding]:
    """Find the rows that hold the sums or means of a group of rows just above or just below them."""
    n, used = len(rarity), pd.DataFrame(numbers.values[:, : numbers.n_used])
    extremity = (used - used.median()).abs().rank(pct=True).max(axis=1).to_numpy()
    suspects = np.lexsort((-extremity, np.minimum(rarity, _UNUSUAL)))[:_MOST_SUSPECTS]
    for direction in (1, -1):
        findings = []
        edges = {-1, n}  # A group is likeliest to begin at an end of the table, or next to another summary.
        for row in sorted(suspects, key=lambda row: direction * row):
            candidates = []
            for block in _groups(numbers, row, direction):
                edge = block.start - 1 if direction > 0 else block.stop
                natural = edge in edges or rarity[edge] == rarity[row] < _UNUSUAL
                log_prior = -np.log(n) * (1 if natural else 2)
                summaries, peers = summarize(numbers.values[block]), np.delete(np.arange(n), row)
                candidates.append(_finding(numbers, rarity, row, block, summaries, peers, log_prior))
            if candidates and (finding := max(candidates, key=lambda each: each.log_odds)).log_odds > _SUGGESTIVE:
                findings.append(finding)
                edges.add(row)
        if _together(numbers, findings) > _CONVINCING:
            return findings
    return []


def _groups(numbers: Numbers, row: int, direction: int) -> Iterator[slice]:
    """Yield the few blocks next to a row whose sums or means come nearest to it. A direction of 1 looks above it."""
    used = slice(numbers.n_used)
    beside = (numbers.values[:row][::-1] if direction > 0 else numbers.values[row + 1 :])[:_MOST_GROUP_ROWS, used]
    sums, counts = np.nancumsum(beside, axis=0), np.maximum(np.cumsum(~np.isnan(beside), axis=0), 1)
    cells, half, blur = numbers.values[row, used], numbers.places[row, used] / 2, numbers.usual_places[used]
    misfits = np.minimum(
        np.abs(sums - cells) / (half + blur * counts**0.5), np.abs(sums / counts - cells) / (half + blur / counts**0.5)
    )[1:]
    matched = (misfits <= 1).sum(axis=1)
    ranked = np.lexsort((-np.arange(len(matched)), np.fmin(misfits, 1).sum(axis=1).round(6)))
    for length in 2 + ranked[matched[ranked] >= max(1, np.sum(~np.isnan(cells)) / 2)][:2]:
        yield slice(row - length, row) if direction > 0 else slice(row + 1, row + 1 + length)


def _finding(
    numbers: Numbers,
    rarity: np.ndarray,
    row: int,
    block: slice,
    summaries: np.ndarray,
    peers: np.ndarray,
    log_prior: float,
) -> _Finding:
    """Add up the evidence about a row. An unusual look strengthens the arithmetic, but never stands in for it."""
    arithmetic, matches = weigh(numbers, row, block, summaries, peers)
    # One cell that is a mean or an extreme is too common in real data to count, if the row looks like any other.
    if len(matches) < 2 and "sum" not in matches.values() and rarity[row] > _UNUSUAL:
        arithmetic = -np.inf
    looks = np.log(np.clip(1 / rarity[row] - 1, 1, 50)) if arithmetic > 0 else 0
    return _Finding(row, block, log_prior + arithmetic + looks, matches)


def _together(numbers: Numbers, findings: list[_Finding]) -> float:
    """Add the log odds of several findings. Rows that are replicates of one another in some column count once."""
    seen: set[tuple[str, str, float]] = set()
    total = 0.0
    for finding in sorted(findings, key=lambda each: -each.log_odds):
        cells = dict(zip(numbers.names, numbers.values[finding.row], strict=True))
        claims = {(name, summary, cells[name]) for name, summary in finding.matches.items()}
        total += finding.log_odds * len(claims - seen) / len(claims)
        seen |= claims
    return total
