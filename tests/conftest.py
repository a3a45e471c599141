import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

import porbnet_stan as pn

mpl.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def motorcycle():
    return pn.datasets.motorcycle()


@pytest.fixture(scope="session")
def fit(motorcycle):
    """The default call, run until it converges."""
    return pn.PoRBNet().fit("times", "accel", data=motorcycle, seed=1, cores=1, progress=False)


@pytest.fixture
def no_stan(monkeypatch):
    """Fails the test if anything reaches for Stan."""
    monkeypatch.setattr("porbnet_stan.sampling.nuts.prepare_engine", lambda *_: pytest.fail("Stan was started"))
