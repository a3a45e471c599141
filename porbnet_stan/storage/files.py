"""Write a file so that its path holds either the old content or the whole of the new."""

import glob
import os
import shutil
import uuid
from os import PathLike
from pathlib import Path


def as_path(name: str, path: str | PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be the path of a file, not {path!r}.")
    return Path(path).expanduser()


def writable(name: str, path: str | PathLike) -> Path:
    """The resolved path, after a check that a file can be written there. A long fit asks this before it starts."""
    path = as_path(name, path)
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise ValueError(f"{name}: {path} is a {'folder' if path.is_dir() else 'device'}, not a file.")
    if not folder.is_dir():
        raise FileNotFoundError(f"{name}: there is no folder {path.parent}.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{name}: the folder {folder} cannot be written to.")
    return path.resolve()


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """Write a partial file beside `path`, and then put it in its place. On an OSError, the path is as it was."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove the partial files that killed writers left behind."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.????????.part"):
        partial.unlink(missing_ok=True)
