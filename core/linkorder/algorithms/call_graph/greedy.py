"""Merges the best-scoring pair of chains, again and again. An algorithm supplies the score.

Definitions
    call  An edge of the graph. For `startup`, edges stand for being neighbours in a run.
    pair  Two chains with calls between them. It is stored as a linked list of those calls, and
          has the number of the first.
    end   A pair as seen from one of its two chains. Pair p has end 2p in the chain of its first
          call's caller, and end 2p + 1 in that of the callee. Each chain has a list of its ends.

A merge changes the scores of all the new chain's pairs. To rescore them every time is quadratic
around a function with many callers. So a long chain's pairs are rescored only when it has grown by
a sixteenth. In between they wait in the queue with their old scores, and are checked at their turn.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from linkorder.algorithms.call_graph.chains import NONE, Chains, join
from linkorder.algorithms.call_graph.compiled import compilable, method_caller, run_compiled
from linkorder.algorithms.graph import call_site
from linkorder.algorithms.problem import Clusters

_GROWTH_BETWEEN_RESCORINGS = 1 + 1 / 16
_SCORINGS_WORTH_COMPILING = 500_000
"""Python needs about a second for these, which is more than importing Numba takes."""

_Entry = tuple[float, int, int, int]
"""An entry in the queue: -score, a rank among equal scores, the pair, and the pair's `version`."""


class Pairs(NamedTuple):
    """The calls between chains, in flat tables like `Chains`."""

    # Indexed by call.
    caller: list[int]
    callee: list[int]
    weight: list[float]
    next_call: list[int]
    # Indexed by pair.
    last_call: list[int]
    """NONE once the pair has become part of another, or both its ends are in one chain."""
    version: list[int]
    """Raised to cancel the pair's entry in the queue, since a heap can't remove one."""
    # Indexed by end.
    next_end: list[int]
    # Indexed by node.
    site: list[int]
    """The offset in the node that its calls leave from."""
    # Indexed by chain.
    first_end: list[int]
    last_end: list[int]
    scored_length: list[int]
    """The chain's length when its pairs were last scored."""
    pair_with: list[int]
    """Scratch space for `_combine_pairs`."""


class Model(Protocol):
    """An algorithm's score: a named tuple with methods that Numba can compile.

    `source` is the chain that has the pair's first caller, and `target` is the other.
    """

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        """The gain of merging in the better order, and whether that has `source` first.

        Chains merge only if the gain is above 0.
        """

    def note_merge(self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int) -> None:
        """Updates the model's tables before a merge. The new chain may take either number."""


_score = method_caller("score")
_note_merge = method_caller("note_merge")


def merge_greedily(
    chains: Chains,
    sizes: Sequence[int],
    calls: Sequence[tuple[int, int, int]],
    model: Model,
    *,
    exact_length: int,
) -> Clusters:
    """Returns the merged chains, by falling density.

    Chains of up to `exact_length` nodes are rescored after every merge. Of equal scores, the pair
    whose source, and then whose target, has the lower first node wins.
    """
    pairs = Pairs(
        caller=[caller for caller, _, _ in calls],
        callee=[callee for _, callee, _ in calls],
        weight=[float(weight) for _, _, weight in calls],
        next_call=[NONE] * len(calls),
        last_call=list(range(len(calls))),
        version=[0] * len(calls),
        next_end=[NONE] * (2 * len(calls)),
        site=list(map(call_site, sizes)),
        first_end=[NONE] * len(sizes),
        last_end=[NONE] * len(sizes),
        scored_length=[0] * len(sizes),
        pair_with=[NONE] * len(sizes),
    )
    if _expected_scorings(calls, exact_length) < _SCORINGS_WORTH_COMPILING:
        _merge_all(chains, pairs, model, exact_length)
    else:
        chains, *_ = run_compiled(_merge_all, chains, pairs, model, exact_length)
    return chains.by_density()


