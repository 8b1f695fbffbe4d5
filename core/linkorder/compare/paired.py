"""Paired measurement: run rivals in turn, so that a machine's drift hits all of them alike."""

import math
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.recorder.workload import Runner, Words, Workload
from linkorder.support import messages

CONFIDENCE = 0.95

_METER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("meter.py")))


class Sample(NamedTuple):
    """One run, with the processes that it waited for."""

    seconds: float
    faults: int
    peak_bytes: int
    """Of the largest process. 0 if it is too small to tell from the meter's own few megabytes."""
    cpu_seconds: float = 0.0


class Ratio(NamedTuple):
    """A geometric mean, and its confidence interval."""

    value: float
    low: float
    high: float


def measure_command(
    words: Words, folder: Path, environment: Mapping[str, str] | None = None
) -> Sample:
    """The command's output is dropped, unless it fails."""
    return measure_workload(Workload(folder, [words], (), (), math.inf), environment)


def measure_workload(workload: Workload, environment: Mapping[str, str] | None = None) -> Sample:
    """The times are those of the commands. Faults and memory include the server's."""
    with tempfile.NamedTemporaryFile("r") as clients, tempfile.NamedTemporaryFile("r") as server:

        def launch(words: Words, _: Path) -> tuple[str, Words]:
            log = server if words is workload.server else clients
            program = words[0] if os.sep in words[0] else shutil.which(words[0])
            if program is None:
                raise LinkOrderError(f"can't run {words[0]}: it isn't on PATH")
            return _METER[0], [*_METER, log.name, program, *words]

        Runner(workload, environment or {}, launch).run()
        timed = [line.split() for line in clients]
        rows = timed + [line.split() for line in server]
    return Sample(
        sum(float(row[0]) for row in timed),
        sum(int(row[1]) for row in rows),
        max(int(row[2]) for row in rows),
        sum(float(row[3]) for row in timed),
    )


def median_sample(samples: Iterable[Sample]) -> Sample:
    return Sample(*map(statistics.median_low, zip(*samples, strict=True)))


def interleave(rivals: Mapping[str, Callable[[], Sample]], rounds: int) -> dict[str, list[Sample]]:
    """Each round runs every rival once, in a new order. Warming up is left to the caller."""
    samples: dict[str, list[Sample]] = {name: [] for name in rivals}
    shuffler = random.Random(0)
    for number in range(1, rounds + 1):
        with messages.progress(f"measuring, round {number} of {rounds}"):
            for name in shuffler.sample(list(rivals), len(rivals)):
                samples[name].append(rivals[name]())
    return samples


def paired_ratio(values: Sequence[float], baseline: Sequence[float], comparisons: int = 1) -> Ratio:
    """Student's interval for the logarithms of at least two pairs' ratios.

    It is widened so that `comparisons` such intervals all hold at once (Bonferroni).
    """
    from scipy.special import stdtrit

    logs = [math.log(value / base) for value, base in zip(values, baseline, strict=True)]
    quantile = float(stdtrit(len(logs) - 1, 1 - (1 - CONFIDENCE) / (2 * comparisons)))
    mean = statistics.fmean(logs)
    margin = quantile * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(min(mean + margin, 700)))
