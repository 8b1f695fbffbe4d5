"""Orders one function's basic blocks for the highest Ext-TSP score.

The score is that of Newell and Pupyrev, "Improved Basic Block Reordering" (arXiv 1809.04676). An
edge earns its count if it falls through, and up to a tenth of that if it is a short jump.

1. Join blocks into chains along the heaviest edges, so that those fall through.
2. Place the chains, always taking the one that is most strongly tied to those already placed.
3. Swap neighbouring stretches of the order for as long as that raises the score.
4. Shuffle a part of the order and repeat step 3, to get away from a local best.

The paper scores every split of every pair of chains instead, which is quadratic. Here steps 1 and
2 are near-linear, and steps 3 and 4 stop when their effort is spent.
"""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise

JUMP_WEIGHT = 0.1
FORWARD_BYTES, BACKWARD_BYTES = 1024, 640
ONLY_WAY_OUT_WEIGHT = 1.05
"""Such a fall-through saves a whole instruction."""

_REACH = 32
"""How many blocks a swap may reach beyond the edge that it is meant to mend."""
_PATIENCE = 25
"""Step 4 ends after this many shuffles in a row that gain nothing."""
_LEAST_GAIN = 1e-9

Edges = Mapping[tuple[int, int], float]
Swap = tuple[int, int, int]
"""The positions start, middle and end. The stretches on each side of the middle change places."""


def order_blocks(sizes: Sequence[int], edges: Edges, effort: int) -> list[int]:
    """An order of all the blocks, with block 0 first.

    `effort` limits the search, in steps that take about a third of a microsecond.
    """
    order = _place_chains(sizes, edges, _fall_through_chains(len(sizes), edges))
    if len(order) <= 2:
        return order
    search = _Search(sizes, edges, effort)
    best = search.improve(order)
    best_score = search.score_of(best)
    shuffler = random.Random(0)
    failures = 0
    while search.effort > 0 and failures < _PATIENCE:
        candidate = search.improve(_shuffled_in_part(best, shuffler))
        failures += 1
        if (score := search.score_of(candidate)) > best_score * (1 + _LEAST_GAIN):
            best, best_score, failures = candidate, score, 0
    return best


def _fall_through_weights(edges: Edges) -> dict[tuple[int, int], float]:
    ways_out = Counter(source for source, _ in edges)
    return {
        (source, target): count * (ONLY_WAY_OUT_WEIGHT if ways_out[source] == 1 else 1)
        for (source, target), count in edges.items()
        if source != target
    }


def _fall_through_chains(block_count: int, edges: Edges) -> list[list[int]]:
    """The entry's chain comes first."""
    following: dict[int, int] = {}
    has_predecessor = set()
    other_end = list(range(block_count))  # Kept up only for the two ends of each chain.
    weights = _fall_through_weights(edges)
    for source, target in sorted(weights, key=lambda edge: (-weights[edge], edge)):
        is_free = source not in following and target not in has_predecessor
        if is_free and target != 0 and other_end[source] != target:
            following[source] = target
            has_predecessor.add(target)
            head, tail = other_end[source], other_end[target]
            other_end[head], other_end[tail] = tail, head
    chains = [[block] for block in range(block_count) if block not in has_predecessor]
    for blocks in chains:
        while blocks[-1] in following:
            blocks.append(following[blocks[-1]])
    return chains


def _place_chains(sizes: Sequence[int], edges: Edges, chains: list[list[int]]) -> list[int]:
    """A chain's pull is the count of its edges to and from placed chains, for each of its bytes."""
    chain_of = {block: number for number, blocks in enumerate(chains) for block in blocks}
    chain_bytes = [1 + sum(sizes[block] for block in blocks) for blocks in chains]
    ties: list[list[tuple[int, float]]] = [[] for _ in chains]
    for (source, target), count in edges.items():
        ties[chain_of[source]].append((chain_of[target], count))
        ties[chain_of[target]].append((chain_of[source], count))
    pull = [0.0] * len(chains)
    queue = [(0.0, number) for number in range(len(chains))]
    placed: dict[int, None] = {}
    while queue:
        _, number = heapq.heappop(queue)
        if number in placed:
            continue
        placed[number] = None
        for other, count in ties[number]:
            if other not in placed:
                pull[other] += count / chain_bytes[other]
                heapq.heappush(queue, (-pull[other], other))
    return [block for number in placed for block in chains[number]]


def _shuffled_in_part(order: list[int], shuffler: random.Random) -> list[int]:
    """Up to four neighbouring stretches, after the entry, are put in a random order."""
    first = shuffler.randrange(1, max(2, len(order) - _REACH))
    positions = range(first, min(first + _REACH, len(order)) + 1)
    cuts = sorted(shuffler.sample(positions, min(5, len(positions))))
    stretches = [order[start:end] for start, end in pairwise(cuts)]
    shuffler.shuffle(stretches)
    return [*order[: cuts[0]], *chain.from_iterable(stretches), *order[cuts[-1] :]]


