"""Terms and families can be added from outside the code that samples, summarises and stores them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from examples import TABLE
from helpers import quick_fit, quietly

import porbnet_stan as pn
from porbnet_stan.binding.draws import Draws
from porbnet_stan.data.scaling import Scaling
from porbnet_stan.families.base import Family, Spread
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.results.posterior import Posterior
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for


@dataclass(frozen=True, kw_only=True)
class Replicated(Family):
    """y is the mean of some replicates, each of which has a noise of the sd ``scatter``."""

    replicates: str

    @property
    def _known(self):
        return {"replicates": self.replicates}

    def _spread(self, y, known):
        return Spread(y, y.mean(), 0.0)

    def _hyperparameters(self, y_unit):
        return [Hyperparameter("scatter", pn.priors.HalfNormal(sd=3), in_stan=False)]

    def _distribution(self, f, values, known):
        return NormalNoise(f, values["scatter"] / np.sqrt(known["replicates"]))


@move_for(Replicated)
class ReplicatedMove(Likelihood):
    def augment(self, state, settling, rng):
        f = self.f(state)
        values = self._slice(state.values, "scatter", lambda trial: self.total(f, trial), rng)
        rows = self.merge(self.known["replicates"] / values["scatter"] ** 2, self.y - self.offset)
        return state._replace(values=values), rows, {}

    def log_likelihood(self, state):
        return self.total(self.f(state), state.values)

    def total(self, f, values):
        family = self.prior.family.specification
        return family._distribution(self.offset + f, values, self.known).log_density(self.y).sum()


def test_a_family_needs_only_its_specification_and_its_move(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(150), "n": rng.integers(1, 30, 150)})
    table["y"] = rng.normal(5 + np.sin(6 * table.x), 0.8 / np.sqrt(table.n))
    fit = quick_fit(pn.PoRBNet(family=Replicated(replicates="n")), "x", "y", data=table, warmup=60, draws=60)
    mean, sd = fit.summary().loc["scatter", ["mean", "sd"]]
    assert abs(mean - 0.8) < 3.5 * sd < 0.25
    band = fit.predict(table, kind="observation")
    assert 0.8 < table.y.between(band["lower"], band["upper"]).mean() < 0.98
    assert fit.plot().axes[0].get_ylabel() == "y"

    fit.save(tmp_path / "fit.nc")
    longer, again = (
        quietly(pn.extend, each, draws=2, cores=1, progress=False) for each in (fit, pn.load(tmp_path / "fit.nc"))
    )
    pd.testing.assert_frame_equal(again.summary(), longer.summary())


def test_a_family_without_a_move_is_named(no_stan):
    @dataclass(frozen=True)
    class Idle(Family):
        _spread, _distribution = Replicated._spread, Replicated._distribution

    with pytest.raises(TypeError, match="no move for the family Idle"):
        pn.PoRBNet(family=Idle()).fit("x", "y", data=TABLE)


def test_a_file_holds_several_smooths_and_results_add_them_up(tmp_path):
    model, new = pn.PoRBNet(intensity=pn.ConstantIntensity()), TABLE[3:6]
    fits = [quick_fit(model, name, "y", data=TABLE, warmup=5, draws=5) for name in ("x", "z")]
    first, second = (fit._ensemble for fit in fits)
    bound = replace(
        first.bound,
        design=model._read(["x", "z"], "y", TABLE, "raise"),
        x_scaling=Scaling(np.zeros(2), np.ones(2)),
        terms=(*first.bound.terms, replace(second.bound.terms[0], columns=(1,))),
    )
    draws = Draws(10, (*first.draws.terms, second.draws.terms[0]), first.draws.family, first.draws.statistics)
    pn.Fit(Posterior(bound, draws, first.run)).save(tmp_path / "fit.nc")

    both, bias = pn.load(tmp_path / "fit.nc"), fits[1].to_arviz(["posterior"])["posterior"]["bias"]
    expected = fits[0].sample_function(new).values + (fits[1].sample_function(new) - bias).values
    np.testing.assert_allclose(both.sample_function(new), expected, equal_nan=False)
    for name, fit in zip(("x", "z"), fits, strict=True):
        slope = fit.sample_function(new, derivative=1)
        np.testing.assert_allclose(both.sample_function(new, derivative=1, wrt=name), slope, equal_nan=False)
    with pytest.raises(ValueError, match=r"'z'.* outside the model's region"):
        both.predict(new.assign(z=100))
