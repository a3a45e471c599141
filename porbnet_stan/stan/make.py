"""Run CmdStan's makefile in an environment that holds nothing that the cache's key would miss."""

import os
import subprocess
from pathlib import Path

from porbnet_stan.stan.toolchain import Toolchain
from porbnet_stan.stan.tools import run_tool

# Make takes every environment variable as a setting, so only the variables that are listed here reach it.
_TEMPORARY = ("TMPDIR", "TEMP", "TMP")
_TO_RUN_TOOLS = ("HOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", *_TEMPORARY)
_ON_WINDOWS = ("OS", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE", "USERPROFILE")
_APPLE_SDK = ("SDKROOT", "DEVELOPER_DIR", "CONDA_BUILD_SYSROOT", "MACOSX_DEPLOYMENT_TARGET")
# A CmdStan from conda-forge brings its own compiler and libraries. Any other CmdStan may need these to find them.
_TO_FIND_COMPILER = ("CXX", "CXX_TYPE", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_TO_FIND_TBB = ("TBB_INC", "TBB_LIB", "TBB_INTERFACE_NEW", "TBB_CXX_TYPE")


def chosen_variables(toolchain: Toolchain) -> dict[str, str]:
    """Return the environment variables that reach a build and can change what it produces."""
    names = _APPLE_SDK if toolchain.compiler else _APPLE_SDK + _TO_FIND_COMPILER + _TO_FIND_TBB
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def run_make(
    toolchain: Toolchain, rules: Path, *arguments: str, temporary: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Run make on CmdStan's makefile followed by `rules`. The compiler keeps its own files in `temporary`."""
    environment = {name: os.environ[name] for name in _TO_RUN_TOOLS + _ON_WINDOWS if name in os.environ}
    environment |= chosen_variables(toolchain)
    environment["PATH"] = os.pathsep.join([*map(str, toolchain.tool_folders), *os.get_exec_path()])
    if temporary:
        environment |= dict.fromkeys(_TEMPORARY, str(temporary))
    compiler = [f"CXX={toolchain.compiler}"] if toolchain.compiler else []
    command = [toolchain.make, "-f", "makefile", "-f", rules.as_posix(), *compiler, *arguments]
    return run_tool(command, cwd=toolchain.cmdstan, env=environment)
