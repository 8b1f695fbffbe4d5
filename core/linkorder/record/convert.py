"""Turns a log's events into a profile."""

from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkorder.profile.model import Call, Profile, Windows
from linkorder.record import log
from linkorder.record.binary import Binary
from linkorder.record.sampling import Sampling

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class _Hits(NamedTuple):
    function: Integers
    caller: Integers
    """-1 outside the binary."""
    return_offset: Integers
    window: Integers
    """-1 for a first call that fell in a pause."""


class _Groups(NamedTuple):
    values: Integers
    """Sorted, each once."""
    first: Integers
    """Where each value first stands."""
    inverse: Integers
    """For each position, the index of its value."""


def to_profile(events: NDArray[np.uint32], binary: Binary, sampling: Sampling) -> Profile:
    run_of = _run_of_each_process(events)
    runs = _first_calls(events, run_of)
    order = np.argsort(events[:, 0], kind="stable")
    process, what, value = (column[order].astype(np.int64) for column in events.T)
    window, weights, continues = _split_into_windows(what, value)
    opens = (what == log.MARK_BURST) | (what == log.MARK_WINDOW)
    weights *= _run_weights(run_of, process[opens])
    is_hit = what < log.MARK_PROCESS
    callers, return_offsets = _locate(value[is_hit], binary)
    functions = what[is_hit] & (log.IN_PAUSE - 1)

    ran = np.bincount(np.append(functions, callers[callers >= 0]))
    used = _distinct(np.concatenate([*runs, np.flatnonzero(ran)]))
    renumbered = np.full(len(binary.offsets) + 1, -1)  # The spare entry keeps -1 as it is.
    renumbered[used] = np.arange(len(used))
    hits = _Hits(renumbered[functions], renumbered[callers], return_offsets, window[is_hit])
    hit_weights = np.append(weights, 1.0)[hits.window]
    samples = np.bincount(hits.function, hit_weights, len(used))
    return Profile(
        functions=binary.identify(used.tolist()),
        samples=np.maximum(1, np.rint(samples)).astype(np.int64).tolist(),
        calls=_calls(hits, hit_weights),
        runs=[renumbered[run].tolist() for run in _spread(runs, sampling.max_runs)],
        windows=_windows(hits, _thin(hits, weights, sampling), continues),
    )


def _group(values: Integers) -> _Groups:
    """`numpy.unique` for values that aren't negative. To sort them with their positions in the low
    bits is several times quicker than its `argsort`."""
    bits = len(values).bit_length()
    if int(values.max(initial=0)).bit_length() + bits > 63:
        return _Groups(*np.unique(values, return_index=True, return_inverse=True))
    packed = np.sort(values << bits | np.arange(len(values)))
    ordered, positions = packed >> bits, packed & ((1 << bits) - 1)
    is_new = np.diff(ordered, prepend=-1) != 0
    inverse = np.empty_like(values)
    inverse[positions] = np.cumsum(is_new) - 1
    return _Groups(ordered[is_new], positions[is_new], inverse)


def _distinct(values: Integers) -> Integers:
    """In the order first seen."""
    return values[np.sort(_group(values).first)]


def _run_of_each_process(events: NDArray[np.uint32]) -> Integers:
    """A run is one start of the binary with the children that it forks, and has its number."""
    process, _, run = events[events[:, 1] == log.MARK_PROCESS].T
    run_of = np.zeros(int(events[:, 0].max(initial=0)) + 1, np.int64)
    run_of[process] = run
    return run_of


def _run_weights(run_of: Integers, process_of_window: Integers) -> Integers:
    """For each window: its run also stands for the next runs that the budget left out."""
    watched = _group(run_of[process_of_window])
    positions = np.searchsorted(np.unique(run_of), np.append(watched.values, len(run_of)))
    return np.diff(positions)[watched.inverse]


def _first_calls(events: NDArray[np.uint32], run_of: Integers) -> list[Integers]:
    """Each run's functions. Equal runs are given once."""
    process, what, _ = events.T
    is_first = (what < log.MARK_PROCESS) & (what & log.FIRST_CALL != 0)
    run = run_of[process[is_first]]
    order = np.argsort(run, kind="stable")
    functions = (what[is_first] & (log.IN_PAUSE - 1)).astype(np.int64)[order]
    runs = map(_distinct, np.split(functions, np.flatnonzero(np.diff(run[order])) + 1))
    return list({run.tobytes(): run for run in runs if len(run)}.values())


