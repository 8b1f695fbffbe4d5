"""Merges the best-scoring pair of chains, again and again. An algorithm supplies the score.

A merge changes the scores of all the new chain's pairs. Renewing them every time is quadratic
around a function with many callers, so a long chain's are renewed only as it grows by a share of
its length. In between they queue by their old scores, and are checked when their turn comes.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from linkorder.algorithms import kernel, pair_queue
from linkorder.algorithms.chains import NONE, Chains, join
from linkorder.algorithms.graph import call_site
from linkorder.algorithms.kernel import Indexes, filled, indexes
from linkorder.algorithms.pair_queue import PairQueue
from linkorder.algorithms.problem import Clusters

_GROWTH_BETWEEN_RENEWALS = 1 + 1 / 16
_SCORES_WORTH_COMPILING = 100_000  # Python takes about half a second over these.


class Pairs(NamedTuple):
    """A pair is the list of the calls between two chains, and goes by its first call's number.

    Each chain lists its ends of pairs: 2 * pair on the caller's side, and 1 more on the callee's.
    """

    node_count: int
    call_count: int
    # By call.
    caller: Indexes
    callee: Indexes
    weight: list[float]
    next_call: Indexes
    # By pair.
    last_call: Indexes
    """NONE once the pair is part of another, or lies inside one chain."""
    # By end.
    next_end: Indexes
    # By node.
    site: list[int]
    """The offset that its calls leave from."""
    # By chain.
    first_end: Indexes
    last_end: Indexes
    renewed_at: Indexes
    """Its length when its pairs were last scored."""
    pair_with: Indexes
    """Scratch space for `_gather`."""


class Model(Protocol):
    """A named tuple whose methods a kernel can run. `source` is the chain of the pair's caller."""

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        """The gain of the better order (a merge needs one above 0), and whether `source` leads."""

    def note_merge(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int, ahead: bool
    ) -> None:
        """Update the model's tables before a merge. The new chain may take either number."""


_score = kernel.method("score")
_note_merge = kernel.method("note_merge")


def merge_greedily(
    chains: Chains,
    sizes: Sequence[int],
    calls: Sequence[tuple[int, int, int]],
    model: Model,
    *,
    exact_length: int,
) -> Clusters:
    """The chains by density. Those of up to `exact_length` nodes never queue by an old score.

    Equal scores go by the first nodes of the caller's chain, and then of the callee's.
    """
    if not calls:
        return chains.by_density()
    pairs = Pairs(
        node_count=len(sizes),
        call_count=len(calls),
        caller=indexes([call[0] for call in calls]),
        callee=indexes([call[1] for call in calls]),
        weight=[float(call[2]) for call in calls],
        next_call=filled(NONE, len(calls)),
        last_call=indexes(range(len(calls))),
        next_end=filled(NONE, 2 * len(calls)),
        site=list(map(call_site, sizes)),
        first_end=filled(NONE, len(sizes)),
        last_end=filled(NONE, len(sizes)),
        renewed_at=filled(0, len(sizes)),
        pair_with=filled(NONE, len(sizes)),
    )
    queue = PairQueue.with_room_for(len(calls))
    compiled = _is_worth_compiling(calls, exact_length)
    tables = kernel.run(_merge_all, chains, pairs, queue, model, exact_length, compiled=compiled)
    return Chains.by_density(tables[0])


@kernel.step
def distances(chains: Chains, pairs: Pairs, call: int, source: int) -> tuple[int, int]:
    """How far a call would go with the chain `source` ahead of the other, and behind it."""
    caller, callee = pairs.caller[call], pairs.callee[call]
    origin, destination = chains.chain_of[caller], chains.chain_of[callee]
    site = chains.address[caller] - chains.start[origin] + pairs.site[caller]
    entry = chains.address[callee] - chains.start[destination]
    forward, backward = chains.size[origin] - site + entry, chains.size[destination] - entry + site
    return (forward, backward) if origin == source else (backward, forward)


