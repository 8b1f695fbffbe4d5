"""Predicts a layout's instruction-TLB misses and pages, by replaying a profile's windows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkorder.algorithms.problem import Problem

PAGE_SIZE = 4096
TLB_ENTRIES = 128
FUNCTION_ALIGNMENT = 16

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Trace(NamedTuple):
    """The sites of a profile's windows, in time order."""

    nodes: Integers
    offsets: Integers
    windows: Integers
    weights: Floats
    """Of each window."""

    @classmethod
    def of(cls, problem: Problem) -> "Trace":
        windows = problem.windows
        members = np.asarray(windows.members)
        return cls(
            np.asarray(windows.site_functions, np.int64)[members],
            np.asarray(windows.site_offsets, np.int64)[members],
            np.repeat(np.arange(len(windows)), np.diff(windows.starts).astype(np.int64)),
            np.asarray(windows.weights, np.float64),
        )

    def only(self, chosen_windows: NDArray[np.bool_]) -> "Trace":
        chosen = chosen_windows[self.windows]
        return Trace(self.nodes[chosen], self.offsets[chosen], self.windows[chosen], self.weights)


def padded_sizes(problem: Problem) -> Integers:
    return -(-np.array(problem.sizes, np.int64) // FUNCTION_ALIGNMENT) * FUNCTION_ALIGNMENT


def addresses_of(problem: Problem, order: Sequence[int]) -> Integers:
    """Each node's address under `order`. The nodes that it leaves out follow, as they were."""
    count = len(problem.sizes)
    sizes = padded_sizes(problem)
    placed = np.array(order, np.int64)
    addresses = np.array(problem.addresses or np.cumsum(sizes) - sizes, np.int64)
    if 0 < len(placed) < count:
        addresses += sizes[placed].sum() - addresses.min()
    addresses[placed] = np.cumsum(sizes[placed]) - sizes[placed]
    return addresses


def find_misses(trace: Trace, addresses: Integers, entries: int = TLB_ENTRIES) -> Integers:
    """The positions in the trace at which a TLB that drops its least recent page misses."""
    pages = (addresses[trace.nodes] + trace.offsets) // PAGE_SIZE
    changes = np.flatnonzero(np.diff(pages, prepend=-1))
    loads = iter(range(len(changes)))
    # lru_cache is that TLB at the speed of C. It returns the number of the miss that loaded a page.
    tlb = lru_cache(entries)(lambda page: next(loads))
    loaded_by = np.fromiter(map(tlb, pages[changes].tolist()), np.int64, len(changes))
    return changes[np.diff(np.maximum.accumulate(loaded_by), prepend=-1) > 0]


def predicted_misses(trace: Trace, addresses: Sequence[int] | Integers) -> int:
    """For the whole profiled run, and in the profiled binary alone."""
    misses = find_misses(trace, np.asarray(addresses, np.int64))
    return round(float(trace.weights[trace.windows[misses]].sum()))
