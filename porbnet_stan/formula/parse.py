"""Read a formula's text as terms. Whatever has no meaning here is refused, with advice on what to write instead."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from porbnet_stan.data.transforms import TRANSFORMS
from porbnet_stan.formula.syntax import Equation, FormulaTerm, GroupTerm, LinearTerm, SmoothTerm, Variable
from porbnet_stan.formula.tree import COMPUTE, Node, excerpt, read_sides

MAX_TERMS = 200  # after expansion
MAX_INTERACTION = 4  # variables
MAX_INPUTS = 3  # of a smooth

_Term = TypeVar("_Term", bound=FormulaTerm)
_TOO_MANY = f"A formula may have at most {MAX_TERMS} terms, once its products are written out."


def parse_formula(text: str) -> Equation:
    """Read a formula such as ``"y ~ s(x) + z + (1 | g)"``, without evaluating any of it."""
    with _bounded_depth():
        sides = read_sides(text)
        if len(sides) != 2 or sides[0] is None or sides[1] is None:
            raise ValueError(f"{excerpt(text)!r} needs one ~ between the response and the terms, as in y ~ s(x).")
        formula = Equation(_response(sides[0]), _right_side(sides[1]))
    refuse_response(formula.terms, formula.response)
    return formula


def parse_one_sided(text: str) -> tuple[FormulaTerm, ...]:
    """Read a formula that has no response, such as ``"~ g + s(x)"``."""
    with _bounded_depth():
        sides = read_sides(text)
        if len(sides) != 2 or sides[0] is not None or sides[1] is None:
            raise ValueError(f"{excerpt(text)!r} must be a ~ and then the terms, with no response, as in ~ g + s(x).")
        return _right_side(sides[1])


def refuse_response(terms: Sequence[FormulaTerm], response: str) -> None:
    """Refuse terms that read the response's own column."""
    for term in (each for each in terms if response in each.columns):
        raise ValueError(f"The term {term} uses the response, {response!r}. Remove it from the right side.")


def parse_terms(text: str) -> tuple[FormulaTerm, ...]:
    """Read the right side of a formula alone. A group term by itself needs no brackets, as in ``"1 | g"``."""
    with _bounded_depth():
        side, *others = read_sides(text)
        if side is None or others:
            raise ValueError(f"{excerpt(text)!r} must be terms alone, such as s(x), with no response and no ~.")
        return _terms(side)


def parse_smooth(text: str) -> SmoothTerm:
    """Read the text of a bound smooth."""
    (term,) = parse_terms(text)
    assert isinstance(term, SmoothTerm)
    return term


@contextmanager
def _bounded_depth() -> Iterator[None]:
    """Refuse the long chains of operators that nest a tree deeply with no brackets."""
    try:
        yield
    except RecursionError:
        raise ValueError("The formula is nested too deeply to read. Write it as a sum of short terms.") from None


def _refusal(node: Node, advice: str | None = None) -> ValueError:
    return ValueError(f"Cannot use {excerpt(node.text)}. {advice or node.advice}")


def _response(node: Node) -> str:
    if node.kind == "name":
        return node.value
    if node.function == "cbind" or (node.kind == "|" and node.parts[1].function == "trials"):
        raise _refusal(node, 'Make the successes the response, and give family=Binomial(trials="column").')
    raise _refusal(node, f"The response must be one column, in backticks if its name is no plain word. {COMPUTE}")


def _right_side(node: Node) -> tuple[FormulaTerm, ...]:
    if node.kind == "|" and not node.bracketed:
        raise _refusal(node, "Put each group term in brackets, as in y ~ x + (1 | g).")
    return _terms(node)


def _terms(node: Node) -> tuple[FormulaTerm, ...]:
    intercept, summands = _split_intercept(node)
    if not intercept:
        raise _refusal(node, "f always has a bias, so leave out 0 and - 1. bias_mean= and bias_sd= set its prior.")
    terms = _sum(summands, _summand)
    for first, second in combinations([term for term in terms if isinstance(term, GroupTerm)], 2):
        if set(first.grouping) == set(second.grouping):
            _check_overlap(first, second)
    return tuple(terms)


