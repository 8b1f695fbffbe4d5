"""linkorder's commands as Python functions. They raise `LinkOrderError` where a command would fail.

`report` and `compare` change the working folder of the whole process while they link, so don't
call them while other threads depend on it.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from linkorder import algorithms as _algorithms
from linkorder.compare.paired import DEFAULT_SECONDS
from linkorder.compare.ranking import Candidate, Comparison
from linkorder.compare.trial import Method, compare_algorithms
from linkorder.config.load import read_options
from linkorder.config.values import assigned_values
from linkorder.errors import LinkOrderError
from linkorder.ordering.compute import compute_order
from linkorder.ordering.evidence import gather_evidence
from linkorder.ordering.formats import FORMATS
from linkorder.program.model import program_of_binary
from linkorder.recorder.training import train_targets
from linkorder.report import analysis
from linkorder.report.as_json import render_json
from linkorder.report.coverage import Coverage, coverage_problems, measure_coverage
from linkorder.report.freshness import freshness_problems
from linkorder.report.html import render_html
from linkorder.report.model import FunctionRow, LayoutReport, TargetReport
from linkorder.support import messages

__all__ = [
    "Candidate",
    "Comparison",
    "Coverage",
    "FunctionRow",
    "LayoutReport",
    "LinkOrderError",
    "TargetReport",
    "compare",
    "coverage",
    "coverage_problems",
    "freshness_problems",
    "order",
    "render_html",
    "render_json",
    "report",
    "report_binary",
    "train",
]

StrPath = str | os.PathLike[str]


def order(
    binary: StrPath,
    *profiles: StrPath,
    algorithm: str = "auto",
    options: Mapping[str, bool | int | float | str] | None = None,
) -> list[str]:
    """Returns the hot functions of a linked binary, in the order that the algorithm chooses."""
    with _file_errors():
        name = _algorithms.canonical_name(algorithm)
        assignments = [f"{key}={value}" for key, value in (options or {}).items()]
        checked = read_options(name, assigned_values(assignments, "options"))
        path = Path(binary)
        evidence = gather_evidence(program_of_binary(path), _paths(profiles), path)
        for warning in evidence.warnings:
            messages.warn(warning)
        clusters = compute_order(evidence.binding, name, checked)[1]
        return FORMATS["symbols"](evidence.binding, clusters).split("\n")[:-1]


def train(build: StrPath, *targets: str) -> list[Path]:
    """Runs the targets' `train` commands, or every target's, and returns the profiles' paths."""
    with _file_errors():
        return train_targets(Path(build), targets)


def coverage(build: StrPath, *targets: str) -> list[Coverage]:
    """Records the targets as `train` does, and compares that with their profiles, which stay."""
    with _file_errors():
        return measure_coverage(Path(build), targets)


def report(build: StrPath, *targets: str, wheel: StrPath | None = None) -> list[TargetReport]:
    """Returns what ordering gained for the named targets of a build, or for all its targets."""
    with _file_errors():
        return analysis.report_build(Path(build), targets, Path(wheel) if wheel else None)


def report_binary(
    binary: StrPath, *profiles: StrPath, order: StrPath | None = None
) -> TargetReport:
    """Returns how well a binary suits the profiles, and how well it would if linked in `order`."""
    with _file_errors():
        return analysis.report_binary(
            Path(binary), _paths(profiles), Path(order) if order else None
        )


def compare(
    build: StrPath,
    target: str,
    *,
    command: Sequence[str] = (),
    algorithms: Sequence[str] = (),
    runs: int | None = None,
    seconds: float = DEFAULT_SECONDS,
    cold: bool = False,
    orders_only: bool = False,
) -> Comparison:
    """Links the target with each of `algorithms`, or with all, and times a workload on each link.

    The workload is `command`, or else the target's `train` commands. The other arguments are the
    options of `linkorder compare`.
    """
    if isinstance(command, str) or isinstance(algorithms, str):
        raise TypeError("`command` and `algorithms` are lists of strings")
    with _file_errors():
        method = Method(runs, seconds, cold, orders_only)
        return compare_algorithms(Path(build), target, command, algorithms, method)


def _paths(profiles: Sequence[StrPath]) -> list[Path]:
    if not profiles:
        raise TypeError("give at least one profile")
    return list(map(Path, profiles))


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LinkOrderError(str(error)) from error
