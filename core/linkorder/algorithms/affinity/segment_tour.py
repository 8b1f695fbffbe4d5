"""Improves a finished chain, by cutting it at weak junctions and reordering the segments.

Merging only ever joins the two ends of a long chain, so most good junctions are never tried. The
best order of the segments is a travelling salesman's tour, which 2-opt and Or-opt moves approach.

Segment i has two ends: 2i is its head, and 2i + 1 its tail, so `end ^ 1` is the other end. A tour
lists the end by which it enters each segment.
"""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from linkorder.algorithms.affinity.epochs import EpochSets, busiest, count_epochs
from linkorder.algorithms.affinity.page_sharing import Layout, saving
from linkorder.algorithms.prediction import Floats, Integers

_BUSIEST = 2500  # Cuts are made only beside these.
_SMALLEST_SEGMENT = 2500
_MOST_SEGMENTS = 500
_LONGEST_MOVE = 5
_MOST_SWEEPS = 8


def reorder_segments(chain: list[int], epochs: EpochSets, sizes: Integers) -> list[int]:
    layout = Layout(chain, epochs, sizes)
    cuts = _weakest_junctions(layout)
    segments = [chain[start:end] for start, end in pairwise(cuts)]
    reordered: list[int] = []
    for end in _best_tour(_savings(layout, np.array(cuts))):
        reordered += reversed(segments[end // 2]) if end % 2 else segments[end // 2]
    return reordered


def _weakest_junctions(layout: Layout) -> list[int]:
    """Where to cut the chain, in order, with its start and end."""
    is_busy = np.isin(layout.nodes, busiest(layout.epochs, _BUSIEST))
    junctions = 1 + np.flatnonzero(is_busy[:-1] | is_busy[1:])
    left = layout.epochs_near(junctions, np.zeros_like(junctions), -1)
    right = layout.epochs_near(junctions, np.full_like(junctions, len(layout.nodes)), 1)
    # The saving, relative to the most that the two sides could save.
    strengths = saving(left, right) / (1 + saving(left, left) + saving(right, right))

    addresses = layout.addresses.tolist()
    cuts = [0, len(layout.nodes)]
    for junction in junctions[np.argsort(strengths, kind="stable")].tolist():
        place = bisect_left(cuts, junction)
        before, here, after = (addresses[at] for at in (cuts[place - 1], junction, cuts[place]))
        if min(here - before, after - here) >= _SMALLEST_SEGMENT and len(cuts) <= _MOST_SEGMENTS:
            cuts.insert(place, junction)
    return cuts


def _savings(layout: Layout, cuts: Integers) -> Floats:
    """What every two ends would save by meeting. One more segment, empty, closes the tour."""
    heads, tails = layout.ends(cuts)
    ends = np.stack([heads, tails], axis=1).reshape(-1, *heads.shape[1:])
    growing, shrinking = ends.reshape(len(ends), -1), ends[:, ::-1].reshape(len(ends), -1)
    savings = np.zeros((len(ends) + 2, len(ends) + 2))
    for end in range(1, len(ends)):
        savings[end, :end] = savings[:end, end] = count_epochs(shrinking[:end] & growing[end])
    return savings


def _best_tour(savings: Floats) -> list[int]:
    # The tour starts and ends with the empty segment, which never moves.
    empty = len(savings) - 2
    tour = np.array([empty, *range(0, empty, 2), empty])
    # A segment is tried again only when a move has given it a new neighbour.
    is_settled = np.zeros(len(savings) // 2, np.bool_)
    for _ in range(_MOST_SWEEPS):
        for at in range(1, len(tour) - 1):
            if is_settled[tour[at] // 2]:
                continue
            is_settled[tour[at] // 2] = True
            if (better := _best_move(tour, at, savings)) is not None:
                is_settled[np.flatnonzero(_partners(tour) != _partners(better)) // 2] = False
                tour = better
    ends: list[int] = tour[1:-1].tolist()
    return ends


def _partners(tour: Integers) -> Integers:
    """For each end, the end that it meets."""
    exits, entries = tour[:-1] ^ 1, tour[1:]
    partners = np.empty(2 * len(entries), np.int64)
    partners[exits], partners[entries] = entries, exits
    return partners


def _best_move(tour: Integers, at: int, savings: Floats) -> Integers | None:
    """The tour after the best move of a stretch that starts at `at`, or None if no move gains.

    A stretch of any length may turn round (2-opt), and a short one may move to another gap either
    way round (Or-opt). Gap i follows `tour[i]`.
    """
    exits, entries = tour[:-1] ^ 1, tour[1:]
    now = savings[exits, entries]
    first_end = savings[tour[at]]
    first_at_exits, first_at_entries = first_end[exits] - now, first_end[entries] - now

    gains = savings[exits[at - 1]][exits] + first_at_entries - now[at - 1]
    last = at + int(gains[at:].argmax())
    best, gap, is_turned = gains[last], at - 1, True
    for end in range(at, min(at + _LONGEST_MOVE, len(tour) - 1)):
        gain_of_removal = savings[exits[at - 1], entries[end]] - now[at - 1] - now[end]
        last_end = savings[exits[end]]
        ways_round = (first_at_exits + last_end[entries], first_at_entries + last_end[exits])
        for turned, gains in zip((False, True), ways_round, strict=True):
            gains[at - 1 : end + 1] = -np.inf
            place = int(gains.argmax())
            if gain_of_removal + gains[place] > best:
                best, gap, is_turned, last = gain_of_removal + gains[place], place, turned, end
    if best <= 0:
        return None
    stretch = tour[last : at - 1 : -1] ^ 1 if is_turned else tour[at : last + 1]
    rest = np.concatenate([tour[:at], tour[last + 1 :]])
    place = gap + 1 if gap < at else gap + 1 - len(stretch)
    return np.concatenate([rest[:place], stretch, rest[place:]])
