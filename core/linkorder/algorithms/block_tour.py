"""Improves a finished chain, by cutting it at weak junctions and reordering the blocks.

Merging only ever joins the two ends of a long chain, so most good junctions are never tried. The
best order of the blocks is a travelling salesman's tour, which 2-opt and Or-opt moves approach.
"""

from bisect import bisect_left
from itertools import accumulate, pairwise

import numpy as np

from linkorder.algorithms.page_sharing import PageSharing, Side, saving
from linkorder.algorithms.prediction import Floats, Integers
from linkorder.algorithms.window_sets import Rows, busiest, count_windows
from linkorder.support.sizes import PAGE_SIZE

_BUSIEST = 2500  # Cuts are made only beside these.
_SMALLEST_BLOCK = 2500
_MOST_BLOCKS = 500
_LONGEST_MOVE = 5
_PAGE_POSITIONS = range(PAGE_SIZE // 8, PAGE_SIZE, PAGE_SIZE // 4)
_MOST_SWEEPS = 8


def reorder_blocks(chain: list[int], sharing: PageSharing) -> list[int]:
    busy = set(busiest(sharing.rows, _BUSIEST))
    blocks = [chain[start:end] for start, end in pairwise(_cuts(chain, busy, sharing))]
    # End 2i is block i's head, and 2i + 1 its tail. One more block, empty, closes the ring.
    sides = [sharing.side(nodes) for block in [*blocks, []] for nodes in (block, reversed(block))]
    tour = _improve(_savings(sides, sharing.words))
    return [node for end in tour for node in blocks[end >> 1][:: -1 if end & 1 else 1]]


def _cuts(chain: list[int], busy: set[int], sharing: PageSharing) -> list[int]:
    def strength(at: int) -> float:
        left = sharing.side(map(chain.__getitem__, range(at - 1, -1, -1)))
        right = sharing.side(map(chain.__getitem__, range(at, len(chain))))
        return saving(left, right) / (1 + saving(left, left) + saving(right, right))

    starts = list(accumulate((sharing.sizes[node] for node in chain), initial=0))
    junctions = [at for at, pair in enumerate(pairwise(chain), 1) if not busy.isdisjoint(pair)]
    cuts = [0, len(chain)]
    for at in sorted(junctions, key=strength):
        place = bisect_left(cuts, at)
        room = min(starts[at] - starts[cuts[place - 1]], starts[cuts[place]] - starts[at])
        if room >= _SMALLEST_BLOCK and len(cuts) <= _MOST_BLOCKS:
            cuts.insert(place, at)
    return cuts


def _savings(sides: list[Side], words: int) -> Floats:
    """`saving` for every two ends, at a few positions of the page."""

    def rows(reaches: range) -> Rows:
        within = (
            next((seen for at, seen in reversed(side) if at < reach), 0)
            for side in sides
            for reach in reaches
        )
        data = b"".join(seen.to_bytes(8 * words, "little") for seen in within)
        return np.frombuffer(data, np.uint64).reshape(len(sides), -1)

    growing, shrinking = rows(_PAGE_POSITIONS), rows(_PAGE_POSITIONS[::-1])
    savings = np.zeros((len(sides), len(sides)))
    for end in range(1, len(sides)):
        savings[end, :end] = savings[:end, end] = count_windows(shrinking[:end] & growing[end])
    return savings


def _improve(savings: Floats) -> list[int]:
    """The end by which the tour enters each block."""
    tour = np.roll(np.arange(0, len(savings), 2), 1)
    tour = np.append(tour, tour[0])
    for _ in range(_MOST_SWEEPS):
        before = tour
        for at in range(1, len(tour) - 1):
            tour = _best_move(tour, at, savings)
        if tour is before:
            break
    ends: list[int] = tour[1:-1].tolist()
    return ends


def _best_move(tour: Integers, at: int, savings: Floats) -> Integers:
    """Turns or moves a stretch that starts at `at`, if that gains. Gap i follows `tour[i]`."""
    exits, entries = tour[:-1] ^ 1, tour[1:]
    now = savings[exits, entries]
    gains = savings[exits[at - 1], exits] + savings[tour[at], entries] - now - now[at - 1]
    last = at + int(gains[at:].argmax())
    best, stretch, gap = gains[last], tour[last : at - 1 : -1] ^ 1, at - 1
    for end in range(at, min(at + _LONGEST_MOVE, len(tour) - 1)):
        closing = savings[exits[at - 1], entries[end]] - now[at - 1] - now[end] - now
        closing[at - 1 : end + 1] = -np.inf
        for turned in (tour[at : end + 1], tour[end : at - 1 : -1] ^ 1):
            gains = closing + savings[turned[0], exits] + savings[turned[-1] ^ 1, entries]
            if gains[place := int(gains.argmax())] > best:
                best, stretch, gap, last = gains[place], turned, place, end
    if best <= 0:
        return tour
    rest = np.delete(tour, slice(at, last + 1))
    return np.insert(rest, gap + 1 if gap < at else gap + 1 - len(stretch), stretch)
