"""When each node ran, as a row of bits: one bit for each window of time.

Time is counted in the misses of a simulated TLB. So a window lasts about as long as an unused page
stays in that TLB, whatever the sizes of a program's functions, and a loop that fits takes no time.
"""

import numpy as np
from numpy.typing import NDArray

from linkorder.algorithms.prediction import CHUNK, Floats, Integers, Trace

Rows = NDArray[np.uint64]

MAX_WORDS = 96

_FEWEST_WINDOWS = 7


def window_sets(trace: Trace, node_count: int, misses: Integers, step: int, span: int) -> Rows:
    """A window opens every `step` misses and lasts for `span` steps, so windows overlap."""
    ticks = np.append(misses[::step], len(trace.sites))
    times = np.repeat(np.arange(len(ticks) - 1, dtype=np.int32), np.diff(ticks))
    miss_words = times[misses] >> 6
    totals = np.bincount(miss_words, trace.weights_at(misses))
    words, repeats = _sample(totals / np.bincount(miss_words))
    columns = np.full(len(totals), len(words))  # One more word a row takes what isn't sampled.
    columns[words] = np.arange(len(words))
    ran = np.zeros((node_count, len(words) + 1), np.uint64)
    site_rows = trace.site_nodes.astype(np.int64) * ran.shape[1]
    for start in range(0, len(times), CHUNK):
        now, sites = times[start : start + CHUNK], trace.sites[start : start + CHUNK]
        masks = np.uint64(1) << (now & 63).astype(np.uint64)
        np.bitwise_or.at(ran.ravel(), site_rows[sites] + columns[now >> 6], masks)
    rows = ran[:, :-1]
    for _ in range(span - 1):
        carried = (rows[:, :-1] >> np.uint64(63)) * (np.diff(words) == 1)
        rows |= rows << np.uint64(1)
        rows[:, 1:] |= carried
    return np.repeat(rows, repeats, axis=1)


def _sample(weights: Floats) -> tuple[Integers, Integers]:
    """Words in proportion to their weight, each with its repeats, so that all bits count alike."""
    weights = np.maximum(weights, 1e-9)
    repeats = np.rint(weights / weights.min())
    if repeats.sum() > MAX_WORDS:
        repeats = np.diff(np.rint(np.cumsum(weights) * (MAX_WORDS / weights.sum())), prepend=0)
    words = np.flatnonzero(repeats)
    return words, repeats[words].astype(np.int64)


def count_windows(rows: Rows) -> Floats:
    counts: Floats = np.bitwise_count(rows).sum(axis=1, dtype=np.uint16).astype(np.float64)
    return counts


def busiest(rows: Rows, most: int) -> list[int]:
    """Nodes that run often enough for their places to matter, the busiest first."""
    counts = count_windows(rows)
    nodes = np.argsort(-counts, kind="stable")[:most]
    busy: list[int] = nodes[counts[nodes] >= _FEWEST_WINDOWS].tolist()
    return busy


def as_integers(rows: Rows) -> list[int]:
    """Python's integers are quicker than NumPy for one row at a time."""
    return [int.from_bytes(row.tobytes(), "little") for row in rows]
