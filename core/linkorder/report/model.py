"""The contents of a report. The JSON report has the same fields as these classes.

A function is *hot* if it is in the profile, and a page is hot if a hot function lies on it.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkorder.profile.fit import STALE_BELOW
from linkorder.report.statistics import Statistics

Status = Literal["placed", "ran", "fixed", "skipped", "stayed", "carried", "cold", "gone"]
"""What ordering did with a function."""

REASONS: dict[Status, str] = {
    "placed": "placed",
    "ran": "in the profile; the order isn't known",
    "fixed": "its section or a linker script fixes its place",
    "skipped": "the order leaves it out",
    "stayed": "the linker didn't move it",
    "carried": "not in the profile; moved with hot code",
    "cold": "not in the profile",
    "gone": "in the profile, but not in the program",
}
NOT_PLACED: tuple[Status, ...] = ("fixed", "skipped", "stayed", "gone")
"""The statuses of functions that ran in training, and that the order didn't place."""


class FunctionRow(NamedTuple):
    """One function of the program or of the profile."""

    name: str
    """The demangled name."""
    symbol: str
    file: str
    """The source file of a static function. It is empty for other functions."""
    status: Status
    size: int = 0
    executions: int = 0
    """The profile's samples of the function or, in a profile without samples, the calls to it."""
    address: int | None = None
    """The function's address in the `after` layout."""
    cluster: int | None = None
    """An index into `TargetReport.clusters`."""
    new_pages: int = 0
    """The number of pages on which this function is the first placed one."""
    address_before: int | None = None
    """The function's address in the `before` layout."""
    first_call: int | None = None
    """1 for the first function that the profile's first run called, 2 for the next, and so on."""


class ClusterRow(NamedTuple):
    """A group of functions that the ordering algorithm decided to keep together."""

    address: int
    size: int
    functions: int
    density: float
    """The executions of the cluster's functions, divided by its size in bytes."""


@dataclass(frozen=True)
class LayoutReport:
    """How well one layout of the code suits the profile."""

    hot_pages: int
    hot_code_bytes: int
    """The size of the hot functions. Under `pgo` or `blocks`, `before` adds their cold parts."""
    predicted_misses: int | None
    """Instruction-TLB misses. None unless the recorder made the profile."""
    statistics: Statistics
    page_heat: list[int]
    """For each page that holds code, the executions of the hottest function on it."""
    page_addresses: list[int]
    """The address of each page in `page_heat`."""
    startup_curve: list[tuple[int, int]]
    """Points of the profile's first run: (functions called so far, pages touched so far)."""
    call_distances: list[tuple[int, int]]
    """A histogram of calls by distance: (a bucket's upper limit in bytes, its calls)."""


@dataclass(frozen=True)
class Freshness:
    """How well the profile still fits the program."""

    source: str
    """The names of the profile's files."""
    match_share: float
    """The share of the profile's functions that the program still has, from 0 to 1."""
    functions: int
    warnings: list[str]

    @property
    def is_stale(self) -> bool:
        return self.match_share < STALE_BELOW


@dataclass
class TargetReport:
    target: str
    binary: str
    ordered: bool = False
    algorithm: str = ""
    linker: str = ""
    problem: str = ""
    """Why the report has no figures. It is empty if there are figures."""
    profile: Freshness | None = None
    before: LayoutReport | None = None
    """The plain link. None if the report is about one binary alone."""
    after: LayoutReport | None = None
    too_small: bool = False
    """True if there is so little hot code that no order can save much time."""
    verdict: str = ""
    clusters: list[ClusterRow] = field(default_factory=list)
    functions: list[FunctionRow] = field(default_factory=list)
    """Hot functions by address, then cold ones, then those that only the profile has."""

    @property
    def layouts(self) -> dict[str, LayoutReport]:
        """The layouts to show side by side, by their column headings."""
        if self.before and self.after:
            return {"before": self.before, "after": self.after}
        return {"as linked": self.after} if self.after else {}
