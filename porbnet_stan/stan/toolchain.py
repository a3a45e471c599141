"""Find CmdStan and the tools that build against it, or install them."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from porbnet_stan.errors import StanError
from porbnet_stan.stan.folders import cache_folder, plain_path
from porbnet_stan.stan.tools import run_tool

NO_DOWNLOAD_VARIABLE = "PORBNET_STAN_NO_DOWNLOAD"
OLDEST_VERSION = (2, 37)  # cmdstanpy 2 accepts no older CmdStan.
_INSTALLER = Path(__file__).with_name("install.py")
_CONDA_COMPILERS = ("*-conda-linux-gnu-c++", "*-apple-darwin*-clang++", "*-w64-mingw32-g++.exe")
_OWN_COPY = "install CmdStan yourself (`python -m cmdstanpy.install_cmdstan`) or point CMDSTAN at a copy"


@dataclass(frozen=True)
class Toolchain:
    """A toolchain is a CmdStan folder, with the make and the compiler that go with it."""

    cmdstan: Path
    version: tuple[int, ...]
    origin: str
    make: str
    compiler: str | None  # None leaves the choice of compiler to CmdStan's makefile.
    tool_folders: tuple[Path, ...] = ()  # A build needs these folders at the front of its PATH.

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))


def announce(message: str) -> None:
    """Tell the user of a slow step that happens once."""
    print(f"porbnet-stan: {message}", file=sys.stderr, flush=True)


def find_toolchain() -> Toolchain:
    """Find CmdStan in CMDSTAN, the conda environment or ~/.cmdstan, or else use a copy installed in the cache."""
    if named := os.environ.get("CMDSTAN"):
        version = _version(Path(named))
        if version < OLDEST_VERSION:
            found = f"CmdStan {'.'.join(map(str, version))}" if version else "no CmdStan"
            raise StanError(
                f"CMDSTAN names {named}, which holds {found}. Point it at CmdStan "
                f"{'.'.join(map(str, OLDEST_VERSION))} or later, or unset it."
            )
        return _describe(Path(named), "the CMDSTAN variable")

    if conda := os.environ.get("CONDA_PREFIX"):
        folder = _conda_cmdstan(Path(conda))
        if _version(folder) >= OLDEST_VERSION:
            return _describe(folder, "the active conda environment")

    newest = max(Path.home().glob(".cmdstan/cmdstan-*"), key=_version, default=None)
    if newest and _version(newest) >= OLDEST_VERSION:
        return _describe(newest, "~/.cmdstan")
    return _describe(_conda_cmdstan(_cached_prefix()), "porbnet-stan's cache")


def _conda_cmdstan(prefix: Path) -> Path:
    """Return the folder of CmdStan in a conda prefix. On Windows, conda-forge puts it under ``Library``."""
    on_windows = prefix / "Library" / "bin" / "cmdstan"
    return on_windows if on_windows.is_dir() else prefix / "bin" / "cmdstan"


def _version(folder: Path) -> tuple[int, ...]:
    """Return the version of the CmdStan in `folder`, or an empty tuple if there is none."""
    try:
        match = re.search(r"CMDSTAN_VERSION\s*:=\s*(\d+)\.(\d+)\.(\d+)", (folder / "makefile").read_text())
    except OSError:
        return ()
    return tuple(map(int, match.groups())) if match else ()


def _describe(folder: Path, origin: str) -> Toolchain:
    folder = folder.absolute()
    # conda-forge puts CmdStan beside the make and the compiler that it was built with. On Windows, make and the
    # shell tools that it calls are in Library/usr/bin instead.
    beside = folder.parent
    tool_folders = (beside.parent / "usr" / "bin", beside) if beside.parts[-2:] == ("Library", "bin") else ()
    make = shutil.which("make", path=os.pathsep.join(map(str, tool_folders or [beside]))) or shutil.which("make")
    if make is None:
        raise StanError(f"CmdStan (from {origin}) needs make, which is not on the PATH. Install make.")
    # The compiler's path has forward slashes because make hands it to a shell, which would drop backslashes.
    compiler = next((path.as_posix() for pattern in _CONDA_COMPILERS for path in sorted(beside.glob(pattern))), None)
    return Toolchain(plain_path(folder), _version(folder), origin, make, compiler, tool_folders)


def _cached_prefix() -> Path:
    prefix = cache_folder() / "cmdstan-2.39"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    if os.environ.get(NO_DOWNLOAD_VARIABLE, "0") not in ("", "0"):
        raise StanError(
            f"No CmdStan was found, and {NO_DOWNLOAD_VARIABLE} forbids the download. Unset it, or {_OWN_COPY}."
        )
    with FileLock(f"{prefix}.lock"):
        if not complete.exists():
            _install(prefix)
            complete.touch()
    return prefix


def _install(prefix: Path) -> None:
    announce(
        f"no CmdStan found. Installing it and a C++ compiler from conda-forge into {prefix} "
        f"(about 210 MB to download, 1 GB on disk). Set {NO_DOWNLOAD_VARIABLE}=1 to forbid this."
    )
    # An interrupted attempt leaves a part behind, and a conda prefix cannot be built elsewhere and renamed.
    shutil.rmtree(prefix, ignore_errors=True)
    downloads = prefix.with_name("downloads")
    # The installer needs an event loop of its own, which a notebook's process cannot give it.
    result = run_tool([sys.executable, "-P", _INSTALLER, prefix, downloads])
    if result.returncode:
        cause = (result.stderr.strip().splitlines() or [f"exit status {result.returncode}"])[-1]
        raise StanError(
            f"Installing CmdStan from conda-forge failed: {cause}\n"
            f"Check the network and the free disk space and try again, or {_OWN_COPY}."
        )
    # The downloads outlast a failure, so that the next attempt can use them, but the installed copy needs none.
    shutil.rmtree(downloads, ignore_errors=True)
