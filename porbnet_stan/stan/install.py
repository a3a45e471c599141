"""This script installs CmdStan and its compiler from conda-forge into the prefix that it is given."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: str, downloads: Path) -> None:
    """Install CmdStan into `prefix`, with all downloads kept in `downloads` rather than in rattler's own cache."""
    records = await rattler.solve(
        ["conda-forge"],
        ["cmdstan >=2.39,<2.40"],
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # The prefix may be a link that avoids a space. Its own name must be the one that is written into the files.
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", alternative_target_prefix=prefix, show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    # Skip the interpreter's shutdown, so that the exit status cannot depend on rattler's background threads.
    os._exit(0)
