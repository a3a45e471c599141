import os
from pathlib import Path

import pytest

import porbnet_stan as pn
from porbnet_stan.stan import toolchain
from porbnet_stan.stan.build import build
from porbnet_stan.stan.make import run_make
from porbnet_stan.stan.toolchain import find_toolchain


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """Imitate a machine with no CmdStan, on which downloads are forbidden."""
    for name in ("CMDSTAN", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PORBNET_STAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PORBNET_STAN_NO_DOWNLOAD", "1")
    return tmp_path


def lay_out(folder, version):
    folder.mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_the_search_order(bare, monkeypatch):
    lay_out(bare / ".cmdstan" / "cmdstan-2.9.0", "2.9.0")
    newest = lay_out(bare / ".cmdstan" / "cmdstan-2.38.0", "2.38.0")
    assert find_toolchain().cmdstan == newest
    monkeypatch.setenv("CONDA_PREFIX", str(bare / "env"))
    assert find_toolchain().cmdstan == newest
    in_conda = lay_out(bare / "env" / "bin" / "cmdstan", "2.37.0")
    assert find_toolchain().cmdstan == in_conda
    monkeypatch.setenv("CMDSTAN", str(lay_out(bare / "mine", "2.37.1")))
    assert find_toolchain().version == (2, 37, 1)


@pytest.mark.parametrize("variable", ["CMDSTAN", "CONDA_PREFIX", None])
def test_conda_forges_layout_for_windows_is_found_with_its_make_and_compiler(bare, monkeypatch, variable):
    prefix = bare / ("env" if variable else "cache/cmdstan-2.39")
    cmdstan = lay_out(prefix / "Library" / "bin" / "cmdstan", "2.39.0")
    make, compiler = prefix / "Library/usr/bin/make", prefix / "Library/bin/x86_64-w64-mingw32-g++.exe"
    make.parent.mkdir(parents=True)
    make.write_text('#!/bin/sh\necho "$PATH"\n')
    make.chmod(0o755)
    compiler.touch()
    (prefix / ".complete").touch()
    if variable:
        monkeypatch.setenv(variable, str(cmdstan if variable == "CMDSTAN" else prefix))
    found = find_toolchain()
    assert (found.cmdstan, found.make, found.compiler) == (cmdstan, str(make), str(compiler))
    assert run_make(found, bare).stdout.split(os.pathsep)[:2] == [str(make.parent), str(compiler.parent)]


def test_the_download_can_be_forbidden(bare):
    with pytest.raises(pn.StanError, match=r"PORBNET_STAN_NO_DOWNLOAD forbids.*CMDSTAN"):
        find_toolchain()


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [
        ("empty", None, "holds no CmdStan"),
        ("old", "2.20.0", "CmdStan 2.20.0"),
    ],
)
def test_a_wrong_cmdstan_variable_is_not_passed_over(bare, monkeypatch, name, version, message):
    monkeypatch.setenv("CMDSTAN", str(lay_out(bare / name, version) if version else bare))
    with pytest.raises(pn.StanError, match=message):
        find_toolchain()


def test_a_cache_that_cannot_be_made_names_the_variable(bare):
    (bare / "cache").write_text("a file is in the way")
    with pytest.raises(pn.StanError, match="PORBNET_STAN_CACHE"):
        find_toolchain()


def test_a_failed_install_is_announced_explained_and_not_mistaken_for_a_good_one(bare, monkeypatch, capsys):
    monkeypatch.delenv("PORBNET_STAN_NO_DOWNLOAD")
    (bare / "install.py").write_text("raise OSError('No space left on device')")
    monkeypatch.setattr(toolchain, "_INSTALLER", bare / "install.py")
    for _ in range(2):
        with pytest.raises(pn.StanError, match=r"(?s)No space left.*try again"):
            find_toolchain()
        assert "210 MB" in capsys.readouterr().err


FAKE_RATTLER = """
from pathlib import Path
from types import SimpleNamespace

VirtualPackage = SimpleNamespace(detect=list)

def Gateway(cache_dir):
    return cache_dir

async def solve(channels, specs, gateway, virtual_packages):
    return gateway

async def install(repodata, prefix, cache_dir, **options):
    for folder in (repodata, cache_dir, Path(prefix)):
        folder.mkdir(parents=True)
    Path(prefix, "used").write_text(f"{repodata}\\n{cache_dir}")
"""


def test_downloads_stay_inside_the_cache_and_go_once_they_are_installed(bare, monkeypatch):
    monkeypatch.delenv("PORBNET_STAN_NO_DOWNLOAD")
    (bare / "rattler.py").write_text(FAKE_RATTLER)
    monkeypatch.setenv("PYTHONPATH", str(bare))
    find_toolchain()
    used = map(Path, (bare / "cache" / "cmdstan-2.39" / "used").read_text().splitlines())
    assert [(folder.is_relative_to(bare / "cache"), folder.exists()) for folder in used] == [(True, False)] * 2


def test_a_failed_build_gives_the_cause_and_a_log(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(find_toolchain().cmdstan))
    monkeypatch.setenv("PORBNET_STAN_CACHE", str(tmp_path))
    (tmp_path / "broken.stan").write_text("model { nonsense }")
    with pytest.raises(pn.StanError, match=r"(?s)broken.stan.*Syntax error.*broken-resident.so.log"):
        build(tmp_path / "broken.stan", "resident")
    assert "nonsense" in (tmp_path / "broken-resident.so.log").read_text()
    assert not list(tmp_path.glob("*.so"))


def test_a_path_with_a_space_gets_a_link_that_comes_back_and_that_no_one_else_controls(bare, monkeypatch):
    monkeypatch.setenv("PORBNET_STAN_LINKS", str(bare / "links"))
    monkeypatch.setenv("CMDSTAN", str(lay_out(bare / "a b", "2.39.0")))
    link = find_toolchain().cmdstan
    assert (link.parent, link.resolve()) == (bare / "links", bare / "a b")
    link.unlink()
    assert find_toolchain().cmdstan == link
    assert link.is_dir()
    link.parent.chmod(0o777)
    with pytest.raises(pn.StanError, match=r"not a private folder.*PORBNET_STAN_LINKS"):
        find_toolchain()
