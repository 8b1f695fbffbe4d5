"""Weighs the logged windows, so that they also stand for what the recorder left out.

Three things are left out: the windows during a pause, whole processes that started while the
budget was spent, and the windows that don't fit in a profile.
"""

import numpy as np
from numpy.typing import NDArray

from linkorder.recorder import log
from linkorder.recorder.arrays import Flags, Floats, Integers, unique_with_inverse
from linkorder.recorder.sampling import Sampling

_FEWEST_WINDOWS_FOR_A_RATE = 4


def weigh_windows(
    events: NDArray[np.uint32], is_hit: Flags, run_of_process: Integers
) -> tuple[Integers, Floats, Flags]:
    """Each hit's window or -1, each window's weight, and whether it continues the one before."""
    mark_positions = np.flatnonzero(~is_hit)
    process, marks, values = events[mark_positions].T.astype(np.int64)
    opens = (marks == log.MARK_BURST) | (marks == log.MARK_WINDOW)

    # The marks cut the hits into stretches: one before the first mark, and one after each mark.
    stretch_hits = np.diff(mark_positions, prepend=-1, append=len(events)) - 1
    stretch_window = np.append(-1, np.where(opens, np.cumsum(opens) - 1, -1))
    window_of_hit = np.repeat(stretch_window.astype(np.int32), stretch_hits)
    window_of_hit[(events[:, log.WHAT] & log.IN_PAUSE != 0)[is_hit]] = -1

    # The mark that closes a window gives its duration. A process's last window has none.
    next_mark = np.flatnonzero(opens) + 1
    is_closed = np.append(marks, 0)[next_mark] >= log.MARK_WINDOW
    durations = np.where(is_closed, np.append(values, 0)[next_mark], 0)
    continues = marks[opens] == log.MARK_WINDOW
    pauses = np.where(continues, 0, values[opens] * 1000)
    weights = _pause_weights(durations, stretch_hits[next_mark], pauses, continues, process[opens])
    return window_of_hit, weights * _run_weights(run_of_process, process[opens]), continues


def _pause_weights(
    durations: Integers, hits: Integers, pauses: Integers, continues: Flags, process: Integers
) -> Floats:
    """A burst also stands for the pause after it, which hid windows at the burst's own rate.

    A pause that a process begins with goes to the burst after it instead. The arguments have an
    entry for each window, and times are in nanoseconds.
    """
    is_timed = (durations > 0) & (hits > 0)
    if not is_timed.any():
        return np.ones(len(durations))
    # The quickest windows are nearly all overhead, which gives the cost of a hit.
    hit_cost = 0.9 * np.quantile(durations[is_timed] / hits[is_timed], 0.05)
    program_time = np.maximum(durations - hits * hit_cost, 0.1 * durations)
    burst = np.cumsum(~continues)
    burst_time = np.bincount(burst, program_time)
    has_burst_before = np.diff(process, prepend=0) == 0
    paused_burst = burst - (has_burst_before & ~continues)
    hidden_time = np.bincount(paused_burst, pauses, len(burst_time))
    # A burst that the end of its process cut short says little about the rate.
    sizes = np.bincount(burst, is_timed)
    gives_rate = sizes >= min(_FEWEST_WINDOWS_FOR_A_RATE, sizes.max())
    ratio = np.divide(hidden_time, burst_time, out=np.zeros(len(sizes)), where=gives_rate)
    return 1 + ratio[burst]


def _run_weights(run_of_process: Integers, process_of_window: Integers) -> Integers:
    """For each window: 1, plus the number of runs right after its own that have no windows."""
    recorded_runs, run_of_window = unique_with_inverse(run_of_process[process_of_window])
    bounds = np.append(recorded_runs, len(run_of_process))
    return np.diff(np.searchsorted(np.unique(run_of_process), bounds))[run_of_window]


def thin_out(weights: Floats, members: int, sampling: Sampling) -> Floats:
    """The windows' weights once the profile is cut to size; 0 for those that are left out.

    Stretches of consecutive windows are kept at even steps, each with a chance in proportion to
    its weight. Dividing by that chance keeps the weight of each part of the run.
    """
    if members <= sampling.max_members or not len(weights):
        return weights
    stretch = np.arange(len(weights)) // sampling.stretch_windows
    mass = np.bincount(stretch, weights)
    wanted = max(1.0, len(mass) * sampling.max_members / members)
    chance = mass * wanted / mass.sum()
    for _ in range(20):  # No chance can pass 1, so the excess is shared among the others.
        chance = np.minimum(1, chance * wanted / np.minimum(1, chance).sum())
    is_kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    factors: Floats = is_kept / chance
    return weights * factors[stretch]