def _split_intercept(node: Node) -> tuple[bool, list[Node]]:
    """Find whether a sum keeps its intercept, and its summands other than ``1``, ``0`` and ``- 1``."""
    marks = [each for each in node.summands if each.text.replace(" ", "") in ("1", "0", "-1")]
    if len(marks) > 1:
        raise _refusal(node, "It speaks of the intercept twice. Keep only one of 1, 0 and - 1.")
    return all(each.text == "1" for each in marks), [each for each in node.summands if each not in marks]


def _sum(summands: Sequence[Node], expand: Callable[[Node], Sequence[_Term]]) -> list[_Term]:
    """Expand summands in order. A term that an expansion repeats is dropped, but one written twice is refused."""
    terms: dict[object, _Term] = {}
    written: dict[object, Node] = {}
    for node in summands:
        expansion = expand(node)
        earlier = written.setdefault(frozenset(term.identity for term in expansion), node)
        if earlier is not node:
            raise _refusal(node, f"With {excerpt(earlier.text)}, the same term is written twice. Remove one.")
        for term in expansion:
            terms.setdefault(term.identity, term)
        if len(terms) > MAX_TERMS:
            raise ValueError(_TOO_MANY)
    return list(terms.values())


def _summand(node: Node) -> Sequence[FormulaTerm]:
    try:
        if node.function == "s":
            return [_smooth(node)]
        if node.kind in (":", "*") and [each.function for each in node.parts].count("s") == 1:
            return _varying(node)
        return _groups(node) if node.kind == "|" else _linear(node)
    except ValueError as error:
        if str(error).startswith(f"Cannot use {excerpt(node.text)}. "):
            raise
        raise ValueError(f"In the term {excerpt(node.text)}: {error}") from None


def _varying(node: Node) -> list[FormulaTerm]:
    """Read ``z:s(x)``, or ``z*s(x)``, which has ``s(x)`` too. Either may have a sum of numbers in place of z."""
    other, call = sorted(node.parts, key=lambda each: each.function == "s")
    smooth, numbers = _smooth(call), _linear(other)
    if smooth.by or any(len(each.variables) > 1 for each in numbers):
        raise _refusal(node, f"A smooth is multiplied by one number, and then takes no by=. {COMPUTE}")
    if not smooth.period and any(each.columns[0] in smooth.columns for each in numbers):
        raise _refusal(node, f"A number times a smooth of itself is only another smooth. Write {smooth}.")
    products = [replace(smooth, times=each.variables[0]) for each in numbers]
    return [smooth, *products] if node.kind == "*" else [*products]


def _linear(node: Node) -> list[LinearTerm]:
    if node.kind == "+":
        return _sum(node.parts, _linear)
    if node.kind not in (":", "*"):
        return [LinearTerm((_variable(node),))]
    left, right = map(_linear, node.parts)
    if len(left) * len(right) > MAX_TERMS:
        raise _refusal(node, _TOO_MANY)
    products = [_interaction(node, first, second) for first in left for second in right]
    return products if node.kind == ":" else [*left, *right, *products]


def _interaction(node: Node, first: LinearTerm, second: LinearTerm) -> LinearTerm:
    variables = first.variables + second.variables
    if shared := [each for each in first.variables if each in second.variables]:
        raise _refusal(node, f"It has '{shared[0]}' twice in one interaction. Name it once, or write s() for a curve.")
    if len(variables) > MAX_INTERACTION:
        raise _refusal(node, f"An interaction may have at most {MAX_INTERACTION} variables. Write out smaller ones.")
    return LinearTerm(variables)


def _variable(node: Node) -> Variable:
    if node.kind == "name":
        return Variable(node.value)
    if node.function and node.function in TRANSFORMS and [each.kind for each in node.parts] == ["name"]:
        return Variable(node.parts[0].value, node.function)
    raise _refusal(node)


def _factor(node: Node, advice: str) -> str:
    if node.kind == "name":
        return node.value
    raise _refusal(node, node.advice if node.function in ("factor", "as.factor", "ordered", "C") else advice)


