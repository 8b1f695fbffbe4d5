"""Turns a log's events into a profile.

Millions of hits come in some thousands of kinds, a kind being a function with a return address.
So the work is done on the kinds, and the hits only index the results.
"""

from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkorder.profile.model import Call, Profile, Windows
from linkorder.recorder import log
from linkorder.recorder.binary import Binary
from linkorder.recorder.sampling import Sampling

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_FUNCTION_BITS = log.IN_PAUSE - 1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # For multiplicative hashing.


class _Kinds(NamedTuple):
    function: Integers
    caller: Integers
    """-1 outside the binary."""
    return_offset: Integers


def to_profile(events: NDArray[np.uint32], binary: Binary, sampling: Sampling) -> Profile:
    run_of = _run_of_each_process(events)
    runs = _first_calls(events, run_of)
    if len(run_of) > 2:  # Each process's events have to be together.
        events = events.take(np.argsort(events[:, 0], kind="stable"), axis=0)
    is_hit = events[:, 1] < log.MARK_PROCESS
    window, weights, continues = _split_into_windows(events, is_hit, run_of)
    keys, kind = _number(events[:, 1:].view(np.int64)[is_hit, 0])
    functions = keys & _FUNCTION_BITS
    callers, return_offsets = _locate(keys >> 32 & 0xFFFFFFFF, binary)

    used = _distinct(np.concatenate([*runs, np.union1d(functions, callers[callers >= 0])]))
    renumbered = np.full(len(binary.offsets) + 1, -1)  # The spare entry keeps -1 as it is.
    renumbered[used] = np.arange(len(used))
    kinds = _Kinds(renumbered[functions], renumbered[callers], return_offsets)
    kind_weights = np.bincount(kind, np.append(weights, 1.0)[window]).astype(np.float64)
    samples = np.bincount(kinds.function, kind_weights, len(used))
    return Profile(
        functions=binary.identify(used.tolist()),
        samples=np.maximum(1, np.rint(samples)).astype(np.int64).tolist(),
        calls=_calls(kinds, kind_weights, _distinct(kind)),
        runs=[renumbered[run].tolist() for run in _spread(runs, sampling.max_runs)],
        windows=_windows(kinds, kind, window, _thin(weights, 2 * len(kind), sampling), continues),
    )


def _number(keys: Integers) -> tuple[Integers, Integers]:
    """`numpy.unique` with its inverse, several times quicker where keys repeat a lot."""
    ordered = np.sort(keys)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    bits = len(distinct).bit_length() + 3

    def slots(values: Integers) -> Integers:
        hashes = values.view(np.uint64) * _GOLDEN_RATIO
        hashes >>= np.uint64(64 - bits)
        return hashes.view(np.int64)

    table = np.zeros(1 << bits, np.int32)
    table[slots(distinct)] = np.arange(len(distinct))
    numbers = table[slots(keys)]
    collided = np.flatnonzero(distinct[numbers] != keys)
    numbers[collided] = np.searchsorted(distinct, keys[collided])
    return distinct, numbers


def _distinct(indices: Integers) -> Integers:
    """In the order first seen."""
    first = np.full(int(indices.max(initial=0)) + 1, len(indices), np.int32)
    np.minimum.at(first, indices, np.arange(len(indices), dtype=np.int32))
    return indices[np.sort(first[first < len(indices)])]


def _run_of_each_process(events: NDArray[np.uint32]) -> Integers:
    """A run is one start of the binary with the children that it forks, and has its number."""
    process, _, run = events[events[:, 1] == log.MARK_PROCESS].T
    run_of = np.zeros(int(events[:, 0].max(initial=0)) + 1, np.int64)
    run_of[process] = run
    return run_of


def _first_calls(events: NDArray[np.uint32], run_of: Integers) -> list[Integers]:
    """Each run's functions. Equal runs are given once."""
    process, what, _ = events[events[:, 1] & log.FIRST_CALL != 0].T
    run = run_of[process]
    order = np.argsort(run, kind="stable")
    functions = (what & _FUNCTION_BITS).astype(np.int64)[order]
    runs = map(_distinct, np.split(functions, np.flatnonzero(np.diff(run[order])) + 1))
    return list({run.tobytes(): run for run in runs if len(run)}.values())


def _spread(runs: list[Integers], most: int) -> list[Integers]:
    positions = np.linspace(0, len(runs) - 1, min(most, len(runs)))
    return [runs[round(position)] for position in positions]


def _split_into_windows(
    events: NDArray[np.uint32], is_hit: Flags, run_of: Integers
) -> tuple[Integers, Floats, Flags]:
    """Each hit's window or -1, each window's weight, and whether it continues the one before."""
    positions = np.flatnonzero(~is_hit)
    process, marks, values = events[positions].T.astype(np.int64)
    opens = (marks == log.MARK_BURST) | (marks == log.MARK_WINDOW)
    hits = np.diff(positions, prepend=-1, append=len(events)) - 1  # Before and after each mark.
    opened = np.append(-1, np.where(opens, np.cumsum(opens) - 1, -1))
    window = np.repeat(opened.astype(np.int32), hits)
    window[(events[:, 1] & log.IN_PAUSE != 0)[is_hit]] = -1

    following = np.flatnonzero(opens) + 1
    is_closed = np.append(marks, 0)[following] >= log.MARK_WINDOW
    lengths = np.where(is_closed, np.append(values, 0)[following], 0)
    continues = marks[opens] == log.MARK_WINDOW
    pauses = np.where(continues, 0, values[opens] * 1000)
    weights = _burst_weights(lengths, hits[following], pauses, continues)
    return window, weights * _run_weights(run_of, process[opens]), continues


