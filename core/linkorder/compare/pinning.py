"""Keeps a measured workload on one processor, if it only ever uses one.

Moves between processors are a large part of the noise in a short run. But pinning a parallel
workload would make its threads take turns, and so measure something else.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from linkorder.compare.sample import Sample

_LOOK_EVERY_SECONDS = 0.004
_TOLERANCE = 0.05
"""A serial workload may overlap this much, since a parent runs on briefly after it forks."""


def runs_serially(run: Callable[[], Sample]) -> bool:
    """Runs a workload once, and returns whether it had no use for a second processor.

    More CPU time than wall time proves that it did. A busy machine hides that sign, and so does a
    workload that also sleeps, so the threads that are ready to run are counted too.
    """
    ready_counts: list[int] = []
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_LOOK_EVERY_SECONDS):
            if count := _count_ready_threads(os.getpid()):
                ready_counts.append(count)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        sample = run()
    finally:
        finished.set()
        watcher.join()
    overlaps = sum(count > 1 for count in ready_counts)
    return sample.cpu_seconds <= (
        1 + _TOLERANCE
    ) * sample.seconds and overlaps <= 1 + _TOLERANCE * len(ready_counts)


def _count_ready_threads(ancestor: int) -> int:
    """The threads of a process's descendants that are running, or waiting for a processor."""
    count = 0
    processes = [ancestor]
    while processes:
        process = processes.pop()
        with suppress(OSError):  # It may end at any moment.
            for thread in Path(f"/proc/{process}/task").iterdir():
                # The state follows the command's name, which is in brackets.
                state = (thread / "stat").read_bytes().rpartition(b")")[2].split()[:1]
                if process != ancestor and state == [b"R"]:
                    count += 1
                processes += map(int, (thread / "children").read_bytes().split())
    return count


@contextmanager
def on_one_processor() -> Iterator[None]:
    """Pins this thread, and so every process that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})  # The first processor tends to get the interrupts.
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