def _expected_scorings(calls: Sequence[tuple[int, int, int]], exact_length: int) -> int:
    """A call is scored some ten times, and again at each merge of a busy node at either end."""
    degrees = Counter(node for caller, callee, _ in calls for node in (caller, callee))
    at_busy_nodes = sum(degree * min(degree, exact_length) // 2 for degree in degrees.values())
    return 10 * len(calls) + at_busy_nodes


@compilable
def distances(chains: Chains, pairs: Pairs, call: int, source: int) -> tuple[int, int]:
    """How far a call would go with the chain `source` ahead of the other, and behind it."""
    caller, callee = pairs.caller[call], pairs.callee[call]
    origin, destination = chains.chain_of[caller], chains.chain_of[callee]
    site = chains.address[caller] - chains.start[origin] + pairs.site[caller]
    entry = chains.address[callee] - chains.start[destination]
    forward, backward = chains.size[origin] - site + entry, chains.size[destination] - entry + site
    return (forward, backward) if origin == source else (backward, forward)


@compilable
def miss_chance(density: float, total: float, page_size: int, entries: float) -> float:
    """How likely a page of this density is to have left the cache when it is next needed."""
    on_page = density * page_size
    return 0.0 if on_page >= total else math.pow(1.0 - on_page / total, entries)


def _merge_all(chains: Chains, pairs: Pairs, model: Model, exact_length: int) -> None:
    call_count = len(pairs.caller)
    for end in range(2 * call_count):
        _append_ends(pairs, _chain_at(chains, pairs, end), end, end)
    for chain in range(len(chains.first)):
        _combine_pairs(chains, pairs, chain)
    queue = [
        _rescore(chains, pairs, model, pair)
        for pair in range(call_count)
        if pairs.last_call[pair] != NONE
    ]
    queue = [entry for entry in queue if _gains(entry)]
    heapq.heapify(queue)

    while queue:
        _, _, pair, version = heapq.heappop(queue)
        if version != pairs.version[pair]:
            continue
        source, target = _chain_at(chains, pairs, 2 * pair), _chain_at(chains, pairs, 2 * pair + 1)
        if source == target:
            continue
        score, source_leads = _score(model, chains, pairs, pair, source, target)
        if score <= 0:
            continue
        _note_merge(model, chains, pairs, pair, source, target)
        chain = join(chains, source, target) if source_leads else join(chains, target, source)
        _append_ends(pairs, source, pairs.first_end[target], pairs.last_end[target])
        pairs.first_end[chain] = pairs.first_end[source]
        pairs.last_end[chain] = pairs.last_end[source]

        length = chains.length[chain]
        has_grown = length >= pairs.scored_length[chain] * _GROWTH_BETWEEN_RESCORINGS
        if length <= exact_length or has_grown:
            pairs.scored_length[chain] = length
            _combine_pairs(chains, pairs, chain)
            end = pairs.first_end[chain]
            while end != NONE:
                entry = _rescore(chains, pairs, model, end // 2)
                if _gains(entry):
                    heapq.heappush(queue, entry)
                end = pairs.next_end[end]
        if len(queue) > 2 * call_count:  # Most entries are cancelled ones.
            queue = [entry for entry in queue if _is_current(pairs, entry)]
            heapq.heapify(queue)


@compilable
def _gains(entry: _Entry) -> bool:
    negated_score, _, _, _ = entry
    return negated_score < 0


@compilable
def _rescore(chains: Chains, pairs: Pairs, model: Model, pair: int) -> _Entry:
    """Cancels a pair's entry in the queue, and returns a new one."""
    source, target = chains.chain_of[pairs.caller[pair]], chains.chain_of[pairs.callee[pair]]
    score, _ = _score(model, chains, pairs, pair, source, target)
    rank = chains.first[source] * len(chains.first) + chains.first[target]
    pairs.version[pair] += 1
    return -score, rank, pair, pairs.version[pair]


@compilable
def _is_current(pairs: Pairs, entry: _Entry) -> bool:
    _, _, pair, version = entry
    return version == pairs.version[pair]


@compilable
def _combine_pairs(chains: Chains, pairs: Pairs, chain: int) -> None:
    """Leaves `chain` one pair for each neighbour, and none with itself.

    Of several pairs with one neighbour, the first in the chain's list takes the others' calls.
    """
    end = pairs.first_end[chain]
    pairs.first_end[chain] = NONE
    while end != NONE:
        pair, following = end // 2, pairs.next_end[end]
        if pairs.last_call[pair] != NONE:
            neighbour = _chain_at(chains, pairs, end ^ 1)
            earlier = pairs.pair_with[neighbour]
            if neighbour != chain and earlier == NONE:
                pairs.pair_with[neighbour] = pair
                _append_ends(pairs, chain, end, end)
            else:
                if neighbour != chain:
                    pairs.next_call[pairs.last_call[earlier]] = pair
                    pairs.last_call[earlier] = pairs.last_call[pair]
                pairs.last_call[pair] = NONE
                pairs.version[pair] += 1
        end = following
    end = pairs.first_end[chain]
    while end != NONE:
        pairs.pair_with[_chain_at(chains, pairs, end ^ 1)] = NONE
        end = pairs.next_end[end]


@compilable
def _chain_at(chains: Chains, pairs: Pairs, end: int) -> int:
    """The chain that an end is in. `end ^ 1` is the pair's other end."""
    return chains.chain_of[pairs.callee[end // 2] if end % 2 else pairs.caller[end // 2]]


@compilable
def _append_ends(pairs: Pairs, chain: int, first: int, last: int) -> None:
    """Appends the linked ends from `first` to `last` to a chain's list."""
    if pairs.first_end[chain] == NONE:
        pairs.first_end[chain] = first
    else:
        pairs.next_end[pairs.last_end[chain]] = first
    pairs.last_end[chain] = last
    pairs.next_end[last] = NONE
