"""The check that a project's CI runs on its committed profiles."""

from collections.abc import Iterable

from linkorder.report.model import TargetReport
from linkorder.report.wording import percent


def freshness_problems(reports: Iterable[TargetReport], min_match: float) -> list[str]:
    """A line for each target that is unordered, or whose profile matches under `min_match`%."""
    problems = []
    for report in reports:
        if report.profile is None:
            problems.append(f"{report.target}: {report.problem}")
        elif round(report.profile.match_share * 100, 6) < min_match:
            problems.append(
                f"{report.target}: {report.profile.source} is stale: "
                f"{percent(report.profile.match_share)} of it matches; {min_match:g}% is required"
            )
    return problems
