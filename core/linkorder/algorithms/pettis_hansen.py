"""pettis-hansen: "closest is best".

Goal
    The functions that call each other most lie closest together.

Definitions
    cluster  A sequence of functions that will be laid out together.
    edge     The calls between two clusters, in both directions.
    density  A cluster's execution count divided by its size.

Steps
    1. Start with each function as a cluster.
    2. Merge the two clusters of the heaviest edge, unless the result would be too large. Turn
       them so that the two end functions with the most calls between them meet.
    3. Lay the clusters out by falling density.

A merge walks only the smaller cluster's nodes and edges, which keeps the whole near-linear. See
Pettis and Hansen, "Profile Guided Code Positioning" (PLDI 1990).
"""

import heapq
from collections import deque
from dataclasses import dataclass

from linkorder.algorithms.graph import CallGraph, max_cluster_size_setting, renumbered
from linkorder.algorithms.problem import Algorithm, Clusters, Problem


@dataclass(frozen=True)
class Options:
    max_cluster_size: int = max_cluster_size_setting()


@dataclass(eq=False, slots=True)
class _Cluster:
    nodes: deque[int]
    size: int
    count: float
    edges: "dict[_Cluster, int]"
    """The calls to and from each neighbour."""


def order(problem: Problem, options: Options) -> Clusters:
    graph = CallGraph.of(problem)
    between: dict[tuple[int, int], int] = {}
    for caller, callee, weight in graph.calls:
        ends = (callee, caller) if (callee, caller) in between else (caller, callee)
        between[ends] = between.get(ends, 0) + weight
    cluster_of = [
        _Cluster(deque([node]), graph.sizes[node], count, {})
        for node, count in enumerate(graph.counts())
    ]
    for (one, other), weight in between.items():
        cluster_of[one].edges[cluster_of[other]] = cluster_of[other].edges[cluster_of[one]] = weight

    # An edge that grows is queued again, so it comes up first at its full weight.
    queue = [(-weight, one, other) for (one, other), weight in between.items()]
    heapq.heapify(queue)
    while queue:
        _, one, other = heapq.heappop(queue)
        kept, moved = cluster_of[one], cluster_of[other]
        if kept is moved or kept.size + moved.size > options.max_cluster_size:
            continue
        caller_is_kept = len(kept.nodes) + len(kept.edges) >= len(moved.nodes) + len(moved.edges)
        if not caller_is_kept:
            kept, moved = moved, kept
        _attach(kept, moved, between, behind=caller_is_kept)
        for node in moved.nodes:
            cluster_of[node] = kept
        for neighbour in _move_edges(kept, moved):
            heapq.heappush(queue, (-kept.edges[neighbour], kept.nodes[0], neighbour.nodes[0]))

    clusters = sorted(dict.fromkeys(cluster_of), key=lambda cluster: -cluster.count / cluster.size)
    return renumbered([list(cluster.nodes) for cluster in clusters], graph.nodes)


def _attach(
    kept: _Cluster, moved: _Cluster, between: dict[tuple[int, int], int], *, behind: bool
) -> None:
    """Adds `moved` to `kept`, so that the two ends with the most calls between them meet.

    At a tie neither is turned, and `moved` goes behind `kept` or, if not `behind`, in front.
    """

    def calls(ends: tuple[int, int]) -> int:
        one, other = kept.nodes[ends[0]], moved.nodes[ends[1]]
        return between.get((one, other)) or between.get((other, one), 0)

    head, tail = 0, -1
    unturned = [(tail, head), (head, tail)] if behind else [(head, tail), (tail, head)]
    kept_end, moved_end = max([*unturned, (tail, tail), (head, head)], key=calls)
    extend = kept.nodes.extend if kept_end == tail else kept.nodes.extendleft
    extend(moved.nodes if moved_end == head else reversed(moved.nodes))
    kept.size += moved.size
    kept.count += moved.count


def _move_edges(kept: _Cluster, moved: _Cluster) -> list[_Cluster]:
    """Gives the edges of `moved` to `kept`, and returns the neighbours that both had."""
    del kept.edges[moved], moved.edges[kept]
    shared = [neighbour for neighbour in moved.edges if neighbour in kept.edges]
    for neighbour, weight in moved.edges.items():
        del neighbour.edges[moved]
        kept.edges[neighbour] = neighbour.edges[kept] = kept.edges.get(neighbour, 0) + weight
    return shared


ALGORITHM = Algorithm("Merges the clusters with the most calls between them.", order, Options)
