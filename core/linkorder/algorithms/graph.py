"""The views of a problem that several algorithms start from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from typing import Any

from linkorder.algorithms.problem import Clusters, Problem
from linkorder.fields import setting
from linkorder.profile.model import Call


def max_cluster_size_setting() -> Any:
    return setting(1 << 20, "Most bytes in one cluster.", minimum=1)


def call_site(caller_size: int) -> int:
    """Profiles don't say where a call sits, so it is taken to be halfway into its caller."""
    return (caller_size + 1) // 2


def nodes_that_ran(problem: Problem) -> list[int]:
    """Every node that ran: first callers and callees, as they appear, and then the others."""
    ends: list[int] = []
    for caller, callee, weight in problem.calls:
        if weight:
            ends += caller, callee
    return list(dict.fromkeys(chain(ends, nodes_seen_running(problem))))


def nodes_seen_running(problem: Problem) -> Iterable[int]:
    """The nodes that have samples, or are in a run or a window. A node may come more than once."""
    sampled = compress(range(len(problem.samples)), problem.samples)
    return chain(sampled, *problem.runs, problem.windows.site_functions)


def incoming_weights(problem: Problem) -> list[int]:
    """For each node, the number of calls to it, recursive ones included."""
    weights = [0] * len(problem.sizes)
    for _, callee, weight in problem.calls:
        weights[callee] += weight
    return weights


def samples_as_calls(problem: Problem) -> Sequence[float]:
    """The samples, scaled down if they outnumber the calls: some tools count instructions."""
    samples = sum(problem.samples)
    calls = sum(weight for _, _, weight in problem.calls) if samples else 0
    if not 0 < calls < samples:
        return problem.samples
    return [count * calls / samples for count in problem.samples]


def execution_counts(problem: Problem) -> Sequence[float]:
    """How often each node ran, by the first that there is of samples, calls and windows."""
    if any(problem.samples):
        return problem.samples
    if problem.calls:
        return incoming_weights(problem)
    windows, counts = problem.windows, [0.0] * len(problem.sizes)
    for (start, end), weight in zip(pairwise(windows.starts), windows.weights, strict=True):
        for node in {windows.site_functions[site] for site in windows.members[start:end]}:
            counts[node] += weight
    return counts


@dataclass
class CallGraph:
    """The nodes that ran, numbered from 0, and their calls, less recursive and weightless ones."""

    nodes: list[int]
    """Each node's number in the problem."""
    sizes: list[int]
    """At least 1."""
    samples: list[float]
    calls: list[Call]
    incoming: list[int]
    outgoing: list[int]

    @classmethod
    def of(cls, problem: Problem) -> "CallGraph":
        problem.require("calls")
        nodes = nodes_that_ran(problem)
        number = {node: index for index, node in enumerate(nodes)}
        calls = [
            Call(number[caller], number[callee], weight)
            for caller, callee, weight in problem.calls
            if weight and caller != callee
        ]
        incoming, outgoing = [0] * len(nodes), [0] * len(nodes)
        for caller, callee, weight in calls:
            outgoing[caller] += weight
            incoming[callee] += weight
        sizes = [problem.sizes[node] or 1 for node in nodes]
        samples = samples_as_calls(problem) or [0] * len(problem.sizes)
        return cls(nodes, sizes, [samples[node] for node in nodes], calls, incoming, outgoing)

    def counts(self) -> list[float]:
        """Each node's samples, or its incoming calls if those are more."""
        return list(map(max, self.samples, self.incoming))


def renumbered(clusters: Clusters, nodes: list[int]) -> Clusters:
    """The clusters with each number replaced by that entry of `nodes`."""
    return [[nodes[node] for node in cluster] for cluster in clusters]
