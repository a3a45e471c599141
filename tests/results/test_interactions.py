"""The check for a missing interaction names the term to add, which then cures it."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import quietly
from seeds import seeded

import porbnet_stan as pn

ROWS = 500


def table(seed=0):
    rng = np.random.default_rng(seeded(seed))
    data = pd.DataFrame(rng.uniform(-1, 1, (ROWS, 2)), columns=["x", "z"]).assign(t=rng.uniform(0, 120, ROWS))
    return data.assign(a=rng.choice(list("pqr"), ROWS), b=rng.choice(list("uv"), ROWS), e=rng.normal(0, 0.3, ROWS))


def misfits(terms, data):
    model = pn.Additive(f"y ~ {terms}", family=pn.Gaussian())
    data = data.drop(columns=[name for name in "xztabe" if not re.search(rf"\b{name}\b", terms)])
    return quietly(model.fit, data, method="laplace", draws=100, seed=seeded(1), progress=False).diagnose().misfits


@pytest.mark.parametrize(
    ("terms", "truth", "cure"),
    [
        ("x + z", "x * z", "x + z + x:z"),
        ("s(x) + z", "z * cos(3 * x)", "s(x) + z + z:s(x)"),
        ("s(x) + s(z)", "cos(3 * z) * cos(3 * x)", "s(x) + s(z) + s(x, z)"),
        ("s(x) + a", "(a == 'p') * cos(3 * x)", "s(x, by=a) + a"),
        ("x + a", "(a == 'p') * x", "x + a + x:a"),
        ("a + b", "(a == 'p') * (b == 'u') * 1.5", "a + b + a:b"),
        ("t + s(t, period=12)", "t / 60 * cos(t * 0.5236)", "t + s(t, period=12) + t:s(t, period=12)"),
        ("b + s(t, period=12)", "(b == 'u') * cos(t * 0.5236)", "b + s(t, by=b, period=12)"),
    ],
)
def test_the_missing_term_is_named(terms, truth, cure):
    data = table().assign(y=lambda t: t.eval(truth) + t.e)
    text = misfits(terms, data)[0]
    if change := re.search("Replace (.*) with (.*) in the formula", text):
        changed = terms.replace(change[1], change[2])
    else:
        changed = f"{terms} + {re.search('Add (.*) to the formula', text)[1]}"
    assert changed == cure
    assert not any("interaction" in each for each in misfits(changed, data))


def test_an_additive_table_with_related_inputs_and_an_uneven_noise_has_none():
    data = table(1).assign(z=lambda t: t.x + t.z / 2)
    data["y"] = np.sin(3 * data.x) + data.z**2 + (data.a == "p") + data.e * np.exp(data.x * data.z)
    assert not any("interaction" in each for each in misfits("s(x) + s(z) + a + b + t", data))
