"""Terms and families can be added from outside the code that samples, summarises and stores them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from helpers import assert_recovered, posterior_of, quick_fit, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.families.base import Family, Spread
from porbnet_stan.families.gaussian import NormalNoise
from porbnet_stan.parameters.hyperparameters import Hyperparameter
from porbnet_stan.sampling.collapsed.likelihoods.base import Likelihood, move_for
from porbnet_stan.sampling.rows import Observations


@dataclass(frozen=True, kw_only=True)
class Replicated(Family):
    """y is the mean of some replicates, each of which has a noise of the sd ``scatter``."""

    replicates: str

    @property
    def known(self):
        return {"replicates": self.replicates}

    def spread(self, y, known):
        return Spread(y, y.mean(), 0.0)

    def hyperparameters(self, y_unit):
        return [Hyperparameter("scatter", pn.priors.HalfNormal(sd=3), in_stan=False)]

    def distribution(self, f, values, known):
        return NormalNoise(f, values["scatter"] / np.sqrt(known["replicates"]))


@move_for(Replicated)
class ReplicatedMove(Likelihood):
    def augment(self, state, settling, rng):
        f = self.f(state)
        values = self._slice(state.values, "scatter", lambda trial: self.total(f, trial), rng)
        observations = Observations(self.known["replicates"] / values["scatter"] ** 2, self.y - self.offset)
        return state._replace(values=values), observations, {}

    def log_likelihood(self, state):
        return self.total(self.f(state), state.values)

    def total(self, f, values):
        family = self.prior.family.specification
        return family.distribution(self.offset + f, values, self.known).log_density(self.y).sum()


def replicates():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"x": rng.random(150), "n": rng.integers(1, 30, 150)})
    return table.assign(y=rng.normal(5 + np.sin(6 * table.x), 0.8 / np.sqrt(table.n)))


def test_a_family_needs_only_its_specification_and_its_move(tmp_path):
    table = replicates()
    fit = quick_fit(pn.PoRBNet(family=Replicated(replicates="n")), "x", "y", data=table, warmup=60, draws=60)
    assert_recovered(posterior_of(fit, "scatter"), 0.8, widest=0.075)
    band = fit.predict(table, kind="observation")
    assert 0.8 < table.y.between(band["lower"], band["upper"]).mean() < 0.98
    assert fit.plot().axes[0].get_ylabel() == "y"

    fit.save(tmp_path / "fit.nc")
    longer, again = (
        quietly(pn.extend, each, draws=2, cores=1, progress=False) for each in (fit, pn.load(tmp_path / "fit.nc"))
    )
    pd.testing.assert_frame_equal(again.summary(), longer.summary())


def test_a_family_without_a_move_of_its_own_gets_the_general_one():
    @dataclass(frozen=True, kw_only=True)
    class Idle(Family):
        replicates: str
        known, spread = Replicated.known, Replicated.spread
        hyperparameters, distribution = Replicated.hyperparameters, Replicated.distribution

    fit = quick_fit(pn.PoRBNet(family=Idle(replicates="n")), "x", "y", data=replicates(), warmup=60, draws=60)
    assert_recovered(posterior_of(fit, "scatter"), 0.8, widest=0.075)
