"""Turns a log's events into a profile.

An event is a hit, which says that a function was entered and where it returns to, or a mark, which
begins a process, a window or a pause. A run is one start of the binary, with the children that it
forks.

Millions of hits repeat a few thousand distinct calls, a call being a function with a return
address. So the work is done once for each distinct call, and the hits only index the results.
"""

from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkorder.profile.model import Call, Profile, Windows
from linkorder.recorder import log
from linkorder.recorder.arrays import (
    Flags,
    Floats,
    Integers,
    repeats_within_groups,
    unique_in_order,
    unique_with_inverse,
)
from linkorder.recorder.binary import Binary
from linkorder.recorder.log import PROCESS, WHAT
from linkorder.recorder.sampling import Sampling
from linkorder.recorder.weights import thin_out, weigh_windows

_LOW_HALF = 0xFFFFFFFF  # Two 32-bit numbers are packed into one, to sort and compare them as one.


class _DistinctCalls(NamedTuple):
    callee: Integers
    caller: Integers
    """-1 if it is outside the binary."""
    return_offset: Integers
    """Into the caller."""


def to_profile(events: NDArray[np.uint32], binary: Binary, sampling: Sampling) -> Profile:
    run_of_process = _run_of_each_process(events)
    runs = _first_calls(events, run_of_process)
    if len(run_of_process) > 2:  # Processes count from 1. Put each one's events together.
        events = events.take(np.argsort(events[:, PROCESS], kind="stable"), axis=0)
    is_hit = events[:, WHAT] < log.MARK_PROCESS
    window_of_hit, weights, continues = weigh_windows(events, is_hit, run_of_process)

    # A hit's last two columns, read as one number, are its function and its return address.
    keys, call_of_hit = unique_with_inverse(events[:, WHAT:].view(np.int64)[is_hit, 0])
    callees = keys & log.FUNCTION_BITS
    callers, return_offsets = _locate(keys >> 32 & _LOW_HALF, binary)
    parts = list(filter(binary.is_part, np.unique(callees).tolist()))
    callers[np.isin(callees, parts)] = -1  # What lay on top of their stack is no return address.

    # The profile lists only the functions that ran, in the order of their first calls.
    ran = unique_in_order(np.concatenate([*runs, np.union1d(callees, callers[callers >= 0])]))
    renumbered = np.full(len(binary.offsets) + 1, -1)  # The spare entry keeps -1 as it is.
    renumbered[ran] = np.arange(len(ran))
    calls = _DistinctCalls(renumbered[callees], renumbered[callers], return_offsets)

    hit_weights = np.append(weights, 1.0)[window_of_hit]  # A hit outside any window counts once.
    call_weights = np.bincount(call_of_hit, hit_weights).astype(np.float64)
    samples = np.bincount(calls.callee, call_weights, len(ran))
    kept_weights = thin_out(weights, 2 * len(call_of_hit), sampling)
    return Profile(
        functions=binary.identify(ran.tolist()),
        samples=np.maximum(1, np.rint(samples)).astype(np.int64).tolist(),
        calls=_call_graph(calls, call_weights, unique_in_order(call_of_hit)),
        runs=[renumbered[run].tolist() for run in _evenly_spaced(runs, sampling.max_runs)],
        windows=_windows(calls, call_of_hit, window_of_hit, kept_weights, continues),
    )


def _run_of_each_process(events: NDArray[np.uint32]) -> Integers:
    """A run has the number of the process that began it."""
    process, _, run = events[events[:, WHAT] == log.MARK_PROCESS].T
    run_of_process = np.zeros(int(events[:, PROCESS].max(initial=0)) + 1, np.int64)
    run_of_process[process] = run
    return run_of_process


def _first_calls(events: NDArray[np.uint32], run_of_process: Integers) -> list[Integers]:
    """Each run's functions, in the order of their first calls. Equal runs are given once."""
    process, what, _ = events[events[:, WHAT] & log.FIRST_CALL != 0].T
    run = run_of_process[process]
    by_run = np.argsort(run, kind="stable")
    functions = (what & log.FUNCTION_BITS).astype(np.int64)[by_run]
    runs = map(unique_in_order, np.split(functions, np.flatnonzero(np.diff(run[by_run])) + 1))
    return list({run.tobytes(): run for run in runs if len(run)}.values())


def _evenly_spaced(runs: list[Integers], most: int) -> list[Integers]:
    positions = np.linspace(0, len(runs) - 1, min(most, len(runs)))
    return [runs[round(position)] for position in positions]


def _locate(returns: Integers, binary: Binary) -> tuple[Integers, Integers]:
    """The function that each return address lies in, or -1, and the offset into it."""
    # A function's last instruction may be a call, so look one byte back.
    function = np.searchsorted(binary.offsets, returns - 1, side="right") - 1
    offset = returns - binary.offsets[function]
    function[offset > binary.sizes[function]] = -1
    return function, offset


def _call_graph(calls: _DistinctCalls, weights: Floats, first_seen: Integers) -> list[Call]:
    """Adds up the calls from all places in a caller, and keeps the order of `first_seen`."""
    known = first_seen[calls.caller[first_seen] >= 0]
    edges, edge_of_call = unique_with_inverse(calls.caller[known] << 32 | calls.callee[known])
    totals = np.rint(np.bincount(edge_of_call, weights[known])).astype(np.int64)
    rows = np.column_stack([edges >> 32, edges & _LOW_HALF, totals])
    return list(map(Call._make, rows[unique_in_order(edge_of_call)].tolist()))


def _windows(
    calls: _DistinctCalls,
    call_of_hit: Integers,
    window_of_hit: Integers,
    weights: Floats,
    continues: Flags,
) -> Windows:
    """The windows whose weight isn't 0."""
    is_kept = np.append(weights > 0, False)[window_of_hit]
    call_of_hit, window_of_hit = call_of_hit[is_kept], window_of_hit[is_kept]

    # A hit gives two sites: where the call returns to, and the callee's entry. Where the caller
    # is unknown, the entry stands twice.
    entries = calls.callee << 32
    returns = np.where(calls.caller < 0, entries, calls.caller << 32 | calls.return_offset)
    site_pairs = np.column_stack([returns, entries])
    sites = np.unique(site_pairs[unique_in_order(call_of_hit)])
    sites_of_call = np.searchsorted(sites, site_pairs).astype(np.uint32)
    members = sites_of_call.take(call_of_hit, axis=0).ravel()

    first_hits = np.flatnonzero(np.diff(window_of_hit, prepend=-1, append=-1))
    kept = window_of_hit[first_hits[:-1]]
    starts = 2 * first_hits
    repeats = repeats_within_groups(members, starts)
    return Windows(
        site_functions=_array("I", sites >> 32),
        site_offsets=_array("I", sites & _LOW_HALF),
        members=_array("I", np.delete(members, repeats)),
        starts=_array("I", starts - np.searchsorted(repeats, starts) if len(kept) else [0]),
        weights=_array("f", weights[kept]),
        continues=_array("B", continues[kept] & (np.diff(kept, prepend=-2) == 1)),
    )


def _array(code: str, values: ArrayLike) -> "array[Any]":
    return array(code, np.asarray(values).astype(code, copy=False).tobytes())
