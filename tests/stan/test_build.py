"""Test what reaches a build and what enters the cache's key, on CmdStan's real makefiles but without compiling."""

import os
import subprocess

import pytest

import porbnet_stan as pn
from porbnet_stan.stan.build import SOURCES, _cache_key
from porbnet_stan.stan.make import run_make
from porbnet_stan.stan.toolchain import find_toolchain


def link_contents(source, copy, but=None):
    copy.mkdir(parents=True)
    for path in source.iterdir():
        if path.name != but:
            (copy / path.name).symlink_to(path)


def write_compiler(path, version):
    path.write_text(f"#!/bin/sh\necho {version}\n")
    path.chmod(0o755)


@pytest.fixture
def local(tmp_path, monkeypatch):
    """Return the make/local of a private view of CmdStan, whose default compiler only prints its version."""
    real, view = find_toolchain(), tmp_path / "bin" / "cmdstan"
    link_contents(real.cmdstan, view, but="make")
    link_contents(real.cmdstan / "make", view / "make", but="local")
    (view.parent / "make").symlink_to(real.make)
    for name in ("g++", "clang++"):
        write_compiler(view.parent / name, "14.1.0")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(view.parent), prepend=os.pathsep)
    monkeypatch.setenv("CMDSTAN", str(view))
    return view / "make" / "local"


def key(engine="resident"):
    return _cache_key({}, find_toolchain(), engine)


def test_other_environment_variables_reach_neither_the_build_nor_the_key(local, tmp_path, monkeypatch):
    def commands():
        made = run_make(find_toolchain(), SOURCES / "build.mk")
        assert "-O3" in made.stdout
        return made.stdout

    before = key(), commands()
    (tmp_path / "more.mk").write_text("O = 1\n")
    for name in ("STAN_THREADS", "STAN_MPI", "STAN_OPENCL", "STAN_CPP_OPTIMS", "STAN_NO_RANGE_CHECKS", "MAKELEVEL"):
        monkeypatch.setenv(name, "1")
    for name in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CXXFLAGS_OPTIM", "O"):
        monkeypatch.setenv(name, "-g")
    for name in ("HOME", "TMPDIR", "BOOST", "MATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("MAKEFLAGS", "w -- O=2")
    monkeypatch.setenv("MAKEFILES", str(tmp_path / "more.mk"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    assert (key(), commands()) == before


def test_the_key_follows_make_local_and_the_files_that_it_includes(local, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    keys = [key()]
    local.write_text("-include $(HOME)/make.local\n")
    for setting in ("", "STAN_THREADS = true", "O = 1", "LDLIBS += -lm"):
        (tmp_path / "make.local").write_text(setting)
        keys.append(key())
    assert len(set(keys)) == len(keys)


def test_the_key_follows_the_compiler_and_the_variables_that_steer_it(local, tmp_path, monkeypatch):
    keys = [key()]
    for name in ("g++", "clang++"):
        write_compiler(tmp_path / "bin" / name, "14.2.0")
    keys.append(key())
    for name, value in {"CXX": tmp_path / "bin" / "g++", "CPATH": tmp_path, "TBB_LIB": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
        keys.append(key())
    assert len(set(keys)) == len(keys)


def test_activating_a_conda_environment_does_not_change_the_key_of_its_compiler(local, tmp_path, monkeypatch):
    write_compiler(tmp_path / "bin" / "x86_64-conda-linux-gnu-c++", "14.4.0")
    local.write_text("TBB_CXX_TYPE = gcc\n")
    before = key()
    monkeypatch.setenv("CXX", "x86_64-conda-linux-gnu-c++")
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert key() == before


@pytest.mark.parametrize(
    ("engine", "setting", "matters"),
    [("resident", "", True), ("cmdstanpy", "", False), ("cmdstanpy", "CXXFLAGS += -march=native", True)],
)
def test_the_processor_is_in_the_key_of_a_native_build(local, monkeypatch, engine, setting, matters):
    local.write_text(setting)
    before = key(engine)
    monkeypatch.setattr("porbnet_stan.stan.build._processor", lambda: "another")
    assert (key(engine) != before) == matters


def test_a_broken_make_local_is_named(local):
    local.write_text("nonsense\n")
    with pytest.raises(pn.StanError, match=r"(?s)missing separator.*Check .*local"):
        key()


def test_stans_headers_see_no_threads_mpi_or_opencl_in_the_resident_library(tmp_path):
    source = (SOURCES / "resident.cpp").read_text()
    (tmp_path / "top.cpp").write_text(source[: source.index("#include")])
    switches = ["STAN_THREADS", "STAN_MPI", "STAN_OPENCL", "STAN_NO_RANGE_CHECKS"]
    command = [find_toolchain().compiler or "c++", "-E", "-dM", *(f"-D{name}" for name in switches), "top.cpp"]
    macros = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in switches if name in macros] == ["STAN_NO_RANGE_CHECKS"]
