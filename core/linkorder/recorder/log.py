"""The file that linkorder shares with recorded processes. runtime/recorder.h has its layout."""

import mmap
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linkorder.recorder.binary import Binary
from linkorder.recorder.code import MAX_CODE_RANGES
from linkorder.recorder.sampling import Sampling

PROCESS, WHAT = 0, 1
"""The first two of an event's three columns."""
FIRST_CALL, IN_PAUSE, FUNCTION_BITS = 0x40000000, 0x20000000, 0x1FFFFFFF
MARK_PROCESS, MARK_BURST, MARK_WINDOW, MARK_PAUSE = range(0x80000000, 0x80000004)

_MAGIC = int.from_bytes(b"orderlog", "little")
_NUMBERS = (
    *("magic", "page_size", "device", "inode", "file_size", "modified"),
    *("exports", "code_address", "function_count", "range_count"),
    *("functions_position", "code_position", "events_position"),
    *("window_functions", "burst_windows", "event_capacity", "events_per_halving"),
    *("hit_cost", "time_per_cost", "credit", "reserve", "paid_until", "spare"),
    *("event_count", "process_count", "load_count"),
    *("unwatched", "error", "missed", "escaped", "finished"),
)
_HEADER = np.dtype(
    [
        *((name, "<u8") for name in _NUMBERS),
        ("ranges", "<u4", (MAX_CODE_RANGES, 2)),
        ("sampled", "<u4", 8),
        ("seen_commands", "u1", 1024),
        ("path", "S64"),
        ("copy", "S4096"),
    ]
)
_EVENT_SIZE = 12
_CHUNK_SIZE = _EVENT_SIZE << 15  # The runtime maps two such chunks of the events at a time.
_HALVINGS = 24
_HIT_COST, _EMULATED_HIT_COST = 1_000, 200_000  # Upper bounds, in nanoseconds.


class Log:
    """The log is an unnamed file in memory, so it can't fill a disk, and a kill removes it."""

    def __init__(self, binary: Binary, sampling: Sampling, emulated: bool) -> None:
        self._sampling = sampling
        self._descriptor = os.memfd_create("linkorder-log")
        self.path = Path(f"/proc/{os.getpid()}/fd/{self._descriptor}")
        with open(self._descriptor, "wb", closefd=False) as file:
            functions_position = file.seek(_next_page(_HEADER.itemsize))
            file.write(np.column_stack([binary.offsets, binary.sizes]).tobytes())
            code_position = file.seek(_next_page(file.tell()))
            file.writelines(part.content for part in binary.code)
            events_position = _next_page(file.tell())
            capacity = _HALVINGS * sampling.events_per_halving
            file.truncate(events_position + capacity * _EVENT_SIZE + 2 * _CHUNK_SIZE)
        self._data = mmap.mmap(self._descriptor, 0)
        self._header = np.frombuffer(self._data, _HEADER, 1)

        time_per_cost = max(1, round(1 / sampling.overhead))
        values = {
            "magic": _MAGIC,
            "page_size": mmap.PAGESIZE,
            **binary.identity._asdict(),
            "exports": binary.export_filter,
            "code_address": binary.start,
            "function_count": len(binary.offsets),
            "range_count": len(binary.code),
            "functions_position": functions_position,
            "code_position": code_position,
            "events_position": events_position,
            "window_functions": sampling.window_functions,
            "burst_windows": sampling.burst_windows,
            "event_capacity": capacity,
            "events_per_halving": sampling.events_per_halving,
            "hit_cost": _EMULATED_HIT_COST if emulated else _HIT_COST,
            "time_per_cost": time_per_cost,
            "credit": _nanoseconds(sampling.allowance) * time_per_cost,
            "reserve": _nanoseconds(sampling.new_command_allowance),
            "path": os.fsencode(self.path),
        }
        for name, value in values.items():
            self._header[name] = value
        for index, part in enumerate(binary.code):
            self._header["ranges"][0, index] = part.address - binary.start, len(part.content)

    def __getitem__(self, name: str) -> int:
        return int(self._header[name][0])

    def name_copy(self, copy: Path) -> None:
        """Tells recorded processes to start `copy` whenever they would start the binary."""
        self._header["copy"] = os.fsencode(copy)

    def renew_allowance(self) -> None:
        self._header["paid_until"] = 0
        self._header["spare"] = _nanoseconds(self._sampling.start_allowance)

    def close(self) -> None:
        self.finish()
        os.close(self._descriptor)

    def finish(self) -> None:
        """Tells the processes that still run to stop recording."""
        self._header["finished"] = 1

    def events(self) -> NDArray[np.uint32]:
        """One row an event, in the order logged."""
        count = min(self["event_count"], self["event_capacity"])
        numbers = np.frombuffer(self._data, np.uint32, 3 * count, self["events_position"])
        rows = numbers.reshape(-1, 3)
        complete: NDArray[np.uint32] = rows.compress(rows[:, PROCESS] != 0, axis=0)
        return complete


def _next_page(position: int) -> int:
    return -(-position // mmap.PAGESIZE) * mmap.PAGESIZE


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)
