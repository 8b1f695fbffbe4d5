"""Links a target with each algorithm, and times a workload on every result."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from linkorder import algorithms
from linkorder.compare.binaries import link_each, without_linkorder
from linkorder.compare.paired import DEFAULT_SECONDS, measure_rivals
from linkorder.compare.ranking import PLAIN, Comparison, rank
from linkorder.compare.sample import Sample, drop_from_page_cache, measure_workload
from linkorder.compare.stand_ins import StandIns, stand_ins_for
from linkorder.config import Command, Settings, load_config
from linkorder.errors import LinkOrderError, UsageError
from linkorder.link.history import LastLink, read_history
from linkorder.link.status import symbols_of
from linkorder.recorder.placeholders import workload_of
from linkorder.recorder.workload import Workload
from linkorder.report.targets import choose_targets

FEWEST_RUNS = 3

BASELINE = "without linkorder"


@dataclass(frozen=True)
class Method:
    """How to measure."""

    runs: int | None = None
    """None to run until the intervals are tight, or `seconds` have passed."""
    seconds: float = DEFAULT_SECONDS
    cold: bool = False
    """Drop the binaries from the page cache before each run."""
    orders_only: bool = False
    """Take the plain link for the baseline, even if linkorder does more than order it."""

    def __post_init__(self) -> None:
        if self.runs is not None and self.runs < FEWEST_RUNS:
            raise UsageError(f"a comparison needs at least {FEWEST_RUNS} runs")
        if not 0 < self.seconds < math.inf:
            raise UsageError("the time for a comparison must be a positive number of seconds")


def compare_algorithms(
    build: Path, target: str, command: Sequence[str], names: Sequence[str], method: Method
) -> Comparison:
    """An empty `command` stands for the target's workload, and no `names` for every algorithm."""
    [(link, settings)] = choose_targets(build, [target])
    wanted = [algorithms.canonical_name(name) for name in names] or [
        name for name in algorithms.names() if name != "user" or settings.order
    ]
    wanted.append(settings.algorithm)  # Nothing may be recommended over it unmeasured.
    workload = _choose_workload(build, link, settings, command)
    symbols_of(link)  # It refuses what an unfinished build left.
    output = Path(link.output)

    with ExitStack() as stack:
        plain_binaries = {}
        if not method.orders_only:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="linkorder-")))
            plain_binaries = without_linkorder(build, link, settings, workload, scratch)
            [(link, settings)] = choose_targets(build, [target])  # It may have been linked again.
        places = {
            path: stack.enter_context(stand_ins_for(path))
            for path in dict.fromkeys([output, *plain_binaries])
        }
        candidates, skipped = link_each(link, settings, wanted, places[output])

        # A rival is the file to put in each output's place.
        as_built = {path: places[path].adopt(path) for path in places if path != output}
        rivals = {
            candidate.algorithms[0]: as_built | {output: file}
            for file, candidate in candidates.items()
        }
        if plain_binaries:
            files = {path: places[path].adopt(file) for path, file in plain_binaries.items()}
            rivals = {BASELINE: rivals[PLAIN] | files, **rivals}
        runners = {
            name: partial(_run, name, files, places, workload, output, method.cold)
            for name, files in rivals.items()
        }
        samples = measure_rivals(
            runners, seconds=method.seconds, rounds=method.runs, may_pin=not workload.server
        ).samples

    measured = [replace(one, samples=samples[one.algorithms[0]]) for one in candidates.values()]
    entry = load_config(Path(link.config)).entry_for(target) or target
    return rank(entry, measured, skipped, settings.algorithm, samples.get(BASELINE))


def _run(
    name: str,
    files: dict[Path, Path],
    places: dict[Path, StandIns],
    workload: Workload,
    output: Path,
    cold: bool,
) -> Sample:
    """Runs the workload once, with a rival's files in place."""
    for path, file in files.items():
        places[path].install(file)
        if cold:
            drop_from_page_cache(file)
    with places[output].expecting_use(files[output]):
        try:
            sample = measure_workload(workload)
        except LinkOrderError as error:
            rival = f"built {name}" if name == BASELINE else f"with `algorithm: {name}`"
            raise LinkOrderError(f"{rival}, {error}") from None
    if cold and not sample.read_bytes:
        raise LinkOrderError(
            f"a cold start read nothing from disk; {output.parent} seems to be kept in memory"
        )
    return sample


def _choose_workload(
    build: Path, link: LastLink, settings: Settings, command: Sequence[str]
) -> Workload:
    if command:
        own = replace(
            settings, train=(Command(command),), server=None, ready=None, allow_failure=False
        )
        return replace(workload_of(link, own, read_history(build)), folder=Path.cwd())
    workload = workload_of(link, settings, read_history(build))
    if not workload.commands:
        raise UsageError(f"{link.target} has no `train` commands; give a command after `--`")
    return workload
