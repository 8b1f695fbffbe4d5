"""Reads a linked binary to see where the ordered functions really are."""

from bisect import bisect_left
from collections.abc import Iterable

from linkorder.elf.functions import Function

PAGE_SIZE = 4096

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
        twins = addresses.get(marker)
        if twins:
            previous = min(twins, key=lambda at: (at <= previous, abs(at - previous)))
        found.append(previous if twins else None)
    return found


def count_in_order(addresses: list[int | None]) -> int:
    """The length of the longest rising subsequence."""
    tails: list[int] = []
    for address in addresses:
        if address is not None:
            at = bisect_left(tails, address)
            tails[at : at + 1] = [address]
    return len(tails)


def count_pages(functions: Iterable[tuple[int, int]]) -> int:
    """The pages that code at these addresses and of these sizes lies on."""
    pages: set[int] = set()
    for address, size in functions:
        pages.update(range(address // PAGE_SIZE, (address + max(size, 1) - 1) // PAGE_SIZE + 1))
    return len(pages)
