"""Machine code that is kept between processes is never that of older source."""

import importlib
import shutil
import sys

import numba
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
    monkeypatch.setenv("PORBNET_STAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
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


def test_the_code_goes_to_the_packages_cache_and_serves_a_copy_of_the_source(fresh, tmp_path, monkeypatch):
    assert fresh()(10) == 21
    assert {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nb?")} == {"cache"}
    shutil.copytree(tmp_path / "trial", tmp_path / "copy" / "trial", copy_function=shutil.copyfile)
    monkeypatch.syspath_prepend(tmp_path / "copy")
    copy = fresh()
    assert copy.py_func.__code__.co_filename == str(tmp_path / "copy" / "trial" / "caller.py")
    assert (copy(10), sum(copy.stats.cache_hits.values())) == (21, 1)


def test_the_folder_that_a_user_gave_numba_comes_first(fresh, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "own"))
    assert fresh()(10) == 21
    assert {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nb?")} == {"own"}


def test_a_cache_that_cannot_be_made_costs_only_the_keeping(fresh, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way, which stops root too")
    assert fresh()(10) == 21
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_full_disk_costs_only_the_keeping(fresh, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert fresh()(10) == 21