def _spread(runs: list[Integers], most: int) -> list[Integers]:
    positions = np.linspace(0, len(runs) - 1, min(most, len(runs)))
    return [runs[round(position)] for position in positions]


def _split_into_windows(what: Integers, value: Integers) -> tuple[Integers, Floats, Flags]:
    """Each event's window or -1, each window's weight, and whether it continues the one before."""
    is_mark = what >= log.MARK_PROCESS
    marks, values = what[is_mark], value[is_mark]
    opens = (marks == log.MARK_BURST) | (marks == log.MARK_WINDOW)
    window_of_mark = np.append(np.where(opens, np.cumsum(opens) - 1, -1), -1)
    window = window_of_mark[np.cumsum(is_mark) - 1]
    window[is_mark | (what & log.IN_PAUSE != 0)] = -1

    following = np.flatnonzero(opens) + 1
    is_closed = np.append(marks, 0)[following] >= log.MARK_WINDOW
    lengths = np.where(is_closed, np.append(values, 0)[following], 0)
    continues = marks[opens] == log.MARK_WINDOW
    pauses = np.where(continues, 0, values[opens] * 1000)
    hits = np.bincount(window[window >= 0], minlength=len(lengths))
    return window, _weights(lengths, hits, pauses, continues), continues


def _weights(lengths: Integers, hits: Integers, pauses: Integers, continues: Flags) -> Floats:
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
    is_whole = np.bincount(burst, timed) >= np.minimum(4, np.bincount(burst, timed).max())
    ratio = np.divide(hidden, burst_time, out=np.zeros(len(hidden)), where=is_whole)
    return 1 + ratio[burst]


def _locate(returns: Integers, binary: Binary) -> tuple[Integers, Integers]:
    """The function that each return address lies in, or -1, and the offset into it."""
    addresses, _, inverse = _group(returns)
    # A function's last instruction may be a call, so look one byte back.
    function = np.searchsorted(binary.offsets, addresses - 1, side="right") - 1
    offset = addresses - binary.offsets[function]
    function[offset > binary.sizes[function]] = -1
    return function[inverse], offset[inverse]


def _calls(hits: _Hits, weights: Floats) -> list[Call]:
    known = hits.caller >= 0
    count = hits.function.max(initial=0) + 1
    pairs, first, inverse = _group(hits.caller[known] * count + hits.function[known])
    totals = np.rint(np.bincount(inverse, weights[known], len(pairs))).astype(np.int64)
    rows = np.column_stack([*np.divmod(pairs, count), totals])[np.argsort(first)]
    return list(map(Call._make, rows.tolist()))


def _thin(hits: _Hits, weights: Floats, sampling: Sampling) -> Floats:
    """The windows' weights once the profile is cut to size; 0 for those that are left out.

    Stretches of consecutive windows are kept in proportion to their weight, at even steps.
    """
    members = 2 * np.count_nonzero(hits.window >= 0)
    if members <= sampling.max_members:
        return weights
    stretch = np.arange(len(weights)) // sampling.burst_windows
    mass = np.bincount(stretch, weights)
    wanted = max(1.0, len(mass) * sampling.max_members / members)
    chance = mass * wanted / mass.sum()
    for _ in range(20):  # What the heaviest can't use goes to the others.
        chance = np.minimum(1, chance * wanted / np.minimum(1, chance).sum())
    is_kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    factors: Floats = is_kept / chance
    return weights * factors[stretch]


def _windows(hits: _Hits, weights: Floats, continues: Flags) -> Windows:
    chosen = np.append(weights, 0)[hits.window] > 0
    # A hit gives two sites: where the call returns to, and the callee's entry.
    span = hits.return_offset[hits.caller >= 0].max(initial=0) + 1
    returns = np.where(hits.caller < 0, -1, hits.caller * span + hits.return_offset)
    sites = np.column_stack([returns[chosen], hits.function[chosen] * span]).ravel()
    window = np.repeat(hits.window[chosen], 2)[sites >= 0]
    sites, _, members = _group(sites[sites >= 0])
    once = np.sort(_group(window * len(sites) + members).first)
    kept, sizes = np.unique(window[once], return_counts=True)
    return Windows(
        site_functions=_array("I", sites // span),
        site_offsets=_array("I", sites % span),
        members=_array("I", members[once]),
        starts=_array("I", np.append(0, np.cumsum(sizes))),
        weights=_array("f", weights[kept]),
        continues=_array("B", continues[kept] & (np.diff(kept, prepend=-2) == 1)),
    )


def _array(code: str, values: NDArray[Any]) -> "array[Any]":
    return array(code, values.astype(code).tobytes())
