"""Bad input gets an error that names its cause, before Stan starts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import porbnet_stan as pn
from porbnet_stan.models.reading import Reading, read_arrays
from porbnet_stan.priors import Gamma, HalfNormal, LogNormal, Normal

pytestmark = pytest.mark.usefixtures("no_stan")

TABLE = pd.DataFrame({"dose": [1.0, 2, 2, 4, 5], "effect": [3.0, 1, 4, 1, 5]}, index=list("abcde"))
DOSE, EFFECT = TABLE["dose"], TABLE["effect"]


def read(x, y, data=None):
    design = read_arrays(x, y, data, pn.Gaussian(), Reading())
    return design.inputs, design.y


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        (DOSE.mask(DOSE == 2), EFFECT, ValueError, "'dose'.* 2 missing .* row b"),
        (DOSE, EFFECT.astype("Int64").mask(DOSE == 5), ValueError, "'effect'.* 1 missing .* row e"),
        (DOSE, [1, 2, None, 4, 5], ValueError, "y has 1 missing"),
        (np.ma.masked_equal([1, 2, -99, 4, 5], -99), EFFECT, ValueError, "x has 1 missing"),
        (DOSE, EFFECT.replace(4, -np.inf), ValueError, "'effect'.* 1 infinite .* row c"),
        (DOSE, [1, 2, 3], ValueError, "'dose'.* has 5 rows, but y has 3"),
        (DOSE, EFFECT[::-1], ValueError, "'dose'.*'effect'.* different indexes"),
        (DOSE * 0, EFFECT, ValueError, "'dose'.* is constant"),
        (DOSE, EFFECT * 0, ValueError, "'effect'.* is constant"),
        (DOSE[:2], EFFECT[:2], ValueError, "at least 3 complete rows.*'dose'"),
        ([], [], ValueError, "x has no rows"),
        (DOSE, EFFECT * 1e200, ValueError, "'effect'.* Change its units"),
        (DOSE.astype(str), EFFECT, TypeError, "'dose'.* real numbers"),
        (DOSE.astype("category"), EFFECT, TypeError, "'dose'.* real numbers"),
        (DOSE, pd.date_range("2020-01-01", periods=5), TypeError, "y must hold real numbers"),
        (DOSE, EFFECT + 1j, TypeError, "'effect'.* real numbers"),
        (TABLE, EFFECT, ValueError, "x includes 'effect', which is y itself"),
        (DOSE, TABLE, ValueError, "y must be a single column, but it has 2"),
        (np.eye(5)[:, :4], EFFECT, ValueError, "x has 4 columns, and a PoRB-Net takes at most 3.*linear="),
        ([[1], [2, 3], [4]], [1, 2, 3], ValueError, "x must be a single column"),
        ("dose", "effect", TypeError, "data="),
        (DOSE, None, TypeError, "y is missing"),
    ],
)
def test_bad_data(x, y, error, message):
    with pytest.raises(error, match=message):
        pn.PoRBNet().fit(x, y)


@pytest.mark.parametrize(
    ("x", "data", "error", "message"),
    [
        ("Dose", TABLE, ValueError, r"no column 'Dose' for x. The columns are \['dose', 'effect'\]"),
        (["dose", "dose"], TABLE, ValueError, "x names a column twice"),
        ("dose", pd.concat([TABLE, DOSE], axis=1), ValueError, "x must be a single column"),
        ("dose", TABLE.to_numpy(), TypeError, "data must be a pandas DataFrame"),
    ],
)
def test_bad_column_names(x, data, error, message):
    with pytest.raises(error, match=message):
        pn.PoRBNet().fit(x, "effect", data=data)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        *((pn.PoRBNet, "amplitude", bad) for bad in (0, -1, np.nan, "1", True, Normal(mean=-9, sd=1))),
        *((pn.PoRBNet, "region", bad) for bad in ((1, 0), (0, np.inf), 3, (0, 1, 2), "ab")),
        *((pn.PoRBNet, "intensity", bad) for bad in ("cox", pn.CoxIntensity, None)),
        (pn.PoRBNet, "family", "gaussian"),
        (pn.PoRBNet, "s0", 0),
        (pn.PoRBNet, "bias_sd", HalfNormal(sd=1)),
        (pn.PoRBNet, "bias_mean", np.inf),
        (pn.Gaussian, "sd", -0.1),
        (pn.ConstantIntensity, "lengthscale", 0),
        (pn.ConstantIntensity, "squared_intensity", np.inf),
        (pn.FixedIntensity, "lengthscale", 0.3),
        (pn.CoxIntensity, "min_lengthscale", LogNormal(median=1, sigma=1)),
        (pn.CoxIntensity, "gp_mean", np.nan),
        (pn.CoxIntensity, "gp_sd", 0),
        (pn.CoxIntensity, "gp_lengthscale", -2),
        (pn.CoxIntensity, "kernel", "rbf"),
        (HalfNormal, "sd", 0),
        (lambda shape: Gamma(shape=shape, rate=1), "shape", -1),
        (lambda sigma: LogNormal(median=1, sigma=sigma), "sigma", 0),
        (
            lambda lengthscale: pn.ConstantIntensity(lengthscale=lengthscale, squared_intensity=1),
            "lengthscale",
            1,
        ),
    ],
)
def test_bad_specifications(kind, option, value):
    with pytest.raises((ValueError, TypeError), match=option):
        kind(**{option: value})


@pytest.mark.parametrize(
    ("option", "value"),
    [("chains", 0), ("chains", 2.5), ("cores", -1), ("draws", 0), ("warmup", -1), ("seed", -1), ("seed", "1"),
     ("sampler", "gibbs"), ("engine", "pystan")],
)  # fmt: skip
def test_bad_options(option, value):
    with pytest.raises((ValueError, TypeError), match=option):
        pn.PoRBNet().fit(DOSE, EFFECT, **{option: value})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pn.PoRBNet(region=(2, 9)), "region=.* must contain all of x .*'dose'"),
        (pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=1e-5)), "limit is 2,000.* longer lengthscale"),
        (pn.PoRBNet(s0=1e-4), "larger s0"),
        (pn.PoRBNet(intensity=pn.CoxIntensity(gp_lengthscale=1e-4)), "gp_lengthscale .* too short"),
        (
            pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: x - 2)),
            "lengthscale function gives -",
        ),
        (pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: 1 if x > 0 else 2)), "np.vectorize"),
        (pn.PoRBNet(intensity=pn.FixedIntensity(lengthscale=lambda x: [1, 2])), "one number for each"),
    ],
)
def test_models_that_do_not_suit_the_data(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(DOSE, EFFECT)


def test_the_papers_sampler_refuses_a_bound_that_it_cannot_afford():
    with pytest.raises(ValueError, match="Raise min_lengthscale"):
        pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=0.001)).fit(DOSE, EFFECT, sampler="paper")


@given(st.lists(st.integers(-1000, 1000), min_size=3, max_size=12).filter(lambda values: len(set(values)) > 1))
def test_every_container_is_read_alike(values):
    forms = [
        values,
        tuple(values),
        np.array(values, dtype=np.int16),
        np.array(values, dtype=np.float32)[:, None],
        np.array(values, dtype=object),
        pd.Series(values, dtype="Int64"),
        pd.Index(values),
        pd.array(values, dtype="Float32"),
        pl.Series(values),
        pl.DataFrame({"v": values}),
        pd.DataFrame({"v": values}),
    ]
    pairs = [read(form, form) for form in forms]
    pairs += [read(x, "v", data) for x in ("v", ["v"]) for data in ({"v": values}, *forms[-2:])]
    for x, y in pairs:
        assert x.values.tolist() == y.values.tolist() == values


def test_later_changes_to_the_callers_array_do_not_reach_the_model():
    x = np.arange(4.0)
    column, _ = read(x, x)
    x[:] = 0
    assert column.values.tolist() == [0, 1, 2, 3]
