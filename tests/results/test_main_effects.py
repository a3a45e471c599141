"""A surface's main effects are shown in the smooths of its inputs."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_recovered, flat, quietly
from seeds import seeded

import porbnet_stan as pn

RNG = np.random.default_rng(seeded(0))
TABLE = pd.DataFrame(RNG.random((300, 3)), columns=list("uvw")).assign(k=list("pq") * 150, y=RNG.normal(size=300))
TABLE["v"] = TABLE.v + TABLE.u / 2
# At even steps, the values in a bin are not skewed, so its two places give their average almost exactly.
TABLE[list("uvw")] = TABLE[list("uvw")].rank() / 300 + [0, 1, 0]
SMOOTH = pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=0.4))


def prior_of(*terms):
    model = pn.Additive(f"y ~ {' + '.join(terms)}", priors=dict.fromkeys(terms, SMOOTH))
    return model.sample_prior(TABLE, draws=6, seed=seeded(1))


@pytest.mark.parametrize(
    "terms",
    [
        ("s(u)", "s(log(v))", "s(u, log(v))"),
        ("s(u)", "s(u, v)"),
        ("s(u, by=k)", "s(v, by=k)", "s(u, v, by=k)"),
        ("w:s(u)", "w:s(u, v)"),
        ("s(u)", "s(w)", "s(u, v)", "s(u, v, w)"),
    ],
)
def test_the_surface_has_no_main_effect_left_and_the_whole_is_unchanged(terms):
    prior, rows = prior_of(*terms), TABLE[TABLE.k == "p"] if "by" in terms[0] else TABLE
    others = rows.assign(w=1.0) if ":" in terms[0] else rows
    others = others if len(terms) < 4 else rows[["v"]].merge(rows[["w"]], how="cross")
    averages = [flat(prior.sample_function(others.assign(u=u), terms=terms[-1])).mean(axis=1) for u in (0.2, 0.5, 0.9)]
    assert_close(np.ptp(averages, axis=0), 0, atol=1e-4)
    if "by" not in terms[0] and ":" not in terms[0]:
        assert_close(averages, 0, atol=1e-4)

    named = [*terms, *(["k"] if "by" in terms[0] else []), *(["w"] if ":" in terms[0] else [])]
    for options in ({}, {"derivative": 1, "wrt": "u"}):
        parts = sum(flat(prior.sample_function(TABLE[:9], terms=each, **options)) for each in named)
        assert_close(np.ptp(flat(prior.sample_function(TABLE[:9], **options)) - parts, axis=1), 0, atol=1e-9)


def test_main_effects_have_narrow_bands_and_the_terms_add_up_with_the_bias():
    table = TABLE.assign(v=TABLE.w)
    table["y"] = RNG.normal(np.sin(2 * np.pi * table.u) + 4 * (table.u - 0.5) * np.sin(2 * np.pi * table.v), 0.3)
    model = pn.Additive("y ~ s(u) + s(v) + s(u, v)", family=pn.Gaussian())
    fit, u = quietly(model.fit, table, method="laplace", draws=300, seed=seeded(1)), np.array([0.25, 0.75])

    def main(u):
        return np.sin(2 * np.pi * u) + 4 * (u - 0.5) * np.sin(2 * np.pi * table.v).mean()

    own = fit.sample_function(pd.DataFrame({"u": u}), terms="s(u)")
    assert_recovered(own.values, main(u) - main(table.u).mean(), widest=0.08)
    parts = fit.predict(table[:5], terms=["s(u)", "s(v)", "s(u, v)"])["mean"]
    assert_close(parts + fit.summary().loc["bias", "mean"], fit.predict(table[:5])["mean"])
    assert np.isfinite(fit.predict(pd.DataFrame({"u": [-30.0]}), terms="s(u)")).all(axis=None)
