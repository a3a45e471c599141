"""A new y's distribution at each draw, with its group's effects integrated out.

A group with few rows leaves f uncertain by several noise sds. The density of a y far out then rests on the nearest
draw. Under a normal noise, the effects have a normal conditional, over which the density can be averaged exactly.
"""

from dataclasses import replace

import numpy as np

from porbnet_stan.data.columns import Arrays
from porbnet_stan.data.design import Points
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.terms.group_effects import GroupEffects


def integrate_effects(posterior: Ensemble, points: Points) -> NormalNoise | None:
    """The distribution over the term that has the most effects. It is None for a model to which this does not apply."""
    terms = posterior.drawn(GroupEffects)
    if not terms or posterior.family.correlation or np.any(posterior.design.known.get("censored", 0)):
        return None
    if not isinstance(noise := posterior.independent(points), NormalNoise):
        return None
    term, draws = max(terms, key=lambda pair: len(pair[0].groups) * pair[0].width)
    unit, codes = posterior.bound.y_scaling.unit, points.x[:, term.position]
    root = unit * term.root(draws)
    f, variance = noise.f - unit * term.evaluate(draws, points), noise.sd**2 + np.zeros_like(noise.f)
    for code in np.unique(codes[~np.isnan(codes)]):
        precision, projection = _evidence(posterior, term, draws, code)
        # With effects = root @ z, the conditional precision of the standard normal z has this Cholesky factor.
        factor = np.linalg.cholesky(np.eye(term.width) + root.swapaxes(1, 2) @ precision @ root)
        whitening, rows = np.linalg.solve(factor, root.swapaxes(1, 2)), codes == code
        loadings = whitening @ term.columns(points.x[rows]).T
        f[:, rows] += np.sum(loadings * (whitening @ projection[..., None]), axis=1)
        variance[:, rows] += np.sum(loadings**2, axis=1)
    return replace(noise, f=f, sd=np.sqrt(variance))


def _evidence(posterior: Ensemble, term: GroupEffects, draws: Arrays, code: float) -> tuple[np.ndarray, np.ndarray]:
    """Z'WZ and Z'Wr at each draw, for the columns Z, precisions W and partial residuals r of a group's own rows."""
    design, count, width = posterior.design, posterior.n_draws, term.width
    own = np.flatnonzero(design.x.values[:, term.position] == code)
    precision, projection = np.zeros((count, width**2)), np.zeros((count, width))
    for rows in (own[some] for some in posterior.chunks(len(own))):
        points = design.rows[rows]
        noise, columns = posterior.normal(points), term.columns(points.x)
        others = noise.f - posterior.bound.y_scaling.unit * term.evaluate(draws, points)
        residuals = posterior.family.working_residuals(design.response.values[rows], others, points.known)
        weights = np.broadcast_to(noise.sd**-2.0, others.shape)
        precision += weights @ (columns[:, :, None] * columns[:, None]).reshape(len(rows), -1)
        projection += (weights * residuals) @ columns
    return precision.reshape(count, width, width), projection
