"""Counts how often a file is opened. Every program that runs it, or loads it, has to open it.

inotify sees all users and namespaces, so the count reveals runs that the recorder couldn't reach.
"""

import ctypes
import os
import struct
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_IN_ACCESS, _IN_OPEN, _IN_OVERFLOW = 0x1, 0x20, 0x4000
_EVENT = struct.Struct("iI8x")  # The watch and what happened. A file's events carry no name.


class _Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.opens: Counter[int] = Counter()
        """For each watch."""
        self.overflows = 0

    def watch(self, path: Path) -> int:
        """Returns a negative number on failure."""
        # Equal events in a row are merged into one. The reads keep the opens apart.
        events = _IN_OPEN | _IN_ACCESS
        return int(self._libc.inotify_add_watch(self._descriptor, os.fsencode(path), events))

    def unwatch(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def read_events(self) -> None:
        with suppress(BlockingIOError):
            while self._descriptor >= 0:
                for watch, event in _EVENT.iter_unpack(os.read(self._descriptor, 1 << 16)):
                    self.opens[watch] += bool(event & _IN_OPEN)
                    self.overflows += bool(event & _IN_OVERFLOW)


@cache
def _inotify_of(process: int) -> _Inotify:
    """A process's counters share one, since a user may have only 128, and the workload needs some.

    A forked child gets its own, or it would take its parent's events.
    """
    return _Inotify()


class OpenCounter:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._inotify = _inotify_of(os.getpid())
        self._watches = [self._inotify.watch(path) for path in paths]
        self._counted = 0
        self._overflows = self._inotify.overflows

    def new_opens(self) -> int:
        """The number since the last call. It may be too low, but is 0 only if there were none."""
        self._inotify.read_events()
        total = sum(self._inotify.opens[watch] for watch in self._watches)
        may_have_missed = min(self._watches) < 0 or self._inotify.overflows > self._overflows
        new, self._counted, self._overflows = total - self._counted, total, self._inotify.overflows
        return max(new, int(may_have_missed))

    def close(self) -> None:
        for watch in self._watches:
            self._inotify.unwatch(watch)