@kernel.step
def miss_chance(density: float, total: float, page_size: int, entries: float) -> float:
    """How likely a page of this density is to have left the cache when it is next needed."""
    on_page = density * page_size
    return 0.0 if on_page >= total else math.pow(1.0 - on_page / total, entries)


def _is_worth_compiling(calls: Sequence[tuple[int, int, int]], exact_length: int) -> bool:
    """A call is scored some ten times, and again at each merge of a busy node at either end."""
    scores = 10 * len(calls)
    if scores < _SCORES_WORTH_COMPILING:
        degrees = Counter(node for call in calls for node in call[:2]).values()
        scores += sum(degree * min(degree, exact_length) // 2 for degree in degrees)
    return scores >= _SCORES_WORTH_COMPILING


def _merge_all(
    chains: Chains, pairs: Pairs, queue: PairQueue, model: Model, exact_length: int
) -> None:
    for end in range(2 * pairs.call_count):
        _append_ends(pairs, _chain_at(chains, pairs, end), end, end)
    for chain in range(pairs.node_count):
        _gather(chains, pairs, queue, chain)
    for pair in range(pairs.call_count):
        if pairs.last_call[pair] != NONE:
            _enqueue(chains, pairs, queue, model, pair)
    while queue.length[0]:
        pair = queue.pair[0]
        pair_queue.remove(queue, pair)
        source, target = _chain_at(chains, pairs, 2 * pair), _chain_at(chains, pairs, 2 * pair + 1)
        if source == target:
            continue
        score, ahead = _score(model, chains, pairs, pair, source, target)
        if score <= 0:
            continue
        _note_merge(model, chains, pairs, pair, source, target, ahead)
        chain = join(chains, source, target) if ahead else join(chains, target, source)
        _append_ends(pairs, source, pairs.first_end[target], pairs.last_end[target])
        pairs.first_end[chain] = pairs.first_end[source]
        pairs.last_end[chain] = pairs.last_end[source]
        length = chains.length[chain]
        if length <= exact_length or length >= pairs.renewed_at[chain] * _GROWTH_BETWEEN_RENEWALS:
            pairs.renewed_at[chain] = length
            _gather(chains, pairs, queue, chain)
            end = pairs.first_end[chain]
            while end != NONE:
                _enqueue(chains, pairs, queue, model, end >> 1)
                end = pairs.next_end[end]


@kernel.step
def _enqueue(chains: Chains, pairs: Pairs, queue: PairQueue, model: Model, pair: int) -> None:
    source, target = chains.chain_of[pairs.caller[pair]], chains.chain_of[pairs.callee[pair]]
    score = _score(model, chains, pairs, pair, source, target)[0]
    if score > 0:
        rank = chains.first[source] * pairs.node_count + chains.first[target]
        pair_queue.put(queue, pair, score, rank)
    else:
        pair_queue.remove(queue, pair)


@kernel.step
def _gather(chains: Chains, pairs: Pairs, queue: PairQueue, chain: int) -> None:
    """Leave `chain` one pair with each neighbour: the first listed, which takes in the others."""
    end = pairs.first_end[chain]
    pairs.first_end[chain] = NONE
    while end != NONE:
        pair, following = end >> 1, pairs.next_end[end]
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
                pair_queue.remove(queue, pair)
        end = following
    end = pairs.first_end[chain]
    while end != NONE:
        pairs.pair_with[_chain_at(chains, pairs, end ^ 1)] = NONE
        end = pairs.next_end[end]


@kernel.step
def _chain_at(chains: Chains, pairs: Pairs, end: int) -> int:
    return chains.chain_of[pairs.callee[end >> 1] if end & 1 else pairs.caller[end >> 1]]


@kernel.step
def _append_ends(pairs: Pairs, chain: int, first: int, last: int) -> None:
    if pairs.first_end[chain] == NONE:
        pairs.first_end[chain] = first
    else:
        pairs.next_end[pairs.last_end[chain]] = first
    pairs.last_end[chain] = last
    pairs.next_end[last] = NONE
