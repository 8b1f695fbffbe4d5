"""The commands that benchmarks share, and their timing by the meter of `linkorder compare`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from linkorder.compare.sample import Sample, measure_command

LINKORDER = str(Path(sys.executable).with_name("linkorder"))
BARE_PYTHON = (sys.executable, "-c", "pass")
"""The unit of what the launcher adds to a link."""


def measure(command: Sequence[str], folder: Path) -> Sample:
    """With Python's bytecode cached, as it is where linkorder is installed."""
    return measure_command(command, folder, {"PYTHONDONTWRITEBYTECODE": ""})
