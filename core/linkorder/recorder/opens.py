"""Tells whether any process has opened a file, which it must do to run it."""

import ctypes
import os
from collections.abc import Iterable
from pathlib import Path

_IN_OPEN = 0x20


class OpenWatcher:
    """Uses inotify, which sees all users and namespaces. Where that fails, it assumes an open."""

    def __init__(self, paths: Iterable[Path]) -> None:
        libc = ctypes.CDLL(None)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._is_watching = all(
            libc.inotify_add_watch(self._descriptor, os.fsencode(path), _IN_OPEN) >= 0
            for path in paths
        )

    def may_have_been_opened(self) -> bool:
        """Since the last call."""
        if not self._is_watching:
            return True
        try:
            return bool(os.read(self._descriptor, 1 << 20))
        except BlockingIOError:
            return False

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
