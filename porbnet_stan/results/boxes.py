"""Peaks, integrals and upcrossings of a curve over all its inputs at once, from its units themselves."""

from datetime import timedelta

import numpy as np
import xarray as xr

from porbnet_stan.data.checks import check_box, check_choice, check_number
from porbnet_stan.data.quantities import Box
from porbnet_stan.numerics.networks import Networks
from porbnet_stan.parameters.time_options import places_in_days
from porbnet_stan.results import features
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.quantity import F, time_step
from porbnet_stan.terms.base import Curve
from porbnet_stan.terms.continuation import ContinuedNetworks


class BoxSearch:
    """f within a user's box, which by default spans the data. It answers what a `Section` does."""

    quantity = F

    def __init__(self, ensemble: Ensemble, between: Box | None, scale: str) -> None:
        check_choice("scale", scale, ("response", "link"))
        self.ensemble, self._scale, self._x = ensemble, scale, ensemble.design.inputs
        ((self._curve, self._draws),) = ensemble.drawn(Curve)
        self._corners = np.array([self._x.matrix.min(axis=0), self._x.matrix.max(axis=0)])
        if between is not None:
            box = places_in_days("between", check_box("between", between), self._x)
            if box.size != self._corners.size:
                raise ValueError(f"between must have one pair (low, high) for each of the inputs, {self._x.names}.")
            self._corners = box.T.reshape(2, -1)
        self.ends = ensemble.design.at_inputs(self._corners).x
        ensemble.check_inputs(self.ends, "between")
        self._box = self._curve.x_scaling.points(self._corners).T  # on the sampler's scale, of shape (inputs, 2)

    def extremum(self, sign: int) -> xr.Dataset:
        """Where f times `sign` is highest, and f's height there."""
        ensemble, x = self.ensemble, self._x
        if self._scale != "link" and not ensemble.link.sufficient:
            raise ValueError('Under this family the mean of y is searched along one input. Pass wrt=, or scale="link".')
        places, heights = features.extremum(self._networks(), self._box, sign)
        places = self._curve.x_scaling.to_user(places).clip(*self._corners)
        names = ["location"] if len(x.names) == 1 else [f"location_{name}" for name in x.names]
        found = {name: column.shown(each) for name, column, each in zip(names, x.columns, places.T, strict=True)}
        found["height"] = self._on_scale(heights)
        return xr.Dataset({name: ensemble.by_draw(values) for name, values in found.items()})

    def integral(self, time_unit: str | timedelta | None) -> xr.DataArray:
        ensemble, networks, box, x = self.ensemble, self._networks(), self._box, self._curve.x_scaling
        y, step = ensemble.bound.y_scaling, time_step(self._x, time_unit)
        linked = self._scale == "response" and not ensemble.link.is_identity
        if linked and not ensemble.link.sufficient:
            places, mass = features.quadrature(networks, box)
            points = ensemble.design.at_inputs(x.to_user(places))
            values = np.sum([ensemble.at(points.x[rows]) @ mass[rows] for rows in ensemble.chunks(len(mass))], axis=0)
        elif isinstance(networks, Networks) and not linked:
            values = y.origin * np.ptp(box, axis=1).prod() + y.unit * networks.integral(box)
        else:
            values = features.integral_of(self._on_scale, networks, box)
        return ensemble.by_draw(values * np.prod(x.unit)).rename("integral") / step

    def upcrossings(self, height: float | None) -> xr.DataArray:
        """How often f of one input rises through a height. By default that is f's prior mean."""
        ensemble, level = self.ensemble, 0.0
        if height is not None:
            check_number("height", height, positive=False)
            f = height if self._scale == "link" else ensemble.link.apply(height)
            level = float(ensemble.bound.y_scaling.to_sampler(np.asarray(f)))
        return ensemble.by_draw(features.upcrossings(self._networks(), self._box, level)).rename("upcrossings")

    def _on_scale(self, values: np.ndarray) -> np.ndarray:
        """Values of the networks, on the scale that the user has asked for."""
        f = self.ensemble.bound.y_scaling.to_user(values)
        return f if self._scale == "link" else self.ensemble.link.inverse(f)

    def _networks(self) -> features.Searched:
        """f as a function of the inputs alone, on the sampler's scale, with the prior's part beyond the data."""
        ensemble, curve, scaling, inputs = self.ensemble, self._curve, self._curve.x_scaling, len(self._box)
        # The other terms are linear in the inputs, so their values and slopes at one point settle them.
        origin = ensemble.design.at_inputs(scaling.to_user(np.zeros((1, inputs))))
        level, slopes = np.zeros(ensemble.n_draws), np.zeros((ensemble.n_draws, inputs))
        for term, draws in (each for each in ensemble.terms if each[0] is not curve):
            level += term.evaluate(draws, origin)[:, 0]
            for axis in term.needs & curve.needs:
                slopes[:, axis] += term.differentiate(draws, origin, 1, axis)[:, 0] * scaling.unit[axis]
        networks = curve.networks(self._draws).plus_line(level, slopes if slopes.any() else None)
        continuation = curve.continuation(self._draws, self._box)
        return ContinuedNetworks(networks, continuation) if continuation else networks


def is_one_network(ensemble: Ensemble) -> bool:
    """Whether f is a network in the inputs themselves, plus terms that are linear, so that a box can be searched.

    With one input, a mean of y that f alone does not give is left to a `Section`, which can search it.
    """
    curves = ensemble.bound.mean.numbered(Curve).values()
    return any(not each.warped and (ensemble.link.sufficient or len(each.needs) > 1) for each in curves)
