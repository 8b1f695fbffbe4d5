"""A priority queue of pairs for kernels. Unlike `heapq`, it changes a score in place."""

from typing import NamedTuple

from linkorder.algorithms.kernel import Indexes, filled, step

_ABSENT = -1


class PairQueue(NamedTuple):
    """A binary heap: the highest score first, then the lowest rank."""

    length: list[int]
    """One number, in a list so that a kernel can change it."""
    # By slot.
    pair: Indexes
    score: list[float]
    rank: list[int]
    # By pair.
    slot: Indexes

    @classmethod
    def with_room_for(cls, pairs: int) -> "PairQueue":
        return cls([0], filled(0, pairs), [0.0] * pairs, [0] * pairs, filled(_ABSENT, pairs))


@step
def put(queue: PairQueue, pair: int, score: float, rank: int) -> None:
    slot = queue.slot[pair]
    if slot == _ABSENT:
        slot = queue.length[0]
        queue.length[0] += 1
    _settle(queue, slot, pair, score, rank)


@step
def remove(queue: PairQueue, pair: int) -> None:
    slot = queue.slot[pair]
    if slot != _ABSENT:
        queue.slot[pair] = _ABSENT
        last = queue.length[0] - 1
        queue.length[0] = last
        if slot != last:
            _settle(queue, slot, queue.pair[last], queue.score[last], queue.rank[last])


@step
def _settle(queue: PairQueue, slot: int, pair: int, score: float, rank: int) -> None:
    """Fill the hole at `slot` with an entry, moving the hole up or down to where that belongs."""
    length, pairs, scores, ranks, slots = queue
    while True:
        other = (slot - 1) >> 1
        if slot == 0 or not _precedes(score, rank, scores[other], ranks[other]):
            other = 2 * slot + 1
            if other + 1 < length[0] and _precedes(
                scores[other + 1], ranks[other + 1], scores[other], ranks[other]
            ):
                other += 1
            if other >= length[0] or not _precedes(scores[other], ranks[other], score, rank):
                break
        pairs[slot], scores[slot], ranks[slot] = pairs[other], scores[other], ranks[other]
        slots[pairs[slot]] = slot
        slot = other
    pairs[slot], scores[slot], ranks[slot], slots[pair] = pair, score, rank, slot


@step
def _precedes(score: float, rank: int, other_score: float, other_rank: int) -> bool:
    return score > other_score or (score == other_score and rank < other_rank)
