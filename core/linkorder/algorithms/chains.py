"""Chains of nodes, and the pairs of chains that calls join: the state of a greedy merge.

Everything is a flat table or a linked list in one, so that a kernel can work on it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from linkorder.algorithms import pair_queue
from linkorder.algorithms.kernel import step
from linkorder.algorithms.pair_queue import PairQueue
from linkorder.algorithms.problem import Clusters

NONE = -1


class Chains(NamedTuple):
    """A chain goes by the number of one of its nodes."""

    # By node.
    chain_of: list[int]
    next_node: list[int]
    address: list[int]
    """Less its chain's `start`, this is the node's offset in the chain."""
    # By chain.
    first: list[int]
    last: list[int]
    length: list[int]
    start: list[int]
    size: list[int]
    weight: list[float]

    @classmethod
    def of_single_nodes(cls, sizes: Sequence[int], weights: Sequence[float]) -> "Chains":
        count = len(sizes)
        nodes = list(range(count))
        return cls(
            chain_of=nodes,
            next_node=[NONE] * count,
            address=[0] * count,
            first=nodes.copy(),
            last=nodes.copy(),
            length=[1] * count,
            start=[0] * count,
            size=[size or 1 for size in sizes],
            weight=list(map(float, weights)),
        )

    def by_density(self) -> Clusters:
        """The chains by falling density, then by first node."""
        next_node = list(map(int, self.next_node))
        clusters = []
        for _, node in sorted(
            (-self.weight[chain] / self.size[chain], int(self.first[chain]))
            for chain in set(self.chain_of)
        ):
            clusters.append([node])
            while (node := next_node[node]) != NONE:
                clusters[-1].append(node)
        return clusters


class Pairs(NamedTuple):
    """A pair is the list of the calls between two chains, and goes by its first call's number.

    Each chain lists its ends of pairs: 2 * pair on the caller's side, and 1 more on the callee's.
    """

    # By call.
    caller: list[int]
    callee: list[int]
    weight: list[float]
    site: list[int]
    """The call's offset in its caller."""
    next_call: list[int]
    # By pair.
    last_call: list[int]
    """NONE once the pair is part of another, or lies inside one chain."""
    # By end.
    next_end: list[int]
    # By chain.
    first_end: list[int]
    last_end: list[int]
    pair_with: list[int]
    """Scratch space for `gather`."""

    @classmethod
    def of_single_calls(
        cls,
        sizes: Sequence[int],
        callers: Sequence[int],
        callees: Sequence[int],
        weights: Sequence[int],
    ) -> "Pairs":
        """Profiles don't say where a call sits, so it is taken to be halfway into its caller."""
        middles = [(size + 1) // 2 for size in sizes]
        return cls(
            caller=list(callers),
            callee=list(callees),
            weight=list(map(float, weights)),
            site=[middles[caller] for caller in callers],
            next_call=[NONE] * len(callers),
            last_call=list(range(len(callers))),
            next_end=[NONE] * (2 * len(callers)),
            first_end=[NONE] * len(sizes),
            last_end=[NONE] * len(sizes),
            pair_with=[NONE] * len(sizes),
        )


@step
def join(chains: Chains, front: int, back: int) -> int:
    """Put one chain behind another. Only the shorter is walked; the longer's number is returned."""
    if chains.length[front] >= chains.length[back]:
        kept, moved, new_start = front, back, chains.start[front] + chains.size[front]
    else:
        kept, moved, new_start = back, front, chains.start[back] - chains.size[front]
        chains.start[kept] = new_start
    node = chains.first[moved]
    while node != NONE:
        chains.chain_of[node] = kept
        chains.address[node] += new_start - chains.start[moved]
        node = chains.next_node[node]
    chains.next_node[chains.last[front]] = chains.first[back]
    chains.first[kept], chains.last[kept] = chains.first[front], chains.last[back]
    chains.length[kept] += chains.length[moved]
    chains.size[kept] += chains.size[moved]
    chains.weight[kept] += chains.weight[moved]
    return kept


@step
def list_ends(chains: Chains, pairs: Pairs) -> None:
    for end in range(len(pairs.next_end)):
        node = pairs.callee[end >> 1] if end & 1 else pairs.caller[end >> 1]
        _append_ends(pairs, chains.chain_of[node], end, end)


@step
def merge(chains: Chains, pairs: Pairs, pair: int, caller_first: bool) -> int:
    """Join a pair's chains. The new chain may have two pairs with a neighbour, until `gather`."""
    source, target = chains.chain_of[pairs.caller[pair]], chains.chain_of[pairs.callee[pair]]
    chain = join(chains, source, target) if caller_first else join(chains, target, source)
    _append_ends(pairs, source, pairs.first_end[target], pairs.last_end[target])
    pairs.first_end[chain], pairs.last_end[chain] = pairs.first_end[source], pairs.last_end[source]
    return chain


@step
def gather(chains: Chains, pairs: Pairs, queue: PairQueue, chain: int) -> None:
    """Leave `chain` one pair with each neighbour: the first listed, which takes in the others."""
    end = pairs.first_end[chain]
    pairs.first_end[chain] = NONE
    while end != NONE:
        pair, following = end >> 1, pairs.next_end[end]
        if pairs.last_call[pair] != NONE:
            neighbour = _far_chain(chains, pairs, end)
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
        pairs.pair_with[_far_chain(chains, pairs, end)] = NONE
        end = pairs.next_end[end]


@step
def distances(chains: Chains, pairs: Pairs, call: int, source: int) -> tuple[int, int]:
    """How far a call would go with the chain `source` in front of the other, and behind it."""
    caller, callee = pairs.caller[call], pairs.callee[call]
    origin, destination = chains.chain_of[caller], chains.chain_of[callee]
    site = chains.address[caller] - chains.start[origin] + pairs.site[call]
    entry = chains.address[callee] - chains.start[destination]
    forward, backward = chains.size[origin] - site + entry, chains.size[destination] - entry + site
    return (forward, backward) if origin == source else (backward, forward)


@step
def miss_chance(density: float, total: float, page_size: int, entries: float) -> float:
    """How likely a page of this density is to have left the cache when it is next needed."""
    on_page = density * page_size
    return 0.0 if on_page >= total else (1.0 - on_page / total) ** entries


@step
def _far_chain(chains: Chains, pairs: Pairs, end: int) -> int:
    return chains.chain_of[pairs.caller[end >> 1] if end & 1 else pairs.callee[end >> 1]]


@step
def _append_ends(pairs: Pairs, chain: int, first: int, last: int) -> None:
    if pairs.first_end[chain] == NONE:
        pairs.first_end[chain] = first
    else:
        pairs.next_end[pairs.last_end[chain]] = first
    pairs.last_end[chain] = last
    pairs.next_end[last] = NONE
