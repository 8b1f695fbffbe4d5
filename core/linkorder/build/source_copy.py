"""Copies a project for `linkorder init`, because configuring may write among the sources."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MAX_COPIED_BYTES = 1 << 20
"""A larger file is only linked to. Such files are data, which a configure step doesn't rewrite."""


def copy_source(source: Path, root: Path, is_build_folder: Callable[[Path], bool]) -> Path:
    """Returns the copy, whose path is that of `source` with `root` in front.

    The folders around it have links to their real contents, so that `../common` is still found.
    """
    for parent in reversed(source.parents):
        folder = _under(root, parent)
        folder.mkdir(parents=True)
        with suppress(PermissionError):
            for entry in parent.iterdir():
                if not source.is_relative_to(entry):
                    (folder / entry.name).symlink_to(entry)

    waiting = [source]
    while waiting:
        folder = waiting.pop()
        _under(root, folder).mkdir()
        for entry in folder.iterdir():
            copy = _under(root, entry)
            if entry.is_symlink():
                copy.symlink_to(os.readlink(entry))
            elif not os.access(entry, os.R_OK) or root.is_relative_to(entry):
                copy.symlink_to(entry)
            elif entry.is_dir() and not (_is_not_source(entry) or is_build_folder(entry)):
                waiting.append(entry)
            elif entry.is_file() and entry.stat().st_size <= MAX_COPIED_BYTES:
                shutil.copy2(entry, copy)
            else:
                copy.symlink_to(entry)
    return _under(root, source)


def _is_not_source(folder: Path) -> bool:
    return folder.name in (".git", ".hg", "node_modules") or (folder / "pyvenv.cfg").exists()


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])
