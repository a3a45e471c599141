"""Compile a Stan program into the cache before the tests start, so that no worker waits for another's compiler.

The Makefile runs this as ``python tests/programs.py collapsed.resident``, with a program's name and an engine's.
"""

import sys
import tempfile
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "stan_models"


def write_plain_program(folder):
    """Write collapsed.stan with its C++ functions replaced by plain Stan, and return its path."""
    program, functions = folder / "plain.stan", (ROOT / "tests/stan/plain_functions.stanfunctions").read_text()
    program.write_text((SOURCES / "collapsed.stan").read_text().replace("#include collapsed.stanfunctions", functions))
    return program


if __name__ == "__main__":
    # The package's __init__ is not run, since pip may still be installing the libraries that it imports.
    spec = spec_from_file_location("porbnet_stan", ROOT / "porbnet_stan" / "__init__.py")
    sys.modules[spec.name] = module_from_spec(spec)
    from porbnet_stan.stan.build import build

    name, engine = sys.argv[1].split(".")
    with tempfile.TemporaryDirectory() as folder:
        build(write_plain_program(Path(folder)) if name == "plain" else SOURCES / f"{name}.stan", engine)
