"""Moves busy functions a little way, so that neighbours share cache lines.

One line holds a function's end and the next one's start. That saves a fetch if both run within 200
sites of each other, and the first one's last line runs, which is likelier in a small function. No
move is longer than half a page, so the pages hold much the same code as before.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from linkorder.algorithms.affinity.epochs import as_integers, busiest, find_epochs
from linkorder.algorithms.prediction import Trace
from linkorder.support.sizes import PAGE_SIZE

_SITES_PER_EPOCH = 200  # About what a 32 KiB instruction cache holds.
_BUSIEST = 1000
_REACH = PAGE_SIZE // 2
_LONGEST_STRETCH = 3
_SWEEPS = 2


def share_lines(chain: list[int], sizes: list[int], trace: Trace) -> list[int]:
    starts = np.arange(0, len(trace.sites), _SITES_PER_EPOCH)
    epochs = find_epochs(trace, len(sizes), starts, step=1, span=1)
    ring = _Ring(chain, sizes, as_integers(epochs))
    for first in busiest(epochs, _BUSIEST) * _SWEEPS:
        for length in range(1, _LONGEST_STRETCH + 1):
            ring.improve(first, length)
    return list(ring.walk(ring.end, ring.after))


def _odds_that_end_runs(size: int) -> int:
    """How likely a call is to run a function's last cache line, in arbitrary units."""
    if size <= 128:
        return 5
    return 3 if size <= 512 else 2


class _Ring:
    """The chain as a linked list, closed by one more node that never runs."""

    def __init__(self, chain: list[int], sizes: list[int], epochs: list[int]) -> None:
        self.end = len(sizes)
        self._sizes, self._epochs = [*sizes, 0], [*epochs, 0]
        self._saving = cache(self._compute_saving)
        self.after, self._before = [self.end] * (self.end + 1), [self.end] * (self.end + 1)
        for left, right in zip([self.end, *chain], [*chain, self.end], strict=True):
            self._link(left, right)

    def walk(self, node: int, links: list[int], reach: float = math.inf) -> Iterator[int]:
        """The nodes that lie wholly within `reach` bytes beyond `node`."""
        while (node := links[node]) != self.end and (reach := reach - self._sizes[node]) >= 0:
            yield node

    def improve(self, first: int, length: int) -> None:
        """Moves the `length` nodes that start at `first` to the best gap nearby."""
        left = self._before[first]
        stretch = list(self.walk(left, self.after, _REACH))
        if len(stretch) < length:
            return
        last = stretch[length - 1]
        right = self.after[last]
        # A gap is identified by the node before it.
        earlier = (self._before[node] for node in self.walk(first, self._before, _REACH))
        gaps = [left, *self.walk(last, self.after, _REACH), *earlier]
        self._link(left, right)

        def gain(gap: int) -> int:
            beyond = self.after[gap]
            return self._saving(gap, first) + self._saving(last, beyond) - self._saving(gap, beyond)

        best = max(gaps, key=gain)
        self._link(last, self.after[best])
        self._link(best, first)

    def _compute_saving(self, left: int, right: int) -> int:
        together = (self._epochs[left] & self._epochs[right]).bit_count()
        return _odds_that_end_runs(self._sizes[left]) * together

    def _link(self, left: int, right: int) -> None:
        self.after[left], self._before[right] = right, left
