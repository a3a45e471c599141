"""Find the terms that a user names."""

from collections.abc import Sequence

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.formula.parse import parse_terms
from porbnet_stan.formula.syntax import FormulaTerm, GroupTerm, SmoothTerm
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.product import Product

PARTS = ("all", "smooth", "population")  # of f, each of which includes the bias


def choose_terms(bound: BoundModel, terms: str | Sequence[str]) -> list[int]:
    """The numbers of the terms that the option ``terms`` asks for."""
    if is_part(terms):
        left_out = {"all": (), "smooth": (Product, GroupEffects), "population": (GroupEffects,)}[str(terms)]
        return [number for number, term in enumerate(bound.terms) if not isinstance(term, left_out)]
    texts = [terms] if isinstance(terms, str) else terms
    if not isinstance(texts, list | tuple) or not texts or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"terms must be one of {PARTS}, or a term of the formula or a list of them, not {terms!r}.")
    return sorted({number for text in texts for number in find_terms(bound, text)})


def is_part(terms: str | Sequence[str]) -> bool:
    return isinstance(terms, str) and terms in PARTS


def find_terms(bound: BoundModel, text: str) -> list[int]:
    """The numbers of the terms that a text names as the formula does, or as the summary does for one level's smooth.

    ``s(x)`` will do for ``s(x, by=g)`` if no other smooth has that input alone, and ``(1 | g)`` for g's only term.
    """
    if not isinstance(text, str):
        raise TypeError(f'A term must be named by text, such as "s(x)", not {text!r}.')
    if labelled := [number for number, term in bound.mean.smooths.items() if term.label == text]:
        return labelled
    texts = {number: term.text for number, term in bound.mean.written.items()}
    own = [parse_terms(each)[0] for each in dict.fromkeys(texts.values())]
    if not own:
        raise ValueError(f"{text!r} is not among {PARTS}, and there are no terms of a formula for it to name.")
    found = []
    for written in parse_terms(text) or [None]:
        matches = [each for each in own if written and each.identity == written.identity]
        matches = matches or [each for each in own if written and _stands_for(written, each)]
        if len(matches) != 1:
            raise ValueError(f"{text!r} names no single term of the model, whose terms are {[*map(str, own)]}.")
        found += [number for number, each in texts.items() if each == str(matches[0])]
    return found


def _stands_for(written: FormulaTerm, term: FormulaTerm) -> bool:
    if isinstance(term, SmoothTerm):
        return written.identity == SmoothTerm(term.inputs, times=term.times).identity
    return isinstance(term, GroupTerm) and written.identity == GroupTerm(term.grouping).identity
