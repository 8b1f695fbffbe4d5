"""The file that recorded processes share. runtime/recorder.h describes its layout."""

import mmap
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linkorder.recorder.binary import Binary
from linkorder.recorder.sampling import Sampling

PROCESS, WHAT, VALUE = range(3)
"""The columns of an event."""
FIRST_CALL, IN_PAUSE, FUNCTION_BITS = 0x40000000, 0x20000000, 0x1FFFFFFF
MARK_PROCESS, MARK_BURST, MARK_WINDOW, MARK_PAUSE = range(0x80000000, 0x80000004)

_NUMBERS = (
    *("device", "inode", "file_size", "modified", "page_size"),
    *("text_address", "text_size", "function_count", "range_count"),
    *("window_functions", "burst_windows", "hit_cost", "time_per_cost", "credit"),
    *("event_capacity", "events_per_halving", "paid_until", "spare"),
    *("event_count", "process_count", "unwatched", "error", "finished"),
)
_HEADER = np.dtype([*((name, "<u8") for name in _NUMBERS), ("binary", "S4096")])
_EVENT_SIZE = 12
_HALVINGS = 24
_HIT_COST, _EMULATED_HIT_COST = 1_000, 200_000  # Upper bounds, in nanoseconds.


class Log:
    """The log is an unnamed file in memory, so it can't fill a disk, and a kill removes it."""

    def __init__(self, binary: Binary, sampling: Sampling, emulated: bool) -> None:
        self._sampling = sampling
        ranges = [(part.address - binary.start, len(part.content)) for part in binary.code]
        table = np.column_stack([binary.offsets, binary.sizes]).tobytes()
        table += np.array(ranges, np.uint32).tobytes()
        capacity = _HALVINGS * sampling.events_per_halving
        self._events_at = _HEADER.itemsize + len(table)
        self._descriptor = os.memfd_create("linkorder-log")
        self.path = Path(f"/proc/{os.getpid()}/fd/{self._descriptor}")
        os.ftruncate(self._descriptor, self._events_at + capacity * _EVENT_SIZE)
        self._data = mmap.mmap(self._descriptor, 0)
        self._data[_HEADER.itemsize : self._events_at] = table
        self._header = np.frombuffer(self._data, _HEADER, 1)
        status = binary.path.stat()
        time_per_cost = max(1, round(1 / sampling.overhead))
        values = {
            "device": status.st_dev,
            "inode": status.st_ino,
            "file_size": status.st_size,
            "modified": status.st_mtime_ns % 2**64,
            "page_size": mmap.PAGESIZE,
            "text_address": binary.start,
            "text_size": binary.code[-1].end - binary.start,
            "function_count": len(binary.offsets),
            "range_count": len(ranges),
            "window_functions": sampling.window_functions,
            "burst_windows": sampling.burst_windows,
            "hit_cost": _EMULATED_HIT_COST if emulated else _HIT_COST,
            "time_per_cost": time_per_cost,
            "credit": round(sampling.allowance * 1e9) * time_per_cost,
            "event_capacity": capacity,
            "events_per_halving": sampling.events_per_halving,
            "binary": os.fsencode(binary.path),
        }
        for name, value in values.items():
            self._header[name] = value

    def __getitem__(self, name: str) -> int:
        return int(self._header[name][0])

    def renew_allowance(self) -> None:
        self._header["paid_until"] = 0
        self._header["spare"] = round(self._sampling.start_allowance * 1e9)

    def close(self) -> None:
        self.finish()
        os.close(self._descriptor)

    def finish(self) -> None:
        """Tells the processes that still run to stop recording."""
        self._header["finished"] = 1

    def events(self) -> NDArray[np.uint32]:
        """Rows of process, what and value, in the order logged."""
        count = min(self["event_count"], self["event_capacity"])
        rows = np.frombuffer(self._data, np.uint32, 3 * count, self._events_at).reshape(-1, 3)
        complete: NDArray[np.uint32] = rows.compress(rows[:, PROCESS] != 0, axis=0)
        return complete
