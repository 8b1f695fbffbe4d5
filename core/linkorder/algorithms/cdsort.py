"""cdsort: cache-directed sort, which is what lld does with a call graph.

Each node starts as a chain. Two chains gain from lying together when their calls get shorter
and when their code gets likelier to stay cached. The pair that gains most is merged, again and
again. The layout equals lld's, so the order of the floating-point operations here matters.
"""

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from linkorder.algorithms import kernel, pair_queue
from linkorder.algorithms.chains import (
    NONE,
    Chains,
    Pairs,
    distances,
    gather,
    list_ends,
    merge,
    miss_chance,
)
from linkorder.algorithms.pair_queue import PairQueue
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

_EPSILON = 1e-8
_COMPILE_FROM_CALLS = 4000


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


class _Model(NamedTuple):
    cache_entries: float
    cache_size: int
    max_chain_size: int
    exponent: float
    frequency_scale: float
    total: float
    far_worth: float
    """What a call is worth while its ends are in different chains."""


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("calls")
    number: dict[int, int] = {}
    calls = [
        (number.setdefault(caller, len(number)), number.setdefault(callee, len(number)), weight)
        for caller, callee, weight in problem.calls
        if weight
    ]
    nodes = list(number)
    calls = sorted((call for call in calls if call[0] != call[1]), key=itemgetter(0))
    if not calls:
        return [[node] for node in nodes]
    sizes = [problem.sizes[node] for node in nodes]
    incoming, outgoing = [0] * len(nodes), [0] * len(nodes)
    for caller, callee, weight in calls:
        outgoing[caller] += weight
        incoming[callee] += weight
    called_size = sum(size or 1 for size, weight in zip(sizes, incoming, strict=True) if weight)
    model = _Model(
        float(options.cache_entries),
        options.cache_size,
        options.max_chain_size,
        -float(options.distance_power),
        float(options.frequency_scale),
        float(sum(incoming)),
        float(called_size) ** -options.distance_power,
    )
    chains, *_ = kernel.run(
        _merge_chains,
        Chains.of_single_nodes(sizes, list(map(max, incoming, outgoing))),
        Pairs.of_single_calls(sizes, *zip(*calls, strict=True)),
        PairQueue.with_room_for(len(calls)),
        [0.0] * len(nodes),
        model,
        compiled=len(calls) >= _COMPILE_FROM_CALLS,
    )
    return [[nodes[node] for node in chain] for chain in chains.by_density()]


def _merge_chains(
    chains: Chains, pairs: Pairs, queue: PairQueue, misses: list[float], model: _Model
) -> None:
    list_ends(chains, pairs)
    for chain in range(len(misses)):
        gather(chains, pairs, queue, chain)
        misses[chain] = _misses(chains.weight[chain], chains.size[chain], model)
    for pair in range(len(pairs.caller)):
        if pairs.last_call[pair] != NONE:
            _enqueue(chains, pairs, queue, misses, model, pair)
    while queue.count[0]:
        pair = queue.pair[0]
        chain = merge(chains, pairs, pair, _score(chains, pairs, misses, model, pair)[1])
        gather(chains, pairs, queue, chain)
        misses[chain] = _misses(chains.weight[chain], chains.size[chain], model)
        end = pairs.first_end[chain]
        while end != NONE:
            _enqueue(chains, pairs, queue, misses, model, end >> 1)
            end = pairs.next_end[end]


@kernel.step
def _enqueue(
    chains: Chains, pairs: Pairs, queue: PairQueue, misses: list[float], model: _Model, pair: int
) -> None:
    source, target = chains.chain_of[pairs.caller[pair]], chains.chain_of[pairs.callee[pair]]
    score = 0.0
    if chains.length[source] + chains.length[target] <= model.max_chain_size:
        score = _score(chains, pairs, misses, model, pair)[0]
    if score > _EPSILON:
        rank = chains.first[source] * len(misses) + chains.first[target]
        pair_queue.put(queue, pair, score, rank)
    else:
        pair_queue.remove(queue, pair)


@kernel.step
def _score(
    chains: Chains, pairs: Pairs, misses: list[float], model: _Model, pair: int
) -> tuple[float, bool]:
    """The gain of the pair's better order, and whether that has the caller's chain in front."""
    source, target = chains.chain_of[pairs.caller[pair]], chains.chain_of[pairs.callee[pair]]
    ahead = behind = apart = 0.0
    call = pair
    while call != NONE:
        distance_ahead, distance_behind = distances(chains, pairs, call, source)
        ahead += pairs.weight[call] * max(float(distance_ahead), 0.1) ** model.exponent
        behind += pairs.weight[call] * max(float(distance_behind), 0.1) ** model.exponent
        apart += pairs.weight[call] * model.far_worth
        call = pairs.next_call[call]
    merged_misses = _misses(
        chains.weight[source] + chains.weight[target],
        chains.size[source] + chains.size[target],
        model,
    )
    frequency_gain = model.frequency_scale * (misses[source] + misses[target] - merged_misses)
    smaller = min(chains.size[source], chains.size[target])
    ahead, behind = ahead - apart + frequency_gain, behind - apart + frequency_gain
    ahead = ahead / smaller if ahead >= 0 else ahead
    behind = behind / smaller if behind >= 0 else behind
    if abs(ahead - behind) < _EPSILON:
        caller_first = chains.first[source] < chains.first[target]
    else:
        caller_first = behind <= ahead + _EPSILON
    return (ahead if caller_first else behind), caller_first


@kernel.step
def _misses(weight: float, size: int, model: _Model) -> float:
    return weight * miss_chance(weight / size, model.total, model.cache_size, model.cache_entries)


ALGORITHM = Algorithm("Cache-directed sort of the call graph, equal to lld's.", order, Options)
