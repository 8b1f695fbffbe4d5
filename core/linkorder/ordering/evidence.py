"""Reads the profile files of a program, and checks that they fit it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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

SECTIONS = "profile sections"
SHORT_LIST = 20
"""An order list with fewer names is a person's, so unknown ones are slips, however many."""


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
