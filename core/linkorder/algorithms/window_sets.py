"""When each node ran, as a row of bits: one bit for each window of time.

Time is counted in the misses of a simulated TLB. So a window lasts about as long as an unused page
stays in that TLB, whatever the sizes of a program's functions, and a loop that fits takes no time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkorder.algorithms.prediction import Floats, Integers, Trace

Words = NDArray[np.uint64]
Measures = NDArray[np.float32]

MAX_WORDS = 96
# Whole weights up to this keep every sum exact in float32, and so equal on every processor.
_MAX_WEIGHT = 1024


class WindowSets(NamedTuple):
    bits: Words
    weights: Measures
    """What a bit of each word counts for."""

    def measure(self, rows: Words) -> Measures:
        """The weighted number of windows in each row."""
        total: Measures = np.bitwise_count(rows).astype(np.float32) @ self.weights
        return total


def window_sets(
    trace: Trace, node_count: int, misses: Integers, step: int, span: int
) -> WindowSets:
    """A window opens every `step` misses and lasts for `span` steps, so windows overlap."""
    ticks = np.zeros(len(trace.nodes), np.int32)
    ticks[misses[step::step]] = 1
    times = np.cumsum(ticks, dtype=np.int32)
    miss_words = times[misses] >> 6
    totals = np.bincount(miss_words, trace.weights[trace.windows[misses]])
    columns, weights = _sample_words(totals / np.maximum(np.bincount(miss_words), 1))
    # The extra word of each row takes what isn't sampled.
    ran = np.zeros((node_count, len(weights) + 1), np.uint64)
    masks = np.uint64(1) << (times & 63).astype(np.uint64)
    np.bitwise_or.at(ran.ravel(), trace.nodes * ran.shape[1] + columns[times >> 6], masks)
    bits = ran[:, :-1].copy()
    for _ in range(span - 1):
        carried = bits[:, :-1] >> np.uint64(63)
        bits |= bits << np.uint64(1)
        bits[:, 1:] |= carried
    return WindowSets(bits, weights)


def _sample_words(weights: Floats) -> tuple[Integers, Measures]:
    """Each word's column, and each column's weight. Words are kept in proportion to weight."""
    weights = np.maximum(weights, 1e-9)
    chance = np.ones(len(weights))
    if len(weights) > MAX_WORDS:
        chance = weights
        for _ in range(20):  # What the heaviest can't use goes to the others.
            chance = np.minimum(1, chance * MAX_WORDS / chance.sum())
    kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    scaled = weights[kept] / chance[kept]
    scaled = np.maximum(1, np.rint(scaled * (_MAX_WEIGHT / scaled.max())))
    return np.where(kept, np.cumsum(kept) - 1, kept.sum()), scaled.astype(np.float32)
