"""A formula for a family's parameter has the prior that it states."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, bind
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.binding.confounding import confounding_notes

RNG = np.random.default_rng(seeded(0))
TABLE = pd.DataFrame({"x": RNG.random(60), "a": ["p", "q"] * 30, "g": list("abcdef") * 10, "y": RNG.normal(size=60)})


def test_observations_scatter_with_the_sd_of_their_own_row():
    sd = pn.Formula("~ a", priors={"a": 0.5}, bias_mean=np.log(3), bias_sd=1e-9)
    model = pn.Additive("y ~ 1", family=pn.Gaussian(sd=sd), bias_mean=0, bias_sd=1e-9)
    found = model.sample_prior(TABLE, draws=20_000, seed=seeded(1)).predict(TABLE[:2], kind="observation")["sd"]
    assert found.tolist() == pytest.approx([3, 3 * np.exp(0.5**2)], rel=0.03)


def test_the_terms_add_up_to_the_logarithm_in_the_users_units():
    formula = pn.Formula("~ a", priors={"a": 0.5}, bias_mean=2, bias_sd=1)
    for family, name in ((pn.Gaussian(sd=formula), "sd"), (pn.NegativeBinomial(dispersion=formula), "dispersion")):
        table = TABLE.assign(y=1000 * np.arange(60))
        prior = pn.PoRBNet(family=family).sample_prior("x", "y", data=table, draws=2000, seed=seeded(1))
        logs = prior.sample_function(table[["a"]][:2], parameter=name, scale="link").values[0]
        assert_close(np.exp(logs), prior.sample_function(table[:2], parameter=name).values[0])
        assert logs.mean(axis=0) == pytest.approx([2, 2], abs=4.5 * np.sqrt(1.25 / 2000))
        assert [logs[:, 0].std(), np.diff(logs).std()] == pytest.approx([1, 0.5], rel=4.5 / np.sqrt(4000))


def test_the_stated_model_has_every_default_and_binds_to_itself():
    stated = bind(pn.Additive("y ~ s(x)", family=pn.Gaussian(sd="~ a + s(x) + (1 | g)")), None, None, TABLE).model
    priors = stated.family.sd.priors
    assert (priors["a"], priors["s(x)"].amplitude.median, priors["(1 | g)"].sd) == (1.25, 0.3, 0.5)
    assert (stated.family.sd.bias_mean, stated.family.sd.bias_sd) == pytest.approx((np.log(TABLE.y.std(ddof=0) / 3), 2))
    assert bind(stated, None, None, TABLE).model == stated


def test_an_observation_can_be_predicted_wherever_f_can():
    model = pn.PoRBNet(region=(-5, 6), family=pn.Gaussian(sd="~ s(x)"))
    prior = model.sample_prior(TABLE.x.to_numpy(), draws=20, seed=seeded(1))
    assert np.isfinite(prior.predict_quantiles([-3, 4], 0.5)).all(axis=None)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("y ~ a", "no response"),
        ("a", "no response"),
        ("~ exp(x)", "Cannot use"),
        ("~ s(X)", "There is no column 'X' .* Did you mean x"),
        ("~ s(a)", "needs numbers"),
        ("~ log(z)", "must be above 0"),
        ("~ s(y)", "uses the response"),
        ("~ (1 | one)", "only one group"),
        ("~ one", "is constant"),
        ("~ s(x, period='year')", "the period is a number"),
    ],
)
@pytest.mark.parametrize("plain", [False, True])
def test_a_mistake_is_refused_under_the_parameters_name(text, complaint, plain):
    table = TABLE.assign(y=np.exp(TABLE.y), z=TABLE.y, one="same")

    def attempt():
        family = pn.Gamma(shape=text)
        if plain:
            return bind(pn.PoRBNet(family=family), "x", "y", table)
        return bind(pn.Additive("y ~ s(x)", family=family), None, None, table)

    with pytest.raises((TypeError, ValueError), match=f"^The formula for shape: .*{complaint}"):
        attempt()


def test_what_cannot_go_with_a_formula_is_refused():
    family = pn.Gaussian(sd="~ a")
    with pytest.raises(ValueError, match="leave out varying=True"):
        pn.Gaussian(sd="~ a", varying=True)
    with pytest.raises(ValueError, match="constant Gaussian noise"):
        pn.baselines.GP(family=family)
    with pytest.raises(TypeError, match="Name x, and pass data="):
        pn.PoRBNet(family=family).sample_prior(TABLE[["x", "a"]])
    with pytest.raises(ValueError, match="does not cover a formula"):
        pn.PoRBNet(family=family).fit("x", "y", data=TABLE, sampler="paper", progress=False)
    with pytest.raises(ValueError, match="each group of 'x' has one row"):
        bind(pn.Additive("y ~ (1 | x)", family=family), None, None, TABLE)


def test_rows_too_few_to_show_a_scatter_get_a_note():
    table = TABLE.assign(a=["r", *TABLE.a[1:]], row=np.arange(60))
    groups, level = confounding_notes(
        bind(pn.Additive("y ~ a", family=pn.Gaussian(sd="~ a + (1 | row)")), None, None, table)
    )
    assert groups.startswith("The formula for sd: Each group of 'row' has one row")
    assert level.startswith("The formula for sd: The level 'r' of 'a' has one row")
