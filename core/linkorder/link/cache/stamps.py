"""Tells whether a file has changed, without reading it."""

import os
from collections.abc import Iterable

Stamp = list[int]
"""A file's change time, modification time, size and inode. Empty if there is no such file.

No program can set a file's change time, so a file that was replaced or dated back shows too.
"""


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def stamps_of(paths: Iterable[str]) -> dict[str, Stamp]:
    return {path: stamp_of(path) for path in paths}


def changed_files(stamps: dict[str, Stamp]) -> list[str]:
    return [path for path, stamp in stamps.items() if stamp_of(path) != stamp]


def changed_since(stamps: dict[str, Stamp], time_ns: int) -> list[str]:
    """The files that changed after this time, by the clock that dates files."""
    return [path for path, stamp in stamps.items() if stamp and stamp[0] > time_ns]
