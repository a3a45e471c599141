"""A full disk or another process costs neither a fit nor a file."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest
from examples import EXAMPLES, TABLE, answers, example

import porbnet_stan as pn
from porbnet_stan.cli import main


@contextmanager
def room_for(size):
    """The system refuses to let any file grow beyond this, as it would on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("method", "size"), [("save", 0), ("save", 3000), ("save", 100_000), ("report", 3000)])
def test_a_full_disk_raises_and_leaves_the_fit_and_the_earlier_file_whole(tmp_path, method, size):
    fit, path = example("student"), tmp_path / "output"
    path.write_text("earlier")
    expected = answers(fit)
    with pytest.raises(OSError, match=r"too large: .*output'"), room_for(size):
        getattr(fit, method)(path)
    assert (path.read_text(), os.listdir(tmp_path), answers(fit)) == ("earlier", ["output"], expected)


def test_a_checkpoint_that_cannot_be_written_warns_once_and_the_run_goes_on(tmp_path):
    expected = answers(example("student"))
    with pytest.warns(UserWarning, match=r"run.nc could not be updated \(File too large\)") as caught, room_for(3000):
        fit = EXAMPLES["student"](checkpoint=tmp_path / "run.nc")
    assert (len(caught), answers(fit), os.listdir(tmp_path)) == (1, expected, [])


def test_the_command_writes_what_it_can_when_one_output_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE[["x", "y"]].to_csv("rows.csv", index=False)
    example("student")  # Stan is compiled while there is room
    command = "fit rows.csv --x x --y y --save fit.nc --predictions out.csv --cores 1 --warmup 2 --draws 2"
    with room_for(20_000):
        status = main(command.split())
    out, errors = capsys.readouterr()
    assert (status, "noise_sd" in out, sorted(os.listdir())) == (1, True, ["out.csv", "rows.csv"])
    assert "fit.nc: File too large" in errors


def test_a_file_that_another_process_holds_open_for_writing_is_read(tmp_path):
    example("student").save(path := tmp_path / "fit.nc")
    script = "import sys, h5py; file = h5py.File(sys.argv[1], 'a'); print('open', flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline().strip() == b"open"
        assert answers(pn.load(path)) == answers(example("student"))
        assert answers(EXAMPLES["student"](checkpoint=path)) == answers(example("student"))
