"""Statistics on how close together a layout keeps the functions that call each other.

A layout is given as the start address of each node of a `Problem`. The addresses may be read from
a linked binary, or worked out from an order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from linkorder.algorithms.graph import call_site, execution_counts, nodes_that_ran
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.program.placement import pages_of
from linkorder.support.sizes import PAGE_SIZE

CALL_RANGES = (64, PAGE_SIZE, 2 << 20)
"""The call distances that matter to a processor: a cache line, a page and a huge page."""


@dataclass(frozen=True)
class Statistics:
    hot_functions: int
    """The number of hot nodes. Functions that share an input section count as one."""
    hot_bytes: int
    clusters: int | None
    """The number of clusters that the algorithm formed, or None if they aren't known."""
    total_calls: int
    """Calls of a function to itself count in no figure, because no order changes them."""
    mean_call_distance: float | None
    """The mean number of bytes from call site to callee. None if the profile has no calls."""
    share_within: dict[int, float]
    """For each of `CALL_RANGES`, the share of calls that span at most that many bytes."""


@dataclass(frozen=True)
class Placement:
    """Where one node lies."""

    node: int
    start: int
    size: int
    new_pages: range
    """The numbers of the pages on which this node is the first hot one."""


@dataclass(frozen=True)
class ClusterDetail:
    size: int
    density: float
    """The executions of the cluster's nodes, divided by its size in bytes."""
    functions: list[Placement]


def call_distances(problem: Problem, addresses: Sequence[int]) -> list[tuple[int, int]]:
    """Returns (distance in bytes, number of calls) for each edge between two different nodes."""
    return [
        (abs(addresses[callee] - addresses[caller] - call_site(problem.sizes[caller])), weight)
        for caller, callee, weight in problem.calls
        if caller != callee
    ]


def layout_statistics(
    problem: Problem, addresses: Sequence[int], clusters: Clusters | None = None
) -> Statistics:
    hot = nodes_that_ran(problem)
    calls = call_distances(problem, addresses)
    total = sum(weight for _, weight in calls)
    travelled = sum(distance * weight for distance, weight in calls)
    return Statistics(
        hot_functions=len(hot),
        hot_bytes=sum(problem.sizes[node] for node in hot),
        clusters=None if clusters is None else len(clusters),
        total_calls=total,
        mean_call_distance=travelled / total if total else None,
        share_within={
            limit: sum(weight for distance, weight in calls if distance <= limit) / total
            for limit in (CALL_RANGES if total else ())
        },
    )


def layout_detail(
    problem: Problem, addresses: Sequence[int], clusters: Clusters | None = None
) -> list[ClusterDetail]:
    """Returns each cluster's size and density, and where its functions lie.

    Without `clusters`, all hot functions count as one cluster, in the order of their addresses.
    """
    if clusters is None:
        clusters = [sorted(nodes_that_ran(problem), key=addresses.__getitem__)]
    placements = {}
    next_page = 0
    for start, node in sorted((addresses[node], node) for nodes in clusters for node in nodes):
        size = problem.sizes[node]
        pages = pages_of(start, size) if size else range(0)
        new_pages = range(max(next_page, pages.start), pages.stop)
        placements[node] = Placement(node, start, size, new_pages)
        next_page = max(next_page, pages.stop)
    counts = execution_counts(problem)
    details = []
    for nodes in filter(None, clusters):
        size = sum(problem.sizes[node] for node in nodes)
        density = sum(counts[node] for node in nodes) / (size or 1)
        details.append(ClusterDetail(size, density, [placements[node] for node in nodes]))
    return details
