"""Find terms that can stand in for the family's own scatter, so that only the priors divide the two."""

from collections.abc import Iterator

import numpy as np

from porbnet_stan.binding.model import BoundModel
from porbnet_stan.binding.predictor import LinearPredictor
from porbnet_stan.errors import about
from porbnet_stan.terms.group_effects import GroupEffects
from porbnet_stan.terms.product import Product

_FEWEST_REPEATS = 5  # rows beyond the first of each group, unless they are a tenth of all
_MOST_GROUPS = 500  # whose rows are compared


def refuse_lone_rows(bound: BoundModel) -> None:
    """Refuse intercepts for groups of one row, unless something else says how much of the scatter is theirs."""
    family, known, scatter = bound.family.specification, bound.design.known, _scatter(bound)
    for term, codes in _groupings(bound):
        if term.products[0] or np.bincount(codes).max() > 1:
            continue
        cause = f"In the term {term.text}, each group of {term.grouping!r} has one row, so the groups' spread"
        if "trials" in known and known["trials"].max() == 1:
            raise ValueError(f"{cause} leaves no trace in a y of single trials. Leave the term out.")
        if scatter and "known_sd" not in known and not family.correlation and np.ptp(known.get("weights", 1)) == 0:
            raise ValueError(
                f"{cause} cannot be told from the {scatter} of {type(family).__name__}. Leave the term out, "
                f"or fix the family's {scatter}= if you know it."
            )


def confounding_notes(bound: BoundModel) -> list[str]:
    """What the training rows leave to the priors, in a model that is not refused for it."""
    family, design, scatter = bound.family.specification, bound.design, _scatter(bound)
    notes = family.notes(design.known)
    for option in (option for option, each in bound.family.modelled.items() if each.scatter):
        notes += [about(f"The formula for {option}", note) for note in _too_few_rows(bound, bound.parameters[option])]
    if not scatter or family.correlation:
        return notes
    own = f"the {scatter} of {type(family).__name__}"
    for term, codes in _groupings(bound):
        if _mimics_noise(bound, term, codes):
            notes.append(
                f"The groups of {term.grouping!r} have too few rows to tell the spread of {term.text} from {own}. "
                f"The data give their total, and the priors divide it. Simplify the term, or fix {scatter}=."
            )
    if _is_saturated(bound):
        notes.append(
            f"The linear terms can fit every row exactly, so the data cannot tell them from {own}, and the priors "
            f"divide the two. Leave out {_widest(bound).text}, or fix {scatter}=."
        )
    return notes


def _too_few_rows(bound: BoundModel, predictor: LinearPredictor) -> Iterator[str]:
    """Notes on the groups and levels in a parameter's formula that have no second row to show their scatter."""
    for term, codes in _groupings(bound, predictor):
        if np.bincount(codes).max() == 1:
            yield f"Each group of {term.grouping!r} has one row, so {term.text} can only make the tails heavier."
    for position in sorted(predictor.needs & bound.mean.needs):
        if (factor := bound.design.predictors[position]).role == "factor":
            sizes = np.bincount(bound.design.x.values[bound.informative_rows, position].astype(int))
            for code in np.flatnonzero(sizes == 1)[:1]:
                yield (
                    f"The level {factor.label(code)!r} of {factor.name!r} has one row, which f can fit exactly, so its "
                    "scatter comes from the prior alone. Merge it with another level, or write group effects."
                )


def _scatter(bound: BoundModel) -> str | None:
    """The option for the family's own scatter, if it learns one."""
    learns = bound.family.hyperparameters.learns
    parameters = (each for each in bound.family.specification.parameters if each.scatter)
    return next((each.option for each in parameters if learns(each.name) or each.option in bound.parameters), None)


def _groupings(
    bound: BoundModel, predictor: LinearPredictor | None = None
) -> Iterator[tuple[GroupEffects, np.ndarray]]:
    """Each group term of f or of another predictor whose spread is learned, and the group of each informative row."""
    for term in (predictor or bound.mean).numbered(GroupEffects).values():
        if term.products and term.hyperparameters.learns("sd_0"):
            yield term, bound.design.x.values[bound.informative_rows, term.position].astype(int)


def _mimics_noise(bound: BoundModel, term: GroupEffects, codes: np.ndarray) -> bool:
    """Whether one matrix S makes Z S Z' the noise's covariance in every group, for its intercept and slopes Z.

    A few rows that repeat a group would break that, but say next to nothing.
    """
    sizes, width = np.bincount(codes), len(term.means)
    repeats = len(codes) - np.count_nonzero(sizes)
    if not term.products[0] and 0 < repeats < min(_FEWEST_REPEATS, len(codes) / 10):
        return True
    if sizes.max() > width:
        return False
    weights = bound.design.known.get("weights", np.ones(len(codes)))
    z = term.columns(bound.design.x.values[bound.informative_rows])[:, :width] * np.sqrt(weights)[:, None]
    z /= np.abs(z).max(axis=0).clip(1e-300)
    groups = [z[codes == code] for code in np.unique(codes)[:: -(-len(sizes) // _MOST_GROUPS)]]
    products = np.vstack([np.kron(each, each) for each in groups])
    identity = np.concatenate([np.eye(len(each)).ravel() for each in groups])
    return np.allclose(products @ np.linalg.lstsq(products, identity)[0], identity, atol=1e-6)


def _is_saturated(bound: BoundModel) -> bool:
    """Whether the bias and the linear terms have as many independent columns as there are rows."""
    terms, points = bound.mean.numbered(Product).values(), bound.design.rows[bound.informative_rows]
    if not terms or 1 + sum(len(each.labels) for each in terms) < len(points):
        return False
    columns = np.hstack([np.ones((len(points), 1)), *(each.columns(points) for each in terms)])
    return bool(np.linalg.matrix_rank(columns) == len(points))


def _widest(bound: BoundModel) -> Product:
    return max(bound.mean.numbered(Product).values(), key=lambda t: (len(t.codings), len(t.labels)))
