"""From a program and its profile files to an order. No linker runs here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from linkorder import algorithms
from linkorder.algorithms.problem import Clusters
from linkorder.binding import Binding, bind
from linkorder.errors import LinkOrderError
from linkorder.messages import count
from linkorder.objects import open_sources
from linkorder.profile.match import is_order_list, match_share
from linkorder.profile.read import read_profiles
from linkorder.profile.sections import profile_of_sections
from linkorder.program import Program

SECTIONS = "profile sections"
FOREIGN_BELOW = 0.2
STALE_BELOW = 0.9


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
    profile = read_profiles(files, binary)
    binding = bind(profile, program)
    share = match_share(profile, binding.matches)
    missing = [
        f.name for f, found in zip(profile.functions, binding.matches, strict=True) if not found
    ]
    warnings = []
    if not binding.nodes or (share < FOREIGN_BELOW and not is_order_list(profile)):
        raise LinkOrderError(
            f"only {share:.0%} of {source} matches, so it seems to be of another program"
        )
    if is_order_list(profile) and missing:
        examples = ", ".join(missing[:3]) + (", ..." if missing[3:] else "")
        warnings.append(f"{source} has {count(len(missing), 'unknown name')}: {examples}")
    elif share < STALE_BELOW:
        warnings.append(f"{share:.0%} of {source} still matches; `linkorder train` renews it")
    return Evidence(binding, source, share, warnings)


def compute_order(binding: Binding, name: str, options: dict[str, Any]) -> tuple[str, Clusters]:
    """The algorithm's name, with its choice if it is `auto`, and its order."""
    if name == "auto":
        from linkorder.algorithms.auto import choose

        choice, clusters = choose(binding.problem)
        return f"{choice} (auto)", clusters
    algorithm = algorithms.load(name)
    try:
        clusters = algorithm.order(binding.problem, algorithm.options(**options))
    except LinkOrderError as error:
        raise LinkOrderError(f"{name} can't run: {error}") from None
    placed = [node for cluster in clusters for node in cluster]
    if len(set(placed).intersection(range(len(binding.nodes)))) != len(placed):
        raise LinkOrderError(f"{name} returned a node twice, or one that doesn't exist")
    return name, clusters
