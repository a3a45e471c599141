import gc

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be limited)
from hypothesis import settings
from seeds import seeded
from threadpoolctl import threadpool_limits

import porbnet_stan as pn

mpl.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("longest") is None)
    gc.freeze()  # Every full collection would otherwise walk through all that has been imported.


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """There is a worker on each core already. A test of BLAS's threads must raise the limit for itself."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def motorcycle():
    return pn.datasets.motorcycle()


@pytest.fixture(scope="session")
def fit(motorcycle):
    """The paper's model, run until it converges."""
    model = pn.PoRBNet(family=pn.Gaussian())
    with pytest.warns(pn.MisfitWarning, match=r"Gaussian\(sd='~ s\(times\)'\)"):
        return model.fit("times", "accel", data=motorcycle, seed=seeded(1), cores=1, progress=False)


@pytest.fixture
def no_stan(monkeypatch):
    """Fails the test if anything reaches for Stan."""
    monkeypatch.setattr("porbnet_stan.sampling.nuts.prepare_engine", lambda *_: pytest.fail("Stan was started"))
