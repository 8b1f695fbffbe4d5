"""Combines profiles in memory that doesn't grow with their number.

Samples and calls are added up. Runs and windows can't be added, so once there are too many, a
weighted random sample of them is kept. The method is priority sampling (Duffield, Lund and
Thorup, 2007):

1. Each item gets the priority weight / u, where u is uniform in (0, 1].
2. The items of the highest priorities stay. The threshold is the highest priority dropped.
3. A survivor that weighs less than the threshold takes the threshold as its weight. That makes
   up for the dropped items, so that any sum of weights is right on average.

u comes from a hash, so the same inputs always give the same output.
"""

import hashlib
import heapq
from array import array
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.model import Profile, Windows

MAX_RUNS = 64
MAX_WINDOW_MEMBERS = 8_000_000
MAX_BURST_WINDOWS = 64
"""A burst is a series of windows without a pause, and is kept or dropped whole. A longer one is
split, or else one unbroken recording could crowd out all the others."""
_MAX_FLOAT32 = 3e38

Item = TypeVar("Item")


def merge_profiles(weighted: Iterable[tuple[Profile, float]]) -> Profile:
    builder, runs, windows = ProfileBuilder(), _Runs(), _Bursts()
    labels: dict[str, str] | None = None
    for profile, weight in weighted:
        own = profile.labels
        labels = own if labels is None else {k: v for k, v in labels.items() if own.get(k) == v}
        numbers = list(map(builder.number, profile.functions))
        for function, count in zip(numbers, profile.samples, strict=False):
            builder.samples[function] += _scaled(count, weight)
        for caller, callee, count in profile.calls:
            builder.calls[numbers[caller], numbers[callee]] += _scaled(count, weight)
        runs.add(profile.runs, numbers, weight)
        windows.add(profile.windows, numbers, weight)
    merged = builder.build()
    merged.runs, merged.windows = runs.kept(), windows.kept()
    merged.labels = labels or {}  # Those that all the inputs agree on.
    return merged


def _scaled(count: int, weight: float) -> int:
    """The weighted count. It is never rounded down to 0, which would say that nothing ran."""
    return count if weight == 1 or not count else max(round(count * weight), 1)


class _PrioritySample(Generic[Item]):
    """Keeps the items of the highest priorities whose sizes add up to at most `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._heap: list[tuple[float, int, int, float, Item]] = []
        self._offered = 0
        self.threshold = 0.0

    def offer(self, item: Item, content: "array[int]", weight: float, size: int) -> None:
        self._offered += 1
        # Without the content in the seed, the n-th item would have the same luck in every merge.
        seed = repr((self._offered, len(content), sum(content), weight)).encode()
        draw = int.from_bytes(hashlib.blake2b(seed, digest_size=6).digest(), "little")
        priority = weight * 2**48 / (draw + 1)
        if priority <= self.threshold:
            return
        heapq.heappush(self._heap, (priority, self._offered, size, weight, item))
        self._room -= size
        while self._room < 0 and len(self._heap) > 1:
            self.threshold, _, freed, _, _ = heapq.heappop(self._heap)
            self._room += freed

    def kept(self) -> list[tuple[int, float, Item]]:
        """The serial number, weight and item of each survivor, in the order offered."""
        return sorted((serial, weight, item) for _, serial, _, weight, item in self._heap)


class _Runs:
    def __init__(self) -> None:
        self._sample: _PrioritySample[array[int]] = _PrioritySample(MAX_RUNS - 1)
        self._ran: dict[int, None] = {}

    def add(self, runs: list[list[int]], numbers: list[int], weight: float) -> None:
        for run in filter(None, runs):
            functions = dict.fromkeys(map(numbers.__getitem__, run))
            self._ran |= functions
            members = array("I", functions)
            self._sample.offer(members, members, weight, 1)

    def kept(self) -> list[list[int]]:
        """The heaviest run first. A last run holds the functions that only dropped runs had."""
        kept = sorted((-weight, serial, run) for serial, weight, run in self._sample.kept())
        runs = [run.tolist() for _, _, run in kept]
        covered = {function for run in runs for function in run}
        rest = [function for function in self._ran if function not in covered]
        return [*runs, rest] if rest else runs


class _Burst(NamedTuple):
    members: "array[int]"
    ends: list[int]
    weights: list[float]
    continues: bool


class _Bursts:
    def __init__(self) -> None:
        self._sample: _PrioritySample[_Burst] = _PrioritySample(MAX_WINDOW_MEMBERS)
        self._sites: dict[tuple[int, int], int] = {}

    def add(self, windows: Windows, numbers: list[int], weight: float) -> None:
        sites = [
            self._sites.setdefault((numbers[function], offset), len(self._sites))
            for function, offset in zip(windows.site_functions, windows.site_offsets, strict=True)
        ]
        for first, last in _bursts(windows):
            start, *ends = windows.starts[first : last + 1]
            members = array("I", map(sites.__getitem__, windows.members[start : ends[-1]]))
            weights = [weight * own for own in windows.weights[first:last]]
            continues = bool(first and windows.continues[first])
            burst = _Burst(members, [end - start for end in ends], weights, continues)
            self._sample.offer(burst, members, sum(weights) / len(ends), len(members) + len(ends))

    def kept(self) -> Windows:
        windows = Windows()
        windows.site_functions.extend(function for function, _ in self._sites)
        windows.site_offsets.extend(offset for _, offset in self._sites)
        previous = 0
        for serial, weight, burst in self._sample.kept():
            scale = max(self._sample.threshold / weight, 1)
            windows.starts.extend(len(windows.members) + end for end in burst.ends)
            windows.members += burst.members
            windows.weights.extend(min(own * scale, _MAX_FLOAT32) for own in burst.weights)
            windows.continues.append(burst.continues and serial == previous + 1)
            windows.continues.extend([1] * (len(burst.ends) - 1))
            previous = serial
        return windows


def _bursts(windows: Windows) -> Iterator[tuple[int, int]]:
    """The index of each burst's first window, and the index after its last one."""
    first = 0
    for last in range(1, len(windows) + 1):
        if last == len(windows) or not windows.continues[last] or last - first == MAX_BURST_WINDOWS:
            yield first, last
            first = last
