"""A script that installs CmdStan and its compiler from conda-forge into the prefix that it is given."""

import asyncio
import os
import sys

import rattler


async def install(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], ["cmdstan >=2.39,<2.40"], virtual_packages=rattler.VirtualPackage.detect()
    )
    # The prefix may be a link that avoids a space. Its own name must be the one that is written into the files.
    await rattler.install(records, prefix, alternative_target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
    # Skip the interpreter's shutdown, so that the exit status cannot depend on rattler's background threads.
    os._exit(0)
