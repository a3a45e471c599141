"""Machine code that is kept between processes is never that of older source."""

import importlib
import sys

import pytest
from numba.core import caching

from porbnet_stan.numerics import compiled

CALLER = """
from porbnet_stan.numerics.compiled import compiled
from trial.callee import scaled


@compiled
def answer(x):
    return scaled(x) + 1
"""
CALLEE = """
from porbnet_stan.numerics.compiled import leaf
from trial.constants import FACTOR


@leaf
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Imports the function anew, as the next process would."""
    (package := tmp_path / "trial").mkdir()
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE, "constants": "FACTOR = 2"}.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load():
        compiled._fingerprint.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "trial"]:
            del sys.modules[name]
        return importlib.import_module("trial.caller").answer

    return load


def test_a_change_to_a_callee_or_a_constant_in_another_file_is_compiled_and_no_change_is_not(fresh, tmp_path):
    assert fresh()(10) == 21
    again = fresh()
    assert (again(10), sum(again.stats.cache_hits.values())) == (21, 1)
    (tmp_path / "trial" / "callee.py").write_text(CALLEE.replace("* x", "* x * x"))
    assert fresh()(10) == 201
    (tmp_path / "trial" / "constants.py").write_text("FACTOR = 3")
    assert fresh()(10) == 301


def test_a_full_disk_costs_only_the_keeping(fresh, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert fresh()(10) == 21
