"""hfsort+: merges chains so as to minimise the misses of a modelled instruction TLB.

Goal
    The fewest misses in a TLB of 16 pages.

Definitions
    chain       A sequence of functions that will be laid out together.
    density     A chain's samples divided by its size.
    short call  A call over less than a page. The shorter it is, the less it can miss.
    cost        A chain's samples less its short calls, times the chance that a page of its
                density has left the TLB.

Steps
    1. Join each caller and callee that have almost no other partner.
    2. Merge the pair of chains that saves the most cost for the smaller one's size, while any does.
    3. Lay the chains out by falling density.

This is the algorithm of BOLT 15. See Panchenko et al., "BOLT: A Practical Binary Optimizer for Data
Centers and Beyond" (arXiv:1807.06735), and for its predecessor hfsort.py.
"""

from dataclasses import dataclass
from typing import NamedTuple

from linkorder.algorithms.call_graph.chains import NONE, Chains, join
from linkorder.algorithms.call_graph.compiled import compilable
from linkorder.algorithms.call_graph.greedy import Pairs, distances, merge_greedily, miss_chance
from linkorder.algorithms.graph import CallGraph, call_site, renumbered
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting
from linkorder.profile.model import Call

_EXACT_LENGTH = 64


@dataclass(frozen=True)
class Options:
    page_size: int = setting(4096, "Bytes in a page.", minimum=1, maximum=1 << 30)
    tlb_entries: int = setting(16, "Entries in the modelled iTLB.", minimum=1, maximum=1 << 20)
    merge_probability: float = setting(
        0.9,
        "Join caller and callee at once if their edge is this share of the calls of each.",
        minimum=0,
        maximum=1,
    )
    min_edge_share: float = setting(
        1e-8, "Edges under this share of all samples are ignored.", minimum=0, maximum=1
    )


def order(problem: Problem, options: Options) -> Clusters:
    graph = CallGraph.of(problem)
    counts = graph.counts()
    total = float(sum(counts))
    calls = [call for call in graph.calls if call.weight >= options.min_edge_share * total]
    chains = Chains.of_single_nodes(graph.sizes, counts)
    _join_sole_partners(chains, graph, calls, options.merge_probability)

    short_calls = [0.0] * len(counts)
    for caller, callee, weight in calls:
        if chains.chain_of[caller] == chains.chain_of[callee]:
            site = chains.address[caller] + call_site(graph.sizes[caller])
            nearness = _nearness(abs(chains.address[callee] - site), options.page_size)
            short_calls[chains.chain_of[caller]] += weight * nearness
    entries = float(options.tlb_entries)
    costs = [
        (weight - short) * miss_chance(weight / size, total, options.page_size, entries)
        for weight, size, short in zip(chains.weight, chains.size, short_calls, strict=True)
    ]
    model = _Model(options.page_size, entries, total, short_calls, costs)
    clusters = merge_greedily(chains, graph.sizes, calls, model, exact_length=_EXACT_LENGTH)
    return renumbered(clusters, graph.nodes)


def _join_sole_partners(chains: Chains, graph: CallGraph, calls: list[Call], share: float) -> None:
    """Joins callers and callees whose calls to each other are `share` of all their calls."""
    likely = [
        call
        for call in calls
        if call.weight / max(graph.outgoing[call.caller], graph.incoming[call.callee]) >= share
    ]
    for caller, callee, _ in sorted(likely, key=lambda call: -call.weight):
        front, back = chains.chain_of[caller], chains.chain_of[callee]
        if front != back and chains.last[front] == caller and chains.first[back] == callee:
            join(chains, front, back)


class _Model(NamedTuple):
    page_size: int
    tlb_entries: float
    total: float
    # Indexed by chain.
    short_calls: list[float]
    cost: list[float]

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        _, cost, ahead = _merged(self, chains, pairs, pair, source, target)
        saving = self.cost[source] + self.cost[target] - cost
        return saving / min(chains.size[source], chains.size[target]), ahead

    def note_merge(self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int) -> None:
        short_calls, cost, _ = _merged(self, chains, pairs, pair, source, target)
        self.short_calls[source] = self.short_calls[target] = short_calls
        self.cost[source] = self.cost[target] = cost


@compilable
def _merged(
    model: _Model, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
) -> tuple[float, float, bool]:
    """The short calls and the cost of two chains in their better order, and if `source` leads."""
    ahead = behind = 0.0
    call = pair
    while call != NONE:
        distance_ahead, distance_behind = distances(chains, pairs, call, source)
        ahead += pairs.weight[call] * _nearness(distance_ahead, model.page_size)
        behind += pairs.weight[call] * _nearness(distance_behind, model.page_size)
        call = pairs.next_call[call]
    short_calls = model.short_calls[source] + model.short_calls[target] + max(ahead, behind)
    weight = chains.weight[source] + chains.weight[target]
    density = weight / (chains.size[source] + chains.size[target])
    chance = miss_chance(density, model.total, model.page_size, model.tlb_entries)
    return short_calls, (weight - short_calls) * chance, ahead >= behind


@compilable
def _nearness(distance: int, page_size: int) -> float:
    """How much of a call counts as short: all at no distance, and none from a page on."""
    share = distance / page_size
    return max(0.0, 1.0 - share * share)


ALGORITHM = Algorithm("Minimises the misses of a modelled iTLB, as BOLT 15 does.", order, Options)
