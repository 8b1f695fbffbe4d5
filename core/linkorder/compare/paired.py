"""Paired measurement: rivals run in turn, so that a machine's drift hits all of them alike.

Each round runs every rival once, in a new order. A rival's result is the median of its ratios to
the baseline's time in the same round. Unlike a mean, that isn't moved by a few disturbed runs.
"""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from linkorder.compare.pinning import on_one_processor, runs_serially
from linkorder.compare.sample import Sample
from linkorder.support import messages

CONFIDENCE = 0.95
TIGHT_MARGIN = 0.003
"""How far each way an interval may reach and still count as tight."""
DEFAULT_SECONDS = 60.0

_FEWEST_ROUNDS = 10


class Ratio(NamedTuple):
    """A median ratio and its confidence interval. With too few pairs that is 0 to infinity."""

    value: float
    low: float
    high: float


class Measurement(NamedTuple):
    samples: dict[str, list[Sample]]
    """Each rival's runs, one for each round."""

    def ratio(self, rival: str, baseline: str, comparisons: int = 1) -> Ratio:
        """The time of `rival` over that of `baseline`."""
        return time_ratio(self.samples[rival], self.samples[baseline], comparisons)


def measure_rivals(
    rivals: Mapping[str, Callable[[], Sample]],
    *,
    seconds: float = DEFAULT_SECONDS,
    margin: float = TIGHT_MARGIN,
    rounds: int | None = None,
    may_pin: bool = True,
) -> Measurement:
    """Warms the rivals up, and runs them in rounds. The first rival is the baseline.

    It stops when every interval is within `margin` each way, or after `seconds`, but not before
    the tenth round. `rounds` fixes the number instead. Whether a rival looks faster plays no part
    in stopping, since to stop at a good result would make the intervals lie.
    """
    deadline = time.monotonic() + seconds
    with messages.progress("warming up"):
        is_serial = [runs_serially(run) for run in rivals.values()]
    # The rivals do the same work, so a majority outvotes one disturbed run.
    is_pinned = may_pin and 2 * sum(is_serial) > len(is_serial)
    measurement = Measurement({name: [] for name in rivals})

    def is_finished(done: int) -> bool:
        if rounds is not None:
            return done >= rounds
        if done < _FEWEST_ROUNDS:
            return False
        widest = _widest_margin(measurement)
        return widest <= margin or (time.monotonic() >= deadline and widest < math.inf)

    shuffler = random.Random(0)
    done = 0
    with on_one_processor() if is_pinned else nullcontext():
        while not is_finished(done):
            done += 1
            with messages.progress(f"measuring, round {done}"):
                for name in shuffler.sample(list(rivals), len(rivals)):
                    measurement.samples[name].append(rivals[name]())
    return measurement


def _widest_margin(measurement: Measurement) -> float:
    baseline, *others = measurement.samples
    ratios = [measurement.ratio(name, baseline, len(others)) for name in others]
    return max(((ratio.high - ratio.low) / 2 for ratio in ratios), default=0.0)


def time_ratio(runs: Sequence[Sample], baseline: Sequence[Sample], comparisons: int = 1) -> Ratio:
    """`paired_ratio` for the wall times of two rivals' runs."""
    times, baseline_times = [run.seconds for run in runs], [run.seconds for run in baseline]
    return paired_ratio(times, baseline_times, comparisons)


def paired_ratio(values: Sequence[float], baseline: Sequence[float], comparisons: int = 1) -> Ratio:
    """The median of the pairs' ratios, with an interval that assumes nothing about their spread.

    The interval is widened so that `comparisons` of them all hold at once (Bonferroni).
    """
    ratios = sorted(value / base for value, base in zip(values, baseline, strict=True))
    rank = _lower_rank(len(ratios), (1 - CONFIDENCE) / (2 * comparisons))
    if not rank:
        return Ratio(statistics.median(ratios), 0.0, math.inf)
    return Ratio(statistics.median(ratios), ratios[rank - 1], ratios[-rank])


def _lower_rank(count: int, risk: float) -> int:
    """The largest k for which the true median lies below the kth smallest of `count` values with
    a chance of at most `risk`.

    That happens when fewer than k values fall below the median, and each does so with even odds.
    """
    all_outcomes = 1 << count
    rank, with_exactly_rank_below, with_at_most_rank_below = 0, 1, 1
    while with_at_most_rank_below / all_outcomes <= risk:
        with_exactly_rank_below = with_exactly_rank_below * (count - rank) // (rank + 1)
        with_at_most_rank_below += with_exactly_rank_below
        rank += 1
    return rank
