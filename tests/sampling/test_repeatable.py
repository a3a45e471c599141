"""A seed gives the same draws in another process, whatever its fresh memory holds."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from examples import EXAMPLES, TABLE
from helpers import assert_same, quick_fit

import porbnet_stan as pn

NAMES = ("student", "paper", "serial", "additive")


def draws():
    fits = [quick_fit(pn.PoRBNet(), ["x", "z"], "y", data=TABLE), *(EXAMPLES[name]() for name in NAMES)]
    return [fit.sample_function(TABLE[:3]).values.tolist() for fit in fits]


@pytest.mark.calibration
def test_no_draw_depends_on_memory_that_was_never_written():
    """With these settings glibc fills each allocation with bytes that read as −5e303, and lays them out otherwise."""
    environment = os.environ | {"MALLOC_PERTURB_": "1", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for there, here in zip(json.loads(result.stdout), draws(), strict=True):
        assert_same(there, here)


if __name__ == "__main__":
    print(json.dumps(draws()))
