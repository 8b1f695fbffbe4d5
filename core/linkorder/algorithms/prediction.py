"""Predicts a layout's instruction-TLB misses, by replaying a profile's windows."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkorder.algorithms.problem import Problem
from linkorder.support.sizes import PAGE_SIZE

TLB_ENTRIES = 128
FUNCTION_ALIGNMENT = 16
CHUNK = 1 << 16
"""A trace has millions of sites. This many at a time stay in the processor's cache."""

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Trace(NamedTuple):
    """A profile's windows as one sequence of sites, in time order. See `Windows` for the terms."""

    # Indexed by site.
    site_nodes: NDArray[np.int32]
    site_offsets: Integers
    # Indexed by position in the trace.
    sites: NDArray[np.uint32]
    # Indexed by window.
    lengths: Integers
    weights: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Trace":
        windows = problem.windows
        return cls(
            np.asarray(windows.site_functions, np.int32),
            np.asarray(windows.site_offsets, np.int64),
            np.asarray(windows.members, np.uint32),
            np.diff(windows.starts).astype(np.int64),
            np.asarray(windows.weights, np.float64),
        )

    def only(self, windows: NDArray[np.bool_]) -> "Trace":
        """The trace with all but the chosen windows emptied."""
        sites = self.sites[np.repeat(windows, self.lengths)]
        return self._replace(sites=sites, lengths=self.lengths * windows)

    def weights_at(self, positions: Integers) -> Floats:
        """The weights of the windows that these positions fall in. The positions must ascend."""
        counts = np.diff(np.searchsorted(positions, np.cumsum(self.lengths)), prepend=0)
        return np.repeat(self.weights, counts)


def padded_sizes(problem: Problem) -> Integers:
    """The nodes' sizes, rounded up to the usual alignment of functions."""
    return -(-np.array(problem.sizes, np.int64) // FUNCTION_ALIGNMENT) * FUNCTION_ALIGNMENT


def addresses_of(problem: Problem, order: Sequence[int]) -> Integers:
    """Each node's address under `order`. The nodes that it leaves out follow it."""
    nodes = np.array(list(dict.fromkeys([*order, *range(len(problem.sizes))])), np.int64)
    sizes = padded_sizes(problem)[nodes]
    addresses = np.empty_like(nodes)
    addresses[nodes] = np.cumsum(sizes) - sizes
    return addresses


def find_misses(trace: Trace, addresses: Integers, entries: int = TLB_ENTRIES) -> Integers:
    """The positions in the trace at which a TLB misses, if it drops its least recent page."""
    site_pages = (addresses[trace.site_nodes] + trace.site_offsets) // PAGE_SIZE
    # lru_cache is such a TLB, at the speed of C. On a miss it takes the next number from a counter
    # (the page is passed as `next`'s unused default), and on a hit it returns an older number.
    tlb = lru_cache(entries)(partial(next, count()))
    misses, latest = [np.zeros(0, np.int64)], -1
    for start in range(0, len(trace.sites), CHUNK):
        pages = site_pages[trace.sites[start : start + CHUNK]]
        changes = np.flatnonzero(np.diff(pages, prepend=-1))
        numbers = np.fromiter(map(tlb, pages[changes].tolist()), np.int64, len(changes))
        highest = np.maximum.accumulate(np.append(latest, numbers))
        misses.append(start + changes[np.diff(highest) > 0])
        latest = highest[-1]
    return np.concatenate(misses)


def predicted_misses(trace: Trace, addresses: Sequence[int] | Integers) -> int:
    """The misses of the whole profiled run, counting only the code of the profiled binary."""
    misses = find_misses(trace, np.asarray(addresses, np.int64))
    return round(float(trace.weights_at(misses).sum()))
