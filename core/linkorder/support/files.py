"""Reading and replacing files without losing anything."""

import mmap
import os
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path

from linkorder.errors import UsageError

Bytes = bytes | mmap.mmap


def map_file(path: Path) -> Bytes:
    """The file's bytes, read only as they are touched."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            return b""
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def has_content(path: Path) -> bool:
    """Whether `path` is a file that isn't empty."""
    return path.is_file() and path.stat().st_size > 0


def check_not_an_input(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuses an output that is one of the command's inputs, under any name."""
    if output and os.path.isfile(output):
        for path in inputs:
            if path and os.path.exists(path) and output.samefile(path):
                raise UsageError(f"the output would replace the input {path}")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path`, so that a kill or a full disk leaves the old file or the new one."""
    data = encode(content) if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A device or a pipe can't be replaced.
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def remove(*paths: Path) -> None:
    """Deletes these files and folders, if they exist."""
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def encode(text: str) -> bytes:
    """The inverse of `decode`."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """UTF-8 that keeps invalid bytes, because symbol and file names may hold any."""
    return data.decode("utf-8", "surrogateescape")


def cache_folder() -> Path:
    """The folder for files that all of this user's builds share, such as the compiled recorder."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "linkorder")
