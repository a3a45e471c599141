"""Compile a Stan program once, into a cache that processes can share."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from porbnet_stan.errors import StanError
from porbnet_stan.stan.folders import cache_folder
from porbnet_stan.stan.toolchain import Toolchain, announce, find_toolchain
from porbnet_stan.stan.tools import run_tool

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the programs inside the package; a checkout has them beside it.
SOURCES = _PACKAGE / "stan_models" if (_PACKAGE / "stan_models").is_dir() else _PACKAGE.parent / "stan_models"

_TARGETS = {"cmdstanpy": "program.exe" if os.name == "nt" else "program", "resident": "resident.so"}


def build(program: Path, engine: str) -> Path:
    """The executable (for ``"cmdstanpy"``) or shared library (for ``"resident"``) of a Stan program.

    The program may include any file of `SOURCES`. A file beside it named ``<stem>_functions.hpp`` defines
    the functions that it only declares.
    """
    toolchain = find_toolchain()
    target = _TARGETS[engine]
    files = _files(program, engine)
    key = _cache_key(files, toolchain, _processor() if engine == "resident" else "")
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
    """What the build folder must hold: the program, its engine's sources and all that they include."""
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
    command = [
        toolchain.make,
        *("-f", "makefile", "-f", (folder / "build.mk").as_posix()),
        f"STANCFLAGS=--allow-undefined --include-paths={folder.as_posix()}",
        f"USER_HEADER={(folder / 'user_header.hpp').as_posix()}",
        *([f"CXX={toolchain.compiler}"] if toolchain.compiler else []),
        (folder / target).as_posix(),
    ]
    # A make that started this process must not pass its own flags and variables on to CmdStan's.
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
    result = run_tool(command, cwd=toolchain.cmdstan, env=environment | {"TMPDIR": str(folder)})
    if result.returncode:
        log = cache_folder() / f"{program.stem}-{target}.log"
        log.write_text(result.stdout + result.stderr, encoding="utf-8")
        lines = result.stderr.strip().splitlines() or [f"make ended with status {result.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise StanError(
            f"Compiling {program.name} with the CmdStan from {toolchain.origin} failed: {cause[:300]}\n"
            f"It needs a C++17 compiler and about 2 GB of free memory. The whole output is in {log}."
        )


def _cache_key(files: dict[str, bytes], toolchain: Toolchain, processor: str) -> str:
    local = toolchain.cmdstan / "make" / "local"
    settings = local.read_bytes() if local.exists() else b""
    everything = files, settings, toolchain.cmdstan, toolchain.version, toolchain.compiler, processor
    return hashlib.sha256(repr(everything).encode()).hexdigest()[:16]


def _processor() -> str:
    """What ``-march=native`` depends on. Machines that share a home folder may differ in it."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.processor())
