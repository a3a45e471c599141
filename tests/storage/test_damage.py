"""Loading a damaged file ends, with an error that names it or with the very records of the sound one."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from helpers import X, Y, quick_fit

import porbnet_stan as pn

# HDF5 cannot be interrupted, so the files are read in a process that can be killed.
SCRIPT = """
import re, sys
from pathlib import Path
from porbnet_stan.storage.netcdf import read_file
from porbnet_stan.storage.tree import digest, split

path, stride = Path(sys.argv[1]), int(sys.argv[2])
content, sound = path.read_bytes(), digest(split(read_file(path)._asdict()))
starts = set(range(0, len(content), stride))
for heap in re.finditer(b"GCOL", content):
    starts |= set(range(heap.start() // 512 * 512, heap.start() + 4096, 512))
refused = 0
for start in sorted(starts):
    path.write_bytes((content[:start] + bytes(512) + content[start + 512 :])[: len(content)])
    try:
        found = read_file(path)
    except ValueError as error:
        assert str(path) in str(error), (start, error)
        refused += 1
    else:
        assert digest(split(found._asdict())) == sound, start
print(refused)
"""
RELEASED = [min(each.glob("*.nc")) for each in sorted((Path(__file__).parent / "files").iterdir())]


def count_refusals(path, stride=512 * 41):
    command = [sys.executable, "-c", SCRIPT, str(path), str(stride)]
    return int(subprocess.run(command, timeout=240, check=True, stdout=subprocess.PIPE).stdout)


def test_a_zeroed_sector_in_a_fit(tmp_path):
    quick_fit(pn.PoRBNet(), X, Y).save(tmp_path / "fit.nc")
    assert count_refusals(tmp_path / "fit.nc") > 2


@pytest.mark.slow
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.parent.name)
def test_a_zeroed_sector_in_a_file_of_a_release(path, tmp_path):
    assert count_refusals(shutil.copy(path, tmp_path)) > 2


def test_a_damaged_group_of_chains_is_not_taken_for_none(tmp_path):
    quick_fit(pn.PoRBNet(), X, Y).save(path := tmp_path / "fit.nc")
    with h5py.File(path) as file:
        start = h5py.h5o.get_info(file["porbnet_stan_sampler"].id).addr
    content = bytearray(path.read_bytes())
    content[start : start + 16] = bytes(16)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="truncated or damaged"):
        pn.load(path)


def test_a_damaged_checkpoint_is_named_and_left_as_it_is(tmp_path):
    quick_fit(pn.PoRBNet(), X, Y, checkpoint=(path := tmp_path / "run.nc"))
    content = bytearray(path.read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 512] = bytes(512)
    path.write_bytes(content)
    script = "import sys, porbnet_stan as pn; pn.PoRBNet().fit(range(9), [1, 3, 2] * 3, checkpoint=sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", script, path], timeout=120, capture_output=True, text=True)
    assert f"{path} is truncated or damaged" in result.stderr
    assert path.read_bytes() == content
