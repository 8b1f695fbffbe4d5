"""Lays a profile over a program, which gives the algorithms their problem."""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

from linkorder.algorithms.problem import Clusters, Problem
from linkorder.elf.functions import Function
from linkorder.profile.fit import Matches
from linkorder.profile.match import match_functions
from linkorder.profile.model import Call, Profile, Windows
from linkorder.program.model import InputSection, Program

WORTH_NUMPY = 1_000_000
"""Plain Python filters this many window members in the time that NumPy takes to import."""


@dataclass
class Binding:
    """A profile, matched to the functions and input sections of one program."""

    profile: Profile
    program: Program
    matches: Matches
    problem: Problem
    nodes: list[list[InputSection]]
    """Each node's code: one input section, unless a name in the profile stands for several."""

    def sections_of(self, clusters: Clusters) -> list[InputSection]:
        nodes = chain.from_iterable(clusters)
        return [section for node in nodes for section in self.nodes[node]]


def bind(profile: Profile, program: Program) -> Binding:
    matches = match_functions(profile, program)
    sections = [_movable_sections(program, functions) for functions in matches]
    calls = [call for call in profile.calls if sections[call.caller] and sections[call.callee]]
    # lld numbers nodes as the calls first show them, and its algorithms break ties by number.
    in_calls = [function for caller, callee, _ in calls for function in (caller, callee)]
    nodes, node_of = _make_nodes(sections, [*in_calls, *range(len(sections))])

    weights: Counter[tuple[int, int]] = Counter()
    for caller, callee, weight in calls:
        weights[node_of[caller], node_of[callee]] += weight
    samples = [0] * len(nodes) if profile.samples else []
    for function, count in enumerate(profile.samples):
        if function in node_of:
            samples[node_of[function]] += count
    offsets = {
        function: max(matches[function][0].address - sections[function][0].address, 0)
        for function in node_of
    }
    runs = [list(dict.fromkeys(node_of[f] for f in run if f in node_of)) for run in profile.runs]
    problem = Problem(
        sizes=[sum(section.size for section in node) for node in nodes],
        samples=samples,
        calls=[Call(*pair, weight) for pair, weight in weights.items()],
        runs=[run for run in runs if run],
        windows=_bind_windows(profile.windows, node_of, offsets),
    )
    return Binding(profile, program, matches, problem, nodes)


def _movable_sections(program: Program, functions: Iterable[Function]) -> list[InputSection]:
    sections = (program.section_at(function.address) for function in functions)
    return [section for section in sections if section and section.movable]


def _make_nodes(
    sections: list[list[InputSection]], functions: list[int]
) -> tuple[list[list[InputSection]], dict[int, int]]:
    """Returns each node's sections, and the node of each of the profile's functions.

    Functions that share a section share a node. Nodes are numbered in the order of `functions`.
    """
    nodes: list[list[InputSection]] = []
    node_at: dict[int, int] = {}
    node_of: dict[int, int] = {}
    for function in dict.fromkeys(functions):
        if not sections[function]:
            continue
        node = node_of[function] = node_at.get(sections[function][0].address, len(nodes))
        if node == len(nodes):
            nodes.append([])
        for section in sections[function]:
            if section.address not in node_at:
                node_at[section.address] = node
                nodes[node].append(section)
    return nodes, node_of


def _bind_windows(windows: Windows, node_of: dict[int, int], offsets: dict[int, int]) -> Windows:
    """The windows with nodes for functions, and without the sites of functions that have no node.

    `offsets` says where each function starts in its node.
    """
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
