"""Reads the profile for a program, and checks that it is a profile of this program."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.ordering.binding import Binding, bind
from linkorder.profile.fit import STALE_BELOW, measure_fit
from linkorder.profile.formats.sections import read_profile_sections
from linkorder.profile.model import FunctionId
from linkorder.profile.names import count_with_examples
from linkorder.profile.read import read_profiles
from linkorder.program.model import Program

SECTIONS = "profile sections"
SHORT_LIST = 20
"""An order list with fewer names was probably typed, so its unknown names are taken for typos,
and never as a sign that it is of another program."""


@dataclass
class Evidence:
    """A profile that has been checked against a program."""

    binding: Binding
    source: str
    """The names of the profile files, or `SECTIONS`."""
    match_share: float
    warnings: list[str]


def gather_evidence(program: Program, files: Sequence[Path], binary: Path | None) -> Evidence:
    """Reads the profile files or, if there are none, the objects' profile sections.

    A profile that can't order this program is an error, and a stale one gives a warning.
    """
    if not files:
        profile = read_profile_sections(program)
        if not profile.calls:
            raise LinkOrderError(
                "there is no profile file, and the objects have no profile sections; "
                "add a `train` command, or compile with Clang's -fprofile-use"
            )
        return Evidence(bind(profile, program), SECTIONS, 1.0, [])

    source = ", ".join(path.name for path in files)
    warnings: list[str] = []
    binary_ran = bool(binary and _could_have_written(binary, program, files))
    profile = read_profiles(files, binary, binary_ran=binary_ran, warn=warnings.append)
    binding = bind(profile, program)
    fit = measure_fit(profile, binding.matches, program, binary)
    is_list = profile.is_order_list
    if not any(binding.matches) or (fit.is_foreign and not (is_list and fit.counted < SHORT_LIST)):
        raise LinkOrderError(
            f"only {_percent(fit.share)} of {source} matches, so it seems to be of another program"
        )
    if not binding.nodes:
        raise LinkOrderError(f"none of the functions in {source} is in a section that can move")
    pairs = zip(profile.functions, binding.matches, strict=True)
    if is_list and (missing := [_listed_name(wanted) for wanted, found in pairs if not found]):
        warnings.append(f"{source} has {count_with_examples(missing, 'unknown name')}")
    elif fit.share < STALE_BELOW:
        warnings.append(f"{_percent(fit.share)} of {source} still matches; record it again")
    return Evidence(binding, source, fit.share, warnings)


def _could_have_written(binary: Path, program: Program, files: Sequence[Path]) -> bool:
    """Whether `binary` may be the very file that the profiles were taken of.

    It isn't if it is newer than they are, or if we have just linked it. `program.sources` is set
    only for a link that we have just made.
    """
    linked = binary.stat().st_mtime_ns
    return not program.sources and all(linked <= path.stat().st_mtime_ns for path in files)


def _percent(share: float) -> str:
    """Rounded down, so that a share below a limit never shows as the limit."""
    return f"{int(round(share * 100, 6))}%"


def _listed_name(function: FunctionId) -> str:
    return f"{function.name}/{function.duplicate}" if function.duplicate > 0 else function.name
