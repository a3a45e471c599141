"""The public methods that ask about the shape of a whole curve: its extremes, its integral and its crossings."""

from collections.abc import Hashable, Sequence
from datetime import timedelta

import xarray as xr

from porbnet_stan.data.containers import Source
from porbnet_stan.data.quantities import Box
from porbnet_stan.results.boxes import BoxSearch, is_one_network
from porbnet_stan.results.ensemble import Ensemble
from porbnet_stan.results.sections import Section


class Shapes:
    """Each method gives one answer for each draw, with the dimensions (chain, draw)."""

    ensemble: Ensemble

    def sample_maximum(
        self,
        *,
        between: Box | None = None,
        scale: str = "response",
        wrt: Hashable = None,
        at: Source = None,
        derivative: int = 0,
        time_unit: str | timedelta | None = None,
        terms: str | Sequence[str] = "all",
    ) -> xr.Dataset:
        """Draws of where f or a derivative is highest, and how high.

        A covariate that is also an input is not held, so its line is part of f here as it is in `predict`.

        Parameters
        ----------
        between : (low, high), or one pair for each input, optional
            Where to look; by default, over the range of the data. The maximum may lie at an end.
        wrt : str or int, optional
            The one input to move along, which is needed only if there is a choice. Without it or any later option, a
            model that has no formula is searched along all its inputs at once.
        at : dict, optional
            The values at which to hold other columns. Those not named are held at their means or first categories, and
            group effects at zero.
        scale, derivative, time_unit, terms
            As for `sample_function`.

        Returns
        -------
        Dataset
            ``location`` and ``height``, with dimensions (chain, draw). In a search along several inputs, each has its
            own ``location_<name>``. Dates that have a time zone are in UTC.
        """
        return self._search(between, scale, wrt, at, terms, derivative, time_unit).extremum(1)

    def sample_minimum(
        self,
        *,
        between: Box | None = None,
        scale: str = "response",
        wrt: Hashable = None,
        at: Source = None,
        derivative: int = 0,
        time_unit: str | timedelta | None = None,
        terms: str | Sequence[str] = "all",
    ) -> xr.Dataset:
        """Draws of where f or a derivative is lowest, and how low. See `sample_maximum`."""
        return self._search(between, scale, wrt, at, terms, derivative, time_unit).extremum(-1)

    def sample_integral(
        self,
        *,
        between: Box | None = None,
        time_unit: str | timedelta | None = None,
        scale: str = "response",
        wrt: Hashable = None,
        at: Source = None,
        derivative: int = 0,
        terms: str | Sequence[str] = "all",
    ) -> xr.DataArray:
        """Draws of the integral of f, with dimensions (chain, draw), in the units of y times those of x.

        Over all the inputs of one network it is exact, unless a link bends it. Otherwise it comes from quadrature.

        Parameters
        ----------
        between, scale, wrt, at, derivative, terms
            As for `sample_maximum`.
        time_unit : str or Timedelta, optional
            For dates, the unit in which to measure x. The default is a day.
        """
        search = self._search(between, scale, wrt, at, terms, derivative, time_unit if derivative else None)
        return search.integral(time_unit)

    def sample_crossing(
        self,
        *,
        height: float | None = None,
        fraction: float | None = None,
        between: Box | None = None,
        scale: str = "response",
        wrt: Hashable = None,
        at: Source = None,
        terms: str | Sequence[str] = "all",
    ) -> xr.DataArray:
        """Draws of where f first reaches a level, from above or below, with dimensions (chain, draw).

        A draw that never does gives NaN, or for dates NaT. Give one of the first two parameters.

        Parameters
        ----------
        height : float, optional
            The level itself.
        fraction : float, optional
            The level lies this far, from 0 to 1, on the way from each draw's value at the start of `between` to its
            value at the end. For a dose and its response, 0.5 gives the dose for half the effect.
        between, scale, wrt, at, terms
            As for `sample_maximum`, along one input.
        """
        section = Section(self.ensemble, between, scale, wrt, at, terms)
        self.ensemble.warn_if_unreliable(section.ends, section.quantity)
        return section.crossing(height, fraction)

    def sample_upcrossings(
        self,
        *,
        between: Box | None = None,
        height: float | None = None,
        scale: str = "response",
        wrt: Hashable = None,
        at: Source = None,
        terms: str | Sequence[str] = "all",
    ) -> xr.DataArray:
        """Draws of how often f rises through a height along one input, with dimensions (chain, draw).

        For a Gaussian process and its own mean, the expected count is the interval's length over 2π lengthscale.

        Parameters
        ----------
        between, scale, wrt, at, terms
            As for `sample_maximum`.
        height : float, optional
            By default, the prior mean of f.
        """
        if self._is_of_whole(wrt, at, terms) and (inputs := len(self.ensemble.design.inputs.names)) > 1:
            raise ValueError(f"Upcrossings are counted along one input, and x has {inputs}. Name it with wrt=.")
        return self._search(between, scale, wrt, at, terms).upcrossings(height)

    def _is_of_whole(self, wrt: Hashable, at: object, terms: str | Sequence[str]) -> bool:
        """Whether a question concerns all of one network. Otherwise it is one along a single input."""
        return wrt is None and at is None and terms == "all" and is_one_network(self.ensemble)

    def _search(
        self,
        between: Box | None,
        scale: str,
        wrt: Hashable,
        at: object,
        terms: str | Sequence[str],
        derivative: int = 0,
        time_unit: str | timedelta | None = None,
    ) -> BoxSearch | Section:
        """What answers a question. This warns the caller of the public method if an edge bears on it."""
        ensemble = self.ensemble
        search: BoxSearch | Section
        if derivative == 0 and time_unit is None and self._is_of_whole(wrt, at, terms):
            search = BoxSearch(ensemble, between, scale)
        else:
            search = Section(ensemble, between, scale, wrt, at, terms, derivative, time_unit)
        ensemble.warn_if_unreliable(search.ends, search.quantity, depth=2)
        return search
