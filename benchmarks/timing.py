"""The commands that benchmarks share, and their timing by the meter of `linkorder compare`."""

import sys
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from linkorder.compare.sample import Sample, copy_for_timing, measure_command
from linkorder.recorder.processes import WORKLOAD_VARIABLE

LINKORDER = str(Path(sys.executable).with_name("linkorder"))
BARE_PYTHON = (sys.executable, "-c", "pass")
"""The unit of what the launcher adds to a link."""
_RUNS_PER_COPY = 10


def measure(command: Sequence[str], folder: Path) -> Sample:
    """Times a command that may start linkorder, with Python's bytecode cached."""
    # The meter marks its commands as a workload, and a link inside a workload doesn't train.
    unmarked = ["env", "-u", WORKLOAD_VARIABLE, *command]
    return measure_command(unmarked, folder, {"PYTHONDONTWRITEBYTECODE": ""})


def as_installed(binary: Path, command: Sequence[str], folder: Path) -> Callable[[], Sample]:
    """Times `command`, and now and then replaces `binary` with a copy of itself.

    A file as lld leaves it in the page cache runs up to 2% slower than a copy, and copies differ
    a little too. So every rival is copied in the same way, and is timed on several copies.
    """
    runs = count()

    def run() -> Sample:
        if next(runs) % _RUNS_PER_COPY == 0:
            copy_for_timing(binary, Path(f"{binary}-copy")).replace(binary)
        return measure_command(command, folder)

    return run
