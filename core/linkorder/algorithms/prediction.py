"""Predicts a layout's instruction-TLB misses and pages, by replaying a profile's windows."""

from collections.abc import Sequence
from functools import lru_cache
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
    """The sites of a profile's windows, in time order."""

    site_nodes: NDArray[np.int32]
    site_offsets: Integers
    sites: NDArray[np.uint32]
    lengths: Integers
    """Of each window."""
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
        sites = self.sites[np.repeat(windows, self.lengths)]
        return self._replace(sites=sites, lengths=self.lengths * windows)

    def weights_at(self, positions: Integers) -> Floats:
        return self.weights[np.searchsorted(np.cumsum(self.lengths), positions, side="right")]


def padded_sizes(problem: Problem) -> Integers:
    return -(-np.array(problem.sizes, np.int64) // FUNCTION_ALIGNMENT) * FUNCTION_ALIGNMENT


def addresses_of(problem: Problem, order: Sequence[int]) -> Integers:
    """Each node's address under `order`. The nodes that it leaves out follow, as they were."""
    sizes = padded_sizes(problem)
    placed = np.array(order, np.int64)
    addresses = np.array(problem.addresses or np.cumsum(sizes) - sizes, np.int64)
    if 0 < len(placed) < len(sizes):
        addresses += sizes[placed].sum() - addresses.min()
    addresses[placed] = np.cumsum(sizes[placed]) - sizes[placed]
    return addresses


def find_misses(trace: Trace, addresses: Integers, entries: int = TLB_ENTRIES) -> Integers:
    """The positions in the trace at which a TLB that drops its least recent page misses."""
    site_pages = (addresses[trace.site_nodes] + trace.site_offsets) // PAGE_SIZE
    loads = count()
    # lru_cache is that TLB at the speed of C. It returns the number of the miss that loaded a page.
    tlb = lru_cache(entries)(lambda page: next(loads))
    misses, latest = [np.zeros(0, np.int64)], -1
    for start in range(0, len(trace.sites), CHUNK):
        pages = site_pages[trace.sites[start : start + CHUNK]]
        changes = np.flatnonzero(np.diff(pages, prepend=-1))
        loaded_by = np.fromiter(map(tlb, pages[changes].tolist()), np.int64, len(changes))
        so_far = np.maximum.accumulate(np.append(latest, loaded_by))
        misses.append(start + changes[np.diff(so_far) > 0])
        latest = so_far[-1]
    return np.concatenate(misses)


def predicted_misses(trace: Trace, addresses: Sequence[int] | Integers) -> int:
    """For the whole profiled run, and in the profiled binary alone."""
    misses = find_misses(trace, np.asarray(addresses, np.int64))
    return round(float(trace.weights_at(misses).sum()))
