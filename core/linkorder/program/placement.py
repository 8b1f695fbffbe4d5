"""Reads a linked binary to see where the ordered functions really are."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

from linkorder.elf.functions import Function
from linkorder.support.sizes import PAGE_SIZE

Marker = tuple[str, str, int]
"""The name, file and size of a function, which find it again in another link."""


def marker_of(function: Function) -> Marker:
    return function.name, function.file, function.size


def locate(markers: Iterable[Marker], functions: list[Function]) -> list[int | None]:
    """Each marker's address. Of equal twins, the one that comes next is taken."""
    addresses: dict[Marker, list[int]] = {}
    for function in functions:
        addresses.setdefault(marker_of(function), []).append(function.address)
    found: list[int | None] = []
    previous = -1
    for marker in markers:
        twins = addresses.get(marker, [])
        if len(twins) > 1:
            twins = [min(twins, key=lambda at: (at <= previous, abs(at - previous)))]
        previous = twins[0] if twins else previous
        found.append(previous if twins else None)
    return found


def in_place(starts: Sequence[int | None], sizes: list[int], strangers: list[int]) -> list[int]:
    """The indices of the units that lie in order, with no stranger just before them.

    `strangers` are the sorted addresses of the functions that don't belong among them.
    """
    rising = _longest_rising([(at, index) for index, at in enumerate(starts) if at is not None])
    return [index for _, index in rising[:1]] + [
        index
        for (before, previous), (start, index) in pairwise(rising)
        if bisect_left(strangers, before + sizes[previous]) >= bisect_left(strangers, start)
    ]


def _longest_rising(items: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence whose first fields rise."""
    tails: list[int] = []
    lengths = []
    for address, _ in items:
        at = bisect_left(tails, address)
        tails[at : at + 1] = [address]
        lengths.append(at + 1)
    chosen: list[tuple[int, int]] = []
    for item, length in zip(reversed(items), reversed(lengths), strict=True):
        if length == len(tails) - len(chosen):
            chosen.append(item)
    return chosen[::-1]


def count_pages(functions: Iterable[tuple[int, int]]) -> int:
    """The pages that code at these addresses and of these sizes lies on."""
    return len({page for function in functions for page in pages_of(*function)})


def pages_of(address: int, size: int) -> range:
    return range(address // PAGE_SIZE, (address + max(size, 1) - 1) // PAGE_SIZE + 1)
