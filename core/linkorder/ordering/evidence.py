"""From a program and its profile files to an order. No linker runs here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linkorder import algorithms
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.errors import LinkOrderError
from linkorder.ordering.binding import Binding, bind
from linkorder.profile.fit import STALE_BELOW, measure_fit
from linkorder.profile.formats.sections import profile_of_sections
from linkorder.profile.match import is_order_list
from linkorder.profile.model import FunctionId
from linkorder.profile.names import some_of
from linkorder.profile.read import read_profiles
from linkorder.program.model import Program
from linkorder.program.objects import open_sources
from linkorder.support.sizes import size_class

SECTIONS = "profile sections"
SHORT_LIST = 20
"""An order list with fewer names is a person's, so unknown ones are slips, however many."""
MANY_NODES = 500
"""Smaller problems are solved so soon that nothing is done to avoid solving them again."""

_CONTENT_WITH_ROUGH_SIZES = ("affinity", "startup", "exec-count", "user")


@dataclass
class Evidence:
    """A profile that has been checked against a program."""

    binding: Binding
    source: str
    match_share: float
    warnings: list[str]


def gather_evidence(program: Program, files: Sequence[Path], binary: Path | None) -> Evidence:
    """Uses the profile files or, if there are none, the objects' profile sections."""
    if not files:
        profile = profile_of_sections(open_sources(program.sources))
        if not profile.calls:
            raise LinkOrderError(
                "there is no profile file, and the objects have no profile sections; "
                "add a `train` command, or compile with Clang's -fprofile-use"
            )
        return Evidence(bind(profile, program), SECTIONS, 1.0, [])

    source = ", ".join(path.name for path in files)
    warnings: list[str] = []
    is_profiled = bool(binary and _could_have_written(binary, program, files))
    profile = read_profiles(files, binary, is_profiled=is_profiled, warn=warnings.append)
    binding = bind(profile, program)
    fit = measure_fit(profile, binding.matches, program, binary)
    is_list = is_order_list(profile)
    if not any(binding.matches) or (fit.is_foreign and not (is_list and fit.counted < SHORT_LIST)):
        raise LinkOrderError(
            f"only {_percent(fit.share)} of {source} matches, so it seems to be of another program"
        )
    if not binding.nodes:
        raise LinkOrderError(f"none of the functions in {source} is in a section that can move")
    pairs = zip(profile.functions, binding.matches, strict=True)
    if is_list and (missing := [_listed_name(wanted) for wanted, found in pairs if not found]):
        warnings.append(f"{source} has {some_of(missing, 'unknown name')}")
    elif fit.share < STALE_BELOW:
        warnings.append(
            f"{_percent(fit.share)} of {source} still matches; `linkorder train` renews it"
        )
    return Evidence(binding, source, fit.share, warnings)


def _could_have_written(binary: Path, program: Program, files: Sequence[Path]) -> bool:
    """Not if it comes of our own link, which has sources, or was linked after the run."""
    linked = binary.stat().st_mtime_ns
    return not program.sources and all(linked <= path.stat().st_mtime_ns for path in files)


def _percent(share: float) -> str:
    """Rounded down, so that a share below a limit never shows as the limit."""
    return f"{int(round(share * 100, 6))}%"


def _listed_name(function: FunctionId) -> str:
    return f"{function.name}/{function.duplicate}" if function.duplicate > 0 else function.name


def uses_size_classes(problem: Problem, name: str) -> bool:
    """Then the order outlasts most edits to profiled code. Call-graph orders have to be exact."""
    if len(problem.sizes) < MANY_NODES:
        return False
    if name == "auto":
        return bool(problem.windows or not problem.calls)
    return name in _CONTENT_WITH_ROUGH_SIZES


def problem_for(binding: Binding, name: str) -> Problem:
    problem = binding.problem
    if uses_size_classes(problem, name):
        return replace(problem, sizes=list(map(size_class, problem.sizes)))
    return problem


def compute_order(binding: Binding, name: str, options: dict[str, Any]) -> tuple[str, Clusters]:
    """The algorithm's name, with its choice if it is `auto`, and its order."""
    problem = problem_for(binding, name)
    if name == "auto":
        from linkorder.algorithms.auto import choose

        choice, clusters = choose(problem)
        return f"{choice} (auto)", clusters
    algorithm = algorithms.load(name)
    try:
        clusters = algorithm.order(problem, algorithm.options(**options))
    except LinkOrderError as error:
        raise LinkOrderError(f"{name} can't run: {error}") from None
    placed = [node for cluster in clusters for node in cluster]
    if len(set(placed).intersection(range(len(binding.nodes)))) != len(placed):
        raise LinkOrderError(f"{name} returned a node twice, or one that doesn't exist")
    return name, clusters
