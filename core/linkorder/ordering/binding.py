"""Lays a profile over a program, which gives the algorithms their problem."""

from array import array
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from linkorder.algorithms.problem import Clusters, Problem
from linkorder.profile.match import Matches, match_functions
from linkorder.profile.model import Call, Profile, Windows
from linkorder.program.model import InputSection, Program

WORTH_NUMPY = 1_000_000
"""Window members that take as long one by one as NumPy takes to import."""


@dataclass
class Binding:
    profile: Profile
    program: Program
    matches: Matches
    problem: Problem
    nodes: list[list[InputSection]]
    """Each node's code: one unit, unless a profile's name stands for several."""

    def sections_of(self, clusters: Clusters) -> list[InputSection]:
        return [unit for cluster in clusters for node in cluster for unit in self.nodes[node]]


def bind(profile: Profile, program: Program) -> Binding:
    matches = match_functions(profile, program)
    units = [
        [unit for f in functions if (unit := program.section_at(f.address)) and unit.movable]
        for functions in matches
    ]
    calls = [call for call in profile.calls if units[call.caller] and units[call.callee]]
    first_seen = [end for call in calls for end in call[:2]] + list(range(len(units)))
    nodes, node_of = _make_nodes(units, first_seen)

    weights: Counter[tuple[int, int]] = Counter()
    for caller, callee, weight in calls:
        weights[node_of[caller], node_of[callee]] += weight
    samples = [0] * len(nodes) if profile.samples else []
    for function, count in enumerate(profile.samples):
        if function in node_of:
            samples[node_of[function]] += count
    offsets = {
        function: max(matches[function][0].address - units[function][0].address, 0)
        for function in node_of
    }
    runs = [list(dict.fromkeys(node_of[f] for f in run if f in node_of)) for run in profile.runs]
    problem = Problem(
        sizes=[sum(unit.size for unit in node) for node in nodes],
        samples=samples,
        calls=[Call(*pair, weight) for pair, weight in weights.items()],
        runs=[run for run in runs if run],
        windows=_bind_windows(profile.windows, node_of, offsets),
        addresses=[node[0].address for node in nodes],
    )
    return Binding(profile, program, matches, problem, nodes)


def _make_nodes(
    units: list[list[InputSection]], functions: list[int]
) -> tuple[list[list[InputSection]], dict[int, int]]:
    """Each node's units, and each function's node."""
    nodes: list[list[InputSection]] = []
    node_at: dict[int, int] = {}
    node_of: dict[int, int] = {}
    for function in dict.fromkeys(functions):
        if not units[function]:
            continue
        node = node_of[function] = node_at.get(units[function][0].address, len(nodes))
        if node == len(nodes):
            nodes.append([])
        for unit in units[function]:
            if unit.address not in node_at:
                node_at[unit.address] = node
                nodes[node].append(unit)
    return nodes, node_of


def _bind_windows(windows: Windows, node_of: dict[int, int], offsets: dict[int, int]) -> Windows:
    bound = Windows(weights=windows.weights, continues=windows.continues)
    new_site = []
    for function, offset in zip(windows.site_functions, windows.site_offsets, strict=True):
        new_site.append(len(bound.site_functions) if function in node_of else -1)
        if function in node_of:
            bound.site_functions.append(node_of[function])
            bound.site_offsets.append(min(offsets[function] + offset, 2**32 - 1))
    if len(bound.site_functions) == len(new_site):
        bound.members, bound.starts = windows.members, windows.starts
    elif len(windows.members) > WORTH_NUMPY:
        import numpy as np

        members = np.array(new_site, np.int32)[np.asarray(windows.members)]
        starts = np.asarray(windows.starts)
        gone_before = np.searchsorted(np.flatnonzero(members < 0), starts)
        bound.members = array("I", members[members >= 0].tobytes())
        bound.starts = array("I", (starts - gone_before).tolist())
    else:
        for start, end in pairwise(windows.starts):
            sites = map(new_site.__getitem__, windows.members[start:end])
            bound.members += array("I", [site for site in sites if site >= 0])
            bound.starts.append(len(bound.members))
    return bound
