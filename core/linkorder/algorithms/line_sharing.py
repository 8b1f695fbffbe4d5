"""Moves busy functions a little way, so that neighbours share cache lines.

One line holds a function's end and the next one's start. It is fetched once for both if they run
within one short window, and if that end runs at all, which is likelier in a small function. No
move is longer than half a page, so the pages hold much the same code as before.
"""

from collections.abc import Iterator

import numpy as np

from linkorder.algorithms.prediction import Trace
from linkorder.algorithms.window_sets import as_integers, busiest, window_sets
from linkorder.support.sizes import PAGE_SIZE

_WINDOW_SITES = 200  # About what a 32 KiB instruction cache holds.
_BUSIEST = 1000
_REACH = PAGE_SIZE // 2
_LONGEST_STRETCH = 3
_SWEEPS = 2


def share_lines(chain: list[int], sizes: list[int], trace: Trace) -> list[int]:
    rows = window_sets(trace, len(sizes), np.arange(0, len(trace.sites), _WINDOW_SITES), 1, 1)
    ring = _Ring(chain, sizes, as_integers(rows))
    for first in busiest(rows, _BUSIEST) * _SWEEPS:
        for length in range(1, _LONGEST_STRETCH + 1):
            ring.improve(first, length)
    return list(ring.walk(ring.end, ring.after))


class _Ring:
    """The chain as a linked list, closed by one more node that never runs."""

    def __init__(self, chain: list[int], sizes: list[int], windows: list[int]) -> None:
        self.end = len(sizes)
        self._sizes, self._windows = sizes, [*windows, 0]
        self._chances = [5 if size <= 128 else 3 if size <= 512 else 2 for size in [*sizes, 0]]
        self.after, self._before = [self.end] * (self.end + 1), [self.end] * (self.end + 1)
        for left, right in zip([self.end, *chain], [*chain, self.end], strict=True):
            self._link(left, right)

    def walk(self, node: int, links: list[int], reach: float = np.inf) -> Iterator[int]:
        """The nodes that lie wholly within `reach` bytes beyond `node`."""
        while (node := links[node]) != self.end and (reach := reach - self._sizes[node]) >= 0:
            yield node

    def improve(self, first: int, length: int) -> None:
        """Moves `length` nodes from `first` on to the best gap nearby."""
        left = self._before[first]
        stretch = list(self.walk(left, self.after, _REACH))
        if len(stretch) < length:
            return
        last = stretch[length - 1]
        right = self.after[last]
        earlier = (self._before[node] for node in self.walk(first, self._before, _REACH))
        gaps = [left, *self.walk(last, self.after, _REACH), *earlier]
        self._link(left, right)

        def gain(gap: int) -> int:
            beyond = self.after[gap]
            return self._saving(gap, first) + self._saving(last, beyond) - self._saving(gap, beyond)

        best = max(gaps, key=gain)
        self._link(last, self.after[best])
        self._link(best, first)

    def _saving(self, left: int, right: int) -> int:
        return self._chances[left] * (self._windows[left] & self._windows[right]).bit_count()

    def _link(self, left: int, right: int) -> None:
        self.after[left], self._before[right] = right, left
