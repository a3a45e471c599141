"""Compile a Stan program once, into a cache that processes can share."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from filelock import FileLock

from porbnet_stan.errors import StanError
from porbnet_stan.stan.folders import cache_folder
from porbnet_stan.stan.make import chosen_variables, run_make
from porbnet_stan.stan.toolchain import Toolchain, announce, find_toolchain

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the programs inside the package; a checkout has them beside it.
SOURCES = _PACKAGE / "stan_models" if (_PACKAGE / "stan_models").is_dir() else _PACKAGE.parent / "stan_models"

_TARGETS = {"cmdstanpy": "program.exe" if os.name == "nt" else "program", "resident": "resident.so"}


def build(program: Path, engine: str) -> Path:
    """Return a Stan program's executable (for ``"cmdstanpy"``) or shared library (for ``"resident"``).

    The program may include any file of `SOURCES`. A file beside it named ``<stem>_functions.hpp`` defines
    the functions that it only declares.
    """
    toolchain = find_toolchain()
    target = _TARGETS[engine]
    files = _files(program, engine)
    key = _cache_key(files, toolchain, engine)
    product = cache_folder() / f"{program.stem}-{key}-{target}"
    if product.exists():
        return product
    with FileLock(f"{product}.lock"):
        if not product.exists():
            announce(f"compiling {program.name} for the {engine} engine. This takes about a minute, once.")
            for abandoned in product.parent.glob(f"{product.name}.build-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=f"{product.name}.build-", dir=product.parent) as folder:
                _compile(program, files, target, toolchain, Path(folder))
                os.replace(Path(folder, target), product)
    return product


def _files(program: Path, engine: str) -> dict[str, bytes]:
    """Return the files that the build folder must hold: the program, its engine's sources and their includes."""
    header = program.with_name(f"{program.stem}_functions.hpp")
    files = {
        "program.stan": program.read_bytes(),
        "user_header.hpp": header.read_bytes() if header.exists() else b"",
    }
    wanted = ["build.mk", *(["resident.cpp"] if engine == "resident" else [])]
    wanted += _includes(b"\n".join(files.values()))
    while wanted:
        if (name := wanted.pop()) not in files and (SOURCES / name).exists():
            files[name] = (SOURCES / name).read_bytes()
            wanted += _includes(files[name])
    return files


def _includes(source: bytes) -> list[str]:
    return re.findall(r'^\s*#include "?([\w.]+)', source.decode(), re.MULTILINE)


def _compile(program: Path, files: dict[str, bytes], target: str, toolchain: Toolchain, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    result = run_make(
        toolchain,
        folder / "build.mk",
        f"STANCFLAGS=--allow-undefined --include-paths={folder.as_posix()}",
        f"USER_HEADER={(folder / 'user_header.hpp').as_posix()}",
        (folder / target).as_posix(),
        temporary=folder,
    )
    if result.returncode:
        log = cache_folder() / f"{program.stem}-{target}.log"
        log.write_text(result.stdout + result.stderr, encoding="utf-8")
        raise StanError(
            f"Compiling {program.name} with the CmdStan from {toolchain.origin} failed: {_cause(result)}\n"
            f"It needs a C++17 compiler and about 2 GB of free memory. The whole output is in {log}."
        )


def _cause(result: CompletedProcess[str]) -> str:
    lines = result.stderr.strip().splitlines() or [f"make ended with status {result.returncode}"]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:300]


def _cache_key(files: dict[str, bytes], toolchain: Toolchain, engine: str) -> str:
    """Return a digest of everything that decides what a build produces."""
    settings = _settings(toolchain)
    local = toolchain.cmdstan / "make" / "local"
    everything = (
        files,
        toolchain.cmdstan,
        toolchain.version,
        settings,
        local.read_bytes() if local.exists() else b"",  # The file can hold rules as well as settings.
        chosen_variables(toolchain),
        _processor() if engine == "resident" or "=native" in settings else "",
    )
    return hashlib.sha256(repr(everything).encode()).hexdigest()[:16]


def _settings(toolchain: Toolchain) -> str:
    """Ask make for the compiler's version and flags, since ``make/local`` can include and compute anything."""
    result = run_make(toolchain, SOURCES / "build.mk")
    if result.returncode:
        raise StanError(
            f"Reading the makefiles of the CmdStan from {toolchain.origin} failed: {_cause(result)}\n"
            f"Check {toolchain.cmdstan / 'make' / 'local'} and the files that it includes."
        )
    return result.stdout


def _processor() -> str:
    """Describe the processor for ``-march=native``, since machines that share a home folder may differ in it."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.processor())
