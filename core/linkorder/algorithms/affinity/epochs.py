"""When each node ran, as a row of bits with one bit for each epoch.

Time is counted in the misses of a simulated TLB. So an epoch lasts about as long as an unused page
stays in that TLB, whatever the sizes of a program's functions, and a loop that fits takes no time.
"""

import numpy as np
from numpy.typing import NDArray

from linkorder.algorithms.prediction import Floats, Integers, Trace

EpochSets = NDArray[np.uint64]
"""Sets of epochs. The last axis has the 64-bit words of one set."""

MAX_WORDS = 96
"""A trace of over 96 * 64 epochs is sampled, 64 epochs at a time."""

_WORD_BITS = 64
_FEWEST_EPOCHS_TO_BE_BUSY = 7


def find_epochs(trace: Trace, node_count: int, misses: Integers, step: int, span: int) -> EpochSets:
    """Each node's epochs. One opens every `step` misses and lasts `span` steps, so they overlap."""
    step_starts = np.append(misses[::step], len(trace.sites))
    miss_words = np.arange(len(misses)) // (step * _WORD_BITS)
    mean_weights = np.bincount(miss_words, trace.weights_at(misses)) / np.bincount(miss_words)
    words, repeats = _sample_words(mean_weights)

    epochs = np.zeros((node_count, len(words)), np.uint64)
    for column, word in enumerate(words):
        starts = step_starts[word * _WORD_BITS : (word + 1) * _WORD_BITS + 1]
        nodes = trace.site_nodes[trace.sites[starts[0] : starts[-1]]]
        ran = np.zeros((node_count, _WORD_BITS), np.bool_)
        ran[nodes, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = True
        epochs[:, column] = np.packbits(ran.ravel(), bitorder="little").view("<u8")

    # So far a bit stands for one step. Shifting spreads it over every epoch that has that step.
    is_consecutive = np.diff(words) == 1
    for _ in range(span - 1):
        carried = (epochs[:, :-1] >> np.uint64(_WORD_BITS - 1)) * is_consecutive
        epochs |= epochs << np.uint64(1)
        epochs[:, 1:] |= carried
    return np.repeat(epochs, repeats, axis=1)


def _sample_words(weights: Floats) -> tuple[Integers, Integers]:
    """The words to keep, and how often to repeat each so that every bit has the same weight."""
    weights = np.maximum(weights, 1e-9)
    repeats = np.rint(weights / weights.min())
    if repeats.sum() > MAX_WORDS:
        repeats = np.diff(np.rint(np.cumsum(weights) * (MAX_WORDS / weights.sum())), prepend=0)
    words = np.flatnonzero(repeats)
    return words, repeats[words].astype(np.int64)


def count_epochs(sets: EpochSets) -> Floats:
    """The size of each set."""
    count_bits = getattr(np, "bitwise_count", _count_bits)  # NumPy 1 doesn't have it.
    counts: Floats = count_bits(sets).sum(axis=-1, dtype=np.uint16).astype(np.float64)
    return counts


def _count_bits(words: EpochSets) -> EpochSets:
    """Adds up neighbouring bits, then pairs, then nibbles, then bytes (Hacker's Delight, 5-1)."""
    each_byte = np.uint64(0x0101010101010101)
    words = words - ((words >> 1) & (each_byte * np.uint64(0x55)))
    pair_mask = each_byte * np.uint64(0x33)
    words = (words & pair_mask) + ((words >> 2) & pair_mask)
    words = (words + (words >> 4)) & (each_byte * np.uint64(0x0F))
    return (words * each_byte) >> np.uint64(56)


def busiest(epochs: EpochSets, most: int) -> list[int]:
    """Up to `most` nodes that run often enough for their places to matter, the busiest first."""
    counts = count_epochs(epochs)
    nodes = np.argsort(-counts, kind="stable")[:most]
    busy: list[int] = nodes[counts[nodes] >= _FEWEST_EPOCHS_TO_BE_BUSY].tolist()
    return busy


def as_integers(sets: EpochSets) -> list[int]:
    """Each set as one Python integer, which is quicker than NumPy for one set at a time."""
    return [int.from_bytes(row.tobytes(), "little") for row in sets]
