"""Measures one run of a command or a workload: its time, page faults, memory and disk reads."""

import math
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.recorder.workload import Runner, Words, Workload

_METER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("meter.py")))


class Sample(NamedTuple):
    """What one run cost, including the processes that it waited for."""

    seconds: float
    faults: int
    peak_bytes: int
    """Of the largest process. 0 if it is too small to tell from the meter's own few megabytes."""
    cpu_seconds: float = 0.0
    read_bytes: int = 0
    """Read from storage, and not from the page cache."""


def measure_command(
    words: Words, folder: Path, environment: Mapping[str, str] | None = None
) -> Sample:
    """Runs one command in `folder`. Its output is dropped, unless it fails."""
    return measure_workload(Workload(folder, [words], (), (), math.inf), environment)


def measure_workload(workload: Workload, environment: Mapping[str, str] | None = None) -> Sample:
    """The times are those of the commands. Faults, memory and reads include the server's."""
    with tempfile.NamedTemporaryFile("r") as clients, tempfile.NamedTemporaryFile("r") as server:

        def launch(words: Words, _: Path) -> tuple[str, Words]:
            log = server if words is workload.server else clients
            program = words[0] if os.sep in words[0] else shutil.which(words[0])
            if program is None:
                raise LinkOrderError(f"can't run {words[0]}: it isn't on PATH")
            return _METER[0], [*_METER, log.name, program, *words]

        Runner(workload, environment or {}, launch).run()
        commands = _read_log(clients)
        everything = commands + _read_log(server)
    return Sample(
        seconds=sum(one.seconds for one in commands),
        faults=sum(one.faults for one in everything),
        peak_bytes=max(one.peak_bytes for one in everything),
        cpu_seconds=sum(one.cpu_seconds for one in commands),
        read_bytes=sum(one.read_bytes for one in everything),
    )


def _read_log(log: IO[str]) -> list[Sample]:
    return [
        Sample(float(seconds), int(faults), int(peak), float(cpu_seconds), int(read))
        for seconds, faults, peak, cpu_seconds, read in map(str.split, log)
    ]


def copy_for_timing(binary: Path, place: Path) -> Path:
    """Every rival has to be copied in this way, since how a file was written affects its speed."""
    shutil.copy(binary, place)
    with open(place, "rb") as file:
        os.fsync(file.fileno())  # Or it would be written to disk during the measurement.
    return place


def drop_from_page_cache(path: Path) -> None:
    """Makes the next use of a file read it from storage. It needs no privileges."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())  # Pages that aren't on disk yet can't be dropped.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def median_sample(samples: Iterable[Sample]) -> Sample:
    """The median of each field, taken separately."""
    return Sample(*map(statistics.median_low, zip(*samples, strict=True)))
