"""Measures how much of what training runs today is in the stored profile.

A profile's match share only notices functions that are gone. New hot code shows only in a run, so
`linkorder train --check` records one, and compares it with the profile.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from linkorder.config import Settings
from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink, read_history
from linkorder.link.status import symbols_of
from linkorder.profile.match import match_functions
from linkorder.profile.model import FunctionId
from linkorder.profile.read import read_profiles
from linkorder.program.model import program_of_binary
from linkorder.recorder.provenance import changed_commands
from linkorder.recorder.shared_run import Recorded
from linkorder.recorder.training import choose_trainees, describe_problems, record_each
from linkorder.report.functions import demangled_names
from linkorder.report.wording import percent
from linkorder.support import messages
from linkorder.support.files import has_content


class FunctionRun(NamedTuple):
    """A function that ran while the profile was checked."""

    name: str
    file: str
    size: int
    executions: int


class Contribution(NamedTuple):
    """The code that one `train` command ran, and that no command before it did."""

    command: str
    functions: int
    size: int
    newcomers: int
    """How many of these functions the profile lacks."""


@dataclass(frozen=True)
class Coverage:
    target: str
    problem: str = ""
    """Why there are no figures. It is empty if there are figures."""
    share_of_bytes: float = 0.0
    """The share of the code that ran which is in the profile, from 0 to 1."""
    share_of_executions: float = 0.0
    newcomers: list[FunctionRun] = field(default_factory=list)
    """The functions that the profile lacks. Those that lower either share most come first."""
    contributions: list[Contribution] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def share(self) -> float:
        """The lower share. Much new code is bad for a layout, and so is a little that is busy."""
        return min(self.share_of_bytes, self.share_of_executions)


def measure_coverage(build: Path, names: Sequence[str]) -> list[Coverage]:
    """Records the named targets, or all that have `train` commands. No profile is written."""
    links = read_history(build)
    results, with_profiles = [], []
    for trainee in choose_trainees(build, links, names):
        if missing := [path for path in trainee.settings.files() if not has_content(path)]:
            results.append(Coverage(trainee.link.target, f"{missing[0]} is missing or empty"))
        else:
            with_profiles.append(trainee)
    with messages.progress(f"recording {', '.join(link.target for link, _ in with_profiles)}"):
        for (link, settings), recorded in record_each(with_profiles, links, by_command=True):
            if isinstance(recorded, LinkOrderError):
                results.append(Coverage(link.target, f"training failed: {recorded}"))
                continue
            try:
                results.append(_compare_with_profile(link, settings, recorded))
            except LinkOrderError as error:  # The stored profile can't be read.
                results.append(Coverage(link.target, str(error)))
    return sorted(results, key=lambda coverage: coverage.target)


def coverage_problems(results: Iterable[Coverage], min_coverage: float) -> list[str]:
    """Describes the targets whose coverage is unknown, or under `min_coverage` percent."""
    problems = {}
    for result in results:
        if result.problem:
            problems[result.target] = result.problem
        elif round(result.share * 100, 6) < min_coverage:
            problems[result.target] = (
                f"the profile is stale: it covers {percent(result.share)} of what runs, "
                f"and must cover {min_coverage:g}%"
            )
    return describe_problems(problems)


def _compare_with_profile(link: LastLink, settings: Settings, recorded: Recorded) -> Coverage:
    binary = symbols_of(link)
    program = program_of_binary(binary)
    warnings = changed_commands(settings)
    stored = read_profiles(settings.files(), binary, warn=warnings.append)
    # Addresses identify the functions, because two profiles may name one by different aliases.
    covered = {f.address for found in match_functions(stored, program) for f in found}

    fresh = recorded.profile
    ran: dict[FunctionId, FunctionRun] = {}
    new = set()
    matches = match_functions(fresh, program)
    for identity, found, executions in zip(fresh.functions, matches, fresh.samples, strict=True):
        if found:
            ran[identity] = FunctionRun(found[0].name, found[0].file, found[0].size, executions)
            if found[0].address not in covered:
                new.add(identity)
    all_bytes = sum(one.size for one in ran.values()) or 1
    all_executions = sum(one.executions for one in ran.values()) or 1
    newcomers = [one for identity, one in ran.items() if identity in new]
    newcomers.sort(key=lambda one: -max(one.size / all_bytes, one.executions / all_executions))
    names = demangled_names([one.name for one in newcomers])

    commands = [settings.server or (), *settings.train] if settings.ready else settings.train
    contributions = []
    for command, functions in zip(commands, recorded.added_by_command, strict=True):
        added = ran.keys() & functions
        size = sum(ran[identity].size for identity in added)
        contributions.append(Contribution(" ".join(command), len(added), size, len(added & new)))
    return Coverage(
        link.target,
        share_of_bytes=1 - sum(one.size for one in newcomers) / all_bytes,
        share_of_executions=1 - sum(one.executions for one in newcomers) / all_executions,
        newcomers=[one._replace(name=names.get(one.name, one.name)) for one in newcomers],
        contributions=contributions,
        warnings=warnings,
    )
