"""Operations on long NumPy arrays whose values repeat a lot, where `numpy.unique` is too slow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # For multiplicative hashing.


def unique_with_inverse(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct 64-bit keys, sorted, and the position of each key among them.

    A hash table gives most positions. Only the keys that collide in it need a binary search.
    """
    ordered = np.sort(keys)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    bits = len(distinct).bit_length() + 3

    def slots(values: Integers) -> Integers:
        hashes = values.view(np.uint64) * _GOLDEN_RATIO
        hashes >>= np.uint64(64 - bits)
        return hashes.view(np.int64)

    table = np.zeros(1 << bits, np.int32)
    table[slots(distinct)] = np.arange(len(distinct))
    positions = table[slots(keys)]
    collided = np.flatnonzero(distinct[positions] != keys)
    positions[collided] = np.searchsorted(distinct, keys[collided])
    return distinct, positions


def unique_in_order(indices: Integers) -> Integers:
    """The distinct values among small, non-negative `indices`, in the order first seen."""
    first = np.full(int(indices.max(initial=0)) + 1, len(indices), np.int32)
    np.minimum.at(first, indices, np.arange(len(indices), dtype=np.int32))
    return indices[np.sort(first[first < len(indices)])]


def repeats_within_groups(values: Integers, starts: Integers) -> Integers:
    """The sorted positions of the 32-bit values that also stand earlier in their group.

    Group i is `values[starts[i]:starts[i + 1]]`.
    """
    # One sort by value and then position puts each repeat right after its predecessor.
    keys = values.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values), dtype=np.uint32)
    keys.sort()
    positions = keys.astype(np.uint32)
    keys >>= 32
    group = np.repeat(np.arange(len(starts[1:]), dtype=np.int32), np.diff(starts))[positions]
    return np.sort(positions[1:][(keys[1:] == keys[:-1]) & (group[1:] == group[:-1])])
