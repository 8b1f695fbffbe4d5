"""Tells whether a file has changed, without reading it."""

import os
from collections.abc import Iterable

Signature = list[int]
"""A file's change time, modification time, size and inode. Empty if there is no such file.

No program can set a file's change time, so a file that was replaced or dated back shows too.
"""


def signature_of(path: str) -> Signature:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def signatures_of(paths: Iterable[str]) -> dict[str, Signature]:
    return {path: signature_of(path) for path in paths}


def changed_files(signatures: dict[str, Signature]) -> list[str]:
    return [path for path, signature in signatures.items() if signature_of(path) != signature]


def changed_since(signatures: dict[str, Signature], time_ns: int) -> list[str]:
    """The files that changed after this time, by the clock that dates files."""
    return [path for path, signature in signatures.items() if signature and signature[0] > time_ns]