def _burst_weights(lengths: Integers, hits: Integers, pauses: Integers, continues: Flags) -> Floats:
    """A burst also stands for the pause before it, which hid windows at the burst's own rate."""
    timed = (lengths > 0) & (hits > 0)
    if not timed.any():
        return np.ones(len(lengths))
    # The quickest windows are nearly all overhead, which gives the cost of a hit.
    hit_cost = 0.9 * np.quantile(lengths[timed] / hits[timed], 0.05)
    own_time = np.maximum(lengths - hits * hit_cost, 0.1 * lengths)
    burst = np.cumsum(~continues)
    burst_time, hidden = np.bincount(burst, own_time), np.bincount(burst, pauses)
    # A burst that the end of its process cut short says little about the rate.
    sizes = np.bincount(burst, timed)
    is_whole = sizes >= min(4, sizes.max())
    ratio = np.divide(hidden, burst_time, out=np.zeros(len(hidden)), where=is_whole)
    return 1 + ratio[burst]


def _run_weights(run_of: Integers, process_of_window: Integers) -> Integers:
    """A window's run also stands for the next runs that the budget left out."""
    watched, run = _number(run_of[process_of_window])
    return np.diff(np.searchsorted(np.unique(run_of), np.append(watched, len(run_of))))[run]


def _locate(returns: Integers, binary: Binary) -> tuple[Integers, Integers]:
    """The function that each return address lies in, or -1, and the offset into it."""
    # A function's last instruction may be a call, so look one byte back.
    function = np.searchsorted(binary.offsets, returns - 1, side="right") - 1
    offset = returns - binary.offsets[function]
    function[offset > binary.sizes[function]] = -1
    return function, offset


def _calls(kinds: _Kinds, weights: Floats, order: Integers) -> list[Call]:
    order = order[kinds.caller[order] >= 0]
    pairs, pair = _number(kinds.caller[order] << 32 | kinds.function[order])
    totals = np.rint(np.bincount(pair, weights[order])).astype(np.int64)
    rows = np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF, totals])[_distinct(pair)]
    return list(map(Call._make, rows.tolist()))


def _thin(weights: Floats, members: int, sampling: Sampling) -> Floats:
    """The windows' weights once the profile is cut to size; 0 for those that are left out.

    Stretches of consecutive windows are kept in proportion to their weight, at even steps.
    """
    if members <= sampling.max_members or not len(weights):
        return weights
    stretch = np.arange(len(weights)) // sampling.stretch_windows
    mass = np.bincount(stretch, weights)
    wanted = max(1.0, len(mass) * sampling.max_members / members)
    chance = mass * wanted / mass.sum()
    for _ in range(20):  # What the heaviest can't use goes to the others.
        chance = np.minimum(1, chance * wanted / np.minimum(1, chance).sum())
    is_kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    factors: Floats = is_kept / chance
    return weights * factors[stretch]


def _windows(
    kinds: _Kinds, kind: Integers, window: Integers, weights: Floats, continues: Flags
) -> Windows:
    chosen = np.append(weights > 0, False)[window]
    kind, window = kind[chosen], window[chosen]
    # A hit gives two sites: where the call returns to, and the callee's entry. Where the caller
    # is unknown, the entry stands twice.
    entries = kinds.function << 32
    returns = np.where(kinds.caller < 0, entries, kinds.caller << 32 | kinds.return_offset)
    pairs = np.column_stack([returns, entries])
    sites = np.unique(pairs[_distinct(kind)])
    members = np.searchsorted(sites, pairs).astype(np.uint32).take(kind, axis=0).ravel()

    starts = np.flatnonzero(np.diff(window, prepend=-1, append=-1))
    kept = window[starts[:-1]]
    repeats = _repeats(members, 2 * starts)
    return Windows(
        site_functions=_array("I", sites >> 32),
        site_offsets=_array("I", sites & 0xFFFFFFFF),
        members=_array("I", np.delete(members, repeats)),
        starts=_array("I", 2 * starts - np.searchsorted(repeats, 2 * starts) if len(kept) else [0]),
        weights=_array("f", weights[kept]),
        continues=_array("B", continues[kept] & (np.diff(kept, prepend=-2) == 1)),
    )


def _repeats(members: Integers, starts: Integers) -> Integers:
    """The sorted positions of the members that stand earlier in their window too."""
    keys = members.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(members), dtype=np.uint32)
    keys.sort()
    positions = keys.astype(np.uint32)
    keys >>= 32
    window = np.repeat(np.arange(len(starts[1:]), dtype=np.int32), np.diff(starts))[positions]
    return np.sort(positions[1:][(keys[1:] == keys[:-1]) & (window[1:] == window[:-1])])


def _array(code: str, values: ArrayLike) -> "array[Any]":
    return array(code, np.asarray(values).astype(code, copy=False).tobytes())
