"""cdsort: cache-directed sort, which is what lld does with a call graph.

Goal
    Short calls, and hot code that is dense enough to stay in a cache.

Definitions
    chain           A sequence of functions that will be laid out together.
    density         A chain's execution count divided by its size.
    distance gain   What the calls between two chains gain from a merge. A call is worth its weight
                    times distance ** -0.25.
    frequency gain  The misses that a merge saves in a modelled cache of 16 entries of 2 KiB.
    score           Distance gain + 0.25 * frequency gain, divided by the smaller chain's size.

Steps
    1. Start with each function as a chain.
    2. Merge the pair with the best score, in its better order, while any score is positive and
       the chain stays within 128 functions.
    3. Lay the chains out by falling density.

The layout equals lld's, so the order of the floating-point operations here matters. The method is
Sergey Pupyrev's, from LLVM's `computeCacheDirectedLayout`. It has no paper of its own; its merging
is that of Newell and Pupyrev, "Improved Basic Block Reordering" (arXiv:1809.04676).
"""

import math
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from linkorder.algorithms.call_graph.chains import NONE, Chains
from linkorder.algorithms.call_graph.compiled import compilable
from linkorder.algorithms.call_graph.greedy import Pairs, distances, merge_greedily, miss_chance
from linkorder.algorithms.graph import CallGraph, renumbered
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

_EPSILON = 1e-8
_ZERO_DISTANCE = 0.1


@dataclass(frozen=True)
class Options:
    cache_entries: int = setting(16, "Entries in the modelled cache.", minimum=1, maximum=1 << 20)
    cache_size: int = setting(2048, "Bytes that one entry covers.", minimum=1, maximum=1 << 30)
    max_chain_size: int = setting(128, "Most functions in one chain.", minimum=2, maximum=4096)
    distance_power: float = setting(
        0.25, "How fast a call's worth falls with its distance.", minimum=0, maximum=16
    )
    frequency_scale: float = setting(
        0.25, "The weight of cache misses against call distances.", minimum=0, maximum=1000
    )


def order(problem: Problem, options: Options) -> Clusters:
    graph = CallGraph.of(problem)
    chains = Chains.of_single_nodes(graph.sizes, list(map(max, graph.incoming, graph.outgoing)))
    total, entries = float(sum(graph.incoming)), float(options.cache_entries)
    called_size = sum(compress(graph.sizes, graph.incoming))
    model = _Model(
        cache_entries=entries,
        cache_size=options.cache_size,
        max_chain_size=options.max_chain_size,
        exponent=-float(options.distance_power),
        frequency_scale=float(options.frequency_scale),
        total=total,
        far_worth=math.pow(called_size or 1, -options.distance_power),
        misses=[
            weight * miss_chance(weight / size, total, options.cache_size, entries)
            for weight, size in zip(chains.weight, chains.size, strict=True)
        ],
    )
    # lld lists the calls by caller, and sums them in that order.
    calls = sorted(graph.calls, key=attrgetter("caller"))
    clusters = merge_greedily(
        chains, graph.sizes, calls, model, exact_length=options.max_chain_size
    )
    return renumbered(clusters, graph.nodes)


class _Model(NamedTuple):
    cache_entries: float
    cache_size: int
    max_chain_size: int
    exponent: float
    frequency_scale: float
    total: float
    far_worth: float
    """What a call is worth while its ends are in different chains."""
    misses: list[float]
    """The modelled misses of each chain."""

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        if chains.length[source] + chains.length[target] > self.max_chain_size:
            return 0.0, True
        # What the calls are worth with `source` ahead, with it behind, and without a merge.
        ahead = behind = apart = 0.0
        call = pair
        while call != NONE:
            weight = pairs.weight[call]
            distance_ahead, distance_behind = distances(chains, pairs, call, source)
            ahead += weight * math.pow(distance_ahead or _ZERO_DISTANCE, self.exponent)
            behind += weight * math.pow(distance_behind or _ZERO_DISTANCE, self.exponent)
            apart += weight * self.far_worth
            call = pairs.next_call[call]
        misses = self.misses[source] + self.misses[target]
        frequency_gain = self.frequency_scale * (misses - _misses(self, chains, source, target))
        ahead, behind = ahead - apart + frequency_gain, behind - apart + frequency_gain
        smaller = min(chains.size[source], chains.size[target])
        ahead = ahead / smaller if ahead >= 0 else ahead
        behind = behind / smaller if behind >= 0 else behind
        if abs(ahead - behind) < _EPSILON:
            source_leads = chains.first[source] < chains.first[target]
        else:
            source_leads = behind <= ahead + _EPSILON
        gain = ahead if source_leads else behind
        return (gain if gain > _EPSILON else 0.0), source_leads

    def note_merge(self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int) -> None:
        self.misses[source] = self.misses[target] = _misses(self, chains, source, target)


@compilable
def _misses(model: _Model, chains: Chains, source: int, target: int) -> float:
    """The misses of two chains as one."""
    weight = chains.weight[source] + chains.weight[target]
    density = weight / (chains.size[source] + chains.size[target])
    return weight * miss_chance(density, model.total, model.cache_size, model.cache_entries)


ALGORITHM = Algorithm("Cache-directed sort of the call graph, equal to lld's.", order, Options)
