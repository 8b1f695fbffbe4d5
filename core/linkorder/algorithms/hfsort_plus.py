"""hfsort+: merges chains so as to minimise the misses of a modelled iTLB.

A call that stays near its caller costs nothing. Any other misses unless its page is still cached,
which is likelier for dense code. The first pass joins the functions that have almost no other
partner; the second merges the pair of chains that saves the most misses, again and again.
"""

from dataclasses import dataclass
from typing import NamedTuple

from linkorder.algorithms.chains import NONE, Chains, join
from linkorder.algorithms.graph import CallGraph, call_site, renumbered
from linkorder.algorithms.greedy import Pairs, distances, merge_greedily, miss_chance
from linkorder.algorithms.kernel import step
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

_EXACT_LENGTH = 64


@dataclass(frozen=True)
class Options:
    page_size: int = setting(4096, "Bytes in a page.", minimum=1, maximum=1 << 30)
    tlb_entries: int = setting(16, "Entries in the modelled iTLB.", minimum=1, maximum=1 << 20)
    merge_probability: float = setting(
        0.9,
        "The share of its caller's and its callee's calls at which an edge joins them outright.",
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
    calls = [call for call in graph.calls if call[2] >= options.min_edge_share * total]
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


def _join_sole_partners(
    chains: Chains, graph: CallGraph, calls: list[tuple[int, int, int]], share: float
) -> None:
    likely = [
        (caller, callee, weight)
        for caller, callee, weight in calls
        if weight / max(graph.outgoing[caller], graph.incoming[callee]) >= share
    ]
    for caller, callee, _ in sorted(likely, key=lambda call: -call[2]):
        front, back = chains.chain_of[caller], chains.chain_of[callee]
        if front != back and chains.last[front] == caller and chains.first[back] == callee:
            join(chains, front, back)


class _Model(NamedTuple):
    page_size: int
    tlb_entries: float
    total: float
    # By chain.
    short_calls: list[float]
    cost: list[float]

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        _, cost, ahead = _merged(self, chains, pairs, pair, source, target)
        saving = self.cost[source] + self.cost[target] - cost
        return saving / min(chains.size[source], chains.size[target]), ahead

    def note_merge(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int, ahead: bool
    ) -> None:
        short_calls, cost, _ = _merged(self, chains, pairs, pair, source, target)
        self.short_calls[source] = self.short_calls[target] = short_calls
        self.cost[source] = self.cost[target] = cost


@step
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


@step
def _nearness(distance: int, page_size: int) -> float:
    share = distance / page_size
    return max(0.0, 1.0 - share * share)


ALGORITHM = Algorithm("Minimises the misses of a modelled iTLB, as BOLT 15 does.", order, Options)
