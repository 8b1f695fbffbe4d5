"""What a report holds. The JSON is these classes, field by field."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkorder.report.statistics import Statistics

Status = Literal["placed", "ran", "fixed", "skipped", "stayed", "carried", "cold", "gone"]

REASONS: dict[Status, str] = {
    "placed": "placed",
    "ran": "in the profile; the order isn't known",
    "fixed": "its section or a linker script fixes its place",
    "skipped": "the order leaves it out",
    "stayed": "the linker didn't move it",
    "carried": "not in the profile; moved with its section",
    "cold": "not in the profile",
    "gone": "in the profile, but not in the program",
}


class FunctionRow(NamedTuple):
    name: str
    """Demangled."""
    symbol: str
    file: str
    status: Status
    size: int = 0
    executions: int = 0
    """The profile's samples of it, or else its calls."""
    address: int | None = None
    cluster: int | None = None
    new_pages: int = 0
    """The pages that it is the first placed function on."""


class ClusterRow(NamedTuple):
    address: int
    size: int
    functions: int
    density: float
    """Executions for each byte."""


@dataclass(frozen=True)
class LayoutReport:
    """How one layout suits the profile."""

    hot_pages: int
    predicted_misses: int | None
    """None unless the profile has windows."""
    statistics: Statistics
    page_heat: list[int]
    """For each page of code, the executions of the hottest function on it."""
    startup_curve: list[tuple[int, int]]
    """Pairs of functions called so far and pages touched so far."""
    call_distances: list[tuple[int, int]]
    """Pairs of a distance and the calls that go no further, but further than the one before."""


@dataclass(frozen=True)
class Freshness:
    source: str
    match_share: float
    functions: int
    warnings: list[str]


@dataclass
class TargetReport:
    target: str
    binary: str
    ordered: bool = False
    algorithm: str = ""
    linker: str = ""
    problem: str = ""
    """Why there are no figures."""
    profile: Freshness | None = None
    before: LayoutReport | None = None
    after: LayoutReport | None = None
    too_small: bool = False
    """The hot code is too small for any order to save much time."""
    verdict: str = ""
    clusters: list[ClusterRow] = field(default_factory=list)
    functions: list[FunctionRow] = field(default_factory=list)
    """The profile's functions by address, and then the others."""

    @property
    def layouts(self) -> dict[str, LayoutReport]:
        """By column heading."""
        if self.before and self.after:
            return {"before": self.before, "after": self.after}
        return {"as linked": self.after} if self.after else {}
