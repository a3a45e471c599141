"""Locate the cache folder, and give folders names that CmdStan's makefiles can take."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from porbnet_stan.cache import CACHE_VARIABLE, cache_path
from porbnet_stan.errors import StanError

LINKS_VARIABLE = "PORBNET_STAN_LINKS"
# Make or a shell would give these characters in a path a meaning of their own.
_AWKWARD = re.compile(r"""[\s'"`$&#%;:=()<>|*?,\[\]]""" if os.name == "posix" else r"\s")


def cache_folder() -> Path:
    """Return the folder for the downloaded CmdStan and the compiled programs, creating it if need be."""
    folder = cache_path()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StanError(
            f"Cannot create the cache folder {folder} ({error.strerror}). "
            f"Set {CACHE_VARIABLE} to a folder that you can write to."
        ) from error
    return plain_path(folder)


def plain_path(folder: Path) -> Path:
    """Return the folder, or a link to it if its path has a space or the like, at which makefiles would split it.

    The link's name is written into the compiler and the programs. The name therefore follows from the folder alone,
    and the link is made again whenever it has gone.
    """
    if not _AWKWARD.search(str(folder)):
        return folder
    problem = f"CmdStan cannot build with a space or punctuation in the path {str(folder)!r}"
    if os.name != "posix":
        raise StanError(f"{problem}. Point {CACHE_VARIABLE} and CMDSTAN at folders without one.")
    links = Path(os.environ.get(LINKS_VARIABLE) or f"/var/tmp/porbnet-stan-{os.getuid()}").absolute()
    link = links / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    try:
        links.mkdir(mode=0o700, exist_ok=True)
        status = links.lstat()
        # Programs are run through the link, so no one else may be able to change it.
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError("it is not a private folder")
        with suppress(FileExistsError):
            link.symlink_to(folder)
    except OSError as error:
        raise StanError(
            f"{problem}, and a link to it could not be made in {links} ({error}). "
            f"Set {LINKS_VARIABLE} to a private folder with a plain name."
        ) from error
    return link