class _Search:
    """Local search over swaps of neighbouring stretches."""

    def __init__(self, sizes: Sequence[int], edges: Edges, effort: int) -> None:
        self.effort = effort
        self._sizes = sizes
        self._weights = _fall_through_weights(edges)
        self._heaviest_first = sorted(self._weights, key=lambda e: (-self._weights[e], e))
        # Source, target, and what the edge earns as a fall-through and as the shortest jump.
        self._edges = [(*e, self._weights[e], edges[e] * JUMP_WEIGHT) for e in self._weights]
        self._edges_at: list[list[int]] = [[] for _ in sizes]
        for number, (source, target) in enumerate(self._weights):
            self._edges_at[source].append(number)
            self._edges_at[target].append(number)
        self._order: list[int] = []
        self._position = [0] * len(sizes)
        self._address = [0] * len(sizes)

    def score_of(self, order: list[int]) -> float:
        """Loops of one block are left out, since they score the same in any order."""
        self._order = list(order)
        self._place(0, order, 0)
        return self._score(range(len(self._edges)))

    def improve(self, order: list[int]) -> list[int]:
        self._order = list(order)
        self._place(0, order, 0)
        has_gained = True
        while has_gained:
            has_gained = False
            for source, target in self._heaviest_first:
                if self.effort <= 0:
                    break
                self.effort -= 1
                if self._position[source] + 1 != self._position[target]:
                    swaps = self._swaps_for(self._position[source], self._position[target])
                    has_gained |= any(map(self._try, swaps))
        return self._order

    def _swaps_for(self, source: int, target: int) -> Iterator[Swap]:
        """Swaps that make the jump between two positions fall through, or else shorten it."""
        count = len(self._order)
        after = source + 1
        if source < target:
            for end in range(target + 1, min(target + _REACH, count) + 1):
                yield after, target, end
            for start in range(source, max(0, source - _REACH), -1):
                yield start, after, target
        elif target:
            for middle in range(source, max(target, source - _REACH), -1):
                yield target, middle, after
        # Move a chain that lies between the two ends out of the way, to the end of the function.
        low, high = sorted((source, target))
        if high - low <= _REACH:
            breaks = [at for at in range(low + 1, high + 1) if not self._weight_at(at, at)]
            for start, middle in pairwise(breaks):
                yield start, middle, count

    def _weight_at(self, end: int, start: int) -> float:
        """What falls through from the stretch that ends at one position to that at another."""
        order = self._order
        return self._weights.get((order[end - 1], order[start]), 0) if start < len(order) else 0

    def _try(self, swap: Swap) -> bool:
        """Makes the swap if it raises the score."""
        start, middle, end = swap
        weight = self._weight_at
        self.effort -= 5
        lost = weight(start, start) + weight(middle, middle) + weight(end, end)
        won = weight(start, middle) + weight(end, start) + weight(middle, end)
        # Shorter jumps rarely make up for a greater loss, and scoring them is the costly part.
        if won < lost * (1 - 2 * JUMP_WEIGHT) or self.effort <= 0:
            return False
        blocks = self._order[start:end]
        touched = set(chain.from_iterable(map(self._edges_at.__getitem__, blocks)))
        address = self._address[blocks[0]]
        before = self._score(touched)
        self._place(start, blocks[middle - start :] + blocks[: middle - start], address)
        if self._score(touched) > before * (1 + _LEAST_GAIN):
            return True
        self._place(start, blocks, address)
        return False

    def _place(self, start: int, blocks: list[int], address: int) -> None:
        self.effort -= len(blocks) // 2
        self._order[start : start + len(blocks)] = blocks
        positions, addresses, sizes = self._position, self._address, self._sizes
        for position, block in enumerate(blocks, start):
            positions[block], addresses[block] = position, address
            address += sizes[block]

    def _score(self, edge_numbers: Iterable[int]) -> float:
        positions, addresses, sizes = self._position, self._address, self._sizes
        total = 0.0
        edges = [self._edges[number] for number in edge_numbers]
        self.effort -= len(edges)
        for source, target, as_fall_through, as_jump in edges:
            distance = addresses[target] - addresses[source] - sizes[source]
            if positions[target] == positions[source] + 1:
                total += as_fall_through
            elif 0 <= distance < FORWARD_BYTES:
                total += as_jump * (1 - distance / FORWARD_BYTES)
            elif -BACKWARD_BYTES < distance < 0:
                total += as_jump * (1 + distance / BACKWARD_BYTES)
        return total