def _smooth(node: Node) -> SmoothTerm:
    options: dict[str, Node] = {}
    for option in (each for each in node.parts if each.kind == "option"):
        name, value = option.value, option.parts[0]
        if name not in ("by", "period"):
            raise _refusal(option)
        if options.setdefault(name, value) is not value:
            raise _refusal(node, f"It has {name}= twice. Remove one.")
    arguments = [each for each in node.parts if each.kind != "option"]
    if not 1 <= len(arguments) <= MAX_INPUTS:
        raise _refusal(node, f"A smooth takes 1 to {MAX_INPUTS} inputs, as in s(x) or s(x, z) + s(u, v).")
    if any(each.kind in ("+", "-", "*", "/", ":", "|") for each in arguments):
        raise _refusal(node, "Put commas between inputs, as in s(x, z). For arithmetic, add a column to the data.")
    term = SmoothTerm(
        tuple(map(_variable, arguments)),
        _by(options["by"]) if "by" in options else None,
        _period(options["period"]) if "period" in options else None,
    )
    if len(set(term.columns)) < len(term.columns):
        raise _refusal(node, "It uses a column twice. Name each once, as an input or as by=.")
    if term.period and (len(term.inputs) > 1 or term.inputs[0].transform):
        raise _refusal(node, "period= needs one untransformed input, as in s(x, period=12).")
    return term


def _by(node: Node) -> str:
    if node.kind == "string" and node.value and "`" not in node.value:
        return node.value
    return _factor(node, "by= takes the name of one column of categories, as in s(x, by=g).")


def _period(node: Node) -> float | str:
    # A term's text shows 15 digits, and must parse to the same term.
    with suppress(ValueError):
        if node.kind == "constant" and 0 < (period := float(f"{float(node.text):.15g}")) < math.inf:
            return period
    # The text is read when it meets its column, since a saved fit must open whatever its period says.
    if node.kind == "string" and re.search("[A-Za-z:]", node.value) and '"' not in node.value:
        return node.value
    raise _refusal(node, 'period= takes a positive number such as 12, or for dates a length such as "7D" or "year".')


def _groups(node: Node) -> list[GroupTerm]:
    intercept, summands = _split_intercept(node.parts[0])
    if any(each.function == "s" for each in summands):
        if len(summands) > 1 or not intercept:
            raise _refusal(node, "(s(x) | g) includes the level and stands alone. Write (s(x) | g) + (0 + z | g).")
        smooth = _smooth(summands[0])
        if smooth.by or len(smooth.inputs) > 1:
            raise _refusal(node, "A group's smooth takes one input and no by=, as in (s(x) | g).")
        effects = GroupTerm((), smooth=smooth.inputs[0], period=smooth.period)
    elif summands or intercept:
        effects = GroupTerm((), intercept, tuple(_sum(summands, _linear)))
    else:
        raise _refusal(node, "It has no effects. Write (1 | g), or (0 + x | g) for slopes alone.")
    groupings = [tuple(each.columns) for each in _groupings(node.parts[1])]
    if set(groupings[-1]) & set(effects.columns):
        raise _refusal(node, "A grouping's column is constant within each group. Remove it from the left of the |.")
    return [replace(effects, grouping=grouping) for grouping in groupings]


def _groupings(node: Node) -> list[LinearTerm]:
    """Expand ``a/b/c`` to ``a``, ``a:b`` and ``a:b:c``. The last grouping has all the columns."""
    if node.kind not in (":", "/"):
        advice = "A grouping is a column, a:b or a/b. For crossed groups, write (1 | a) + (1 | b)."
        return [LinearTerm((Variable(_factor(node, advice)),))]
    left, right = map(_groupings, node.parts)
    if node.kind == "/":
        return left + [_interaction(node, left[-1], each) for each in right]
    return [_interaction(node, first, second) for first in left for second in right]


def _check_overlap(first: GroupTerm, second: GroupTerm) -> None:
    """Refuse two terms of one grouping that hold the same effect."""
    first, second = sorted([first, second], key=lambda term: (not term.smooth, term.intercept + len(term.slopes)))
    line = first.smooth and not first.period
    taken = {frozenset([first.smooth])} if line else {each.identity for each in first.slopes}
    slopes = tuple(each for each in second.slopes if each.identity not in taken)
    rest = replace(second, intercept=second.intercept and not first.intercept, slopes=slopes)
    if second.smooth or rest == second:
        return
    if first.smooth:
        advice = f"Write {first} + {rest}." if slopes else f"Remove {second}."
        slope = f" and a slope in {first.smooth}" if line else ""
        raise ValueError(f"{first} includes the level{slope}, so it overlaps {second}. {advice}")
    joint = replace(first, intercept=first.intercept or second.intercept, slopes=first.slopes + slopes)
    raise ValueError(
        f"{first} and {second} hold the same effect twice. Write {joint}, or {first} + {rest} for no correlation."
    )
