"""Finds the functions of the plain link in another link of the same objects."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from linkorder.elf.functions import Function
from linkorder.program.model import InputSection, Program
from linkorder.support.sizes import PAGE_SIZE

Addresses = dict[Function, int]
"""Where each function of the plain link lies in another link. One that is gone has no entry."""

_Identity = tuple[str, str, int]


def locate_functions(
    program: Program, linked: Iterable[Function], order: Sequence[InputSection] = ()
) -> Addresses:
    """Looks up the plain link's functions among `linked`, by name, source file and size.

    Duplicate local symbols may agree in all three. They are paired off by address, on the
    assumption that the sections of `order` come first and the others keep their sequence.
    """
    found: dict[_Identity, list[int]] = defaultdict(list)
    for function in linked:
        found[function.name, function.file, function.size].append(function.address)
    addresses = {}
    duplicates: dict[_Identity, list[Function]] = defaultdict(list)
    for function in program.functions:
        identity = function.name, function.file, function.size
        if len(candidates := found.get(identity, [])) == 1:
            addresses[function] = candidates[0]
        elif candidates:
            duplicates[identity].append(function)

    ranks = {section: rank for rank, section in enumerate(order)} if duplicates else {}
    first_movable = next((s.address for s in program.sections if s.movable), 0)

    def expected_position(function: Function) -> tuple[int, int]:
        section = program.section_at(function.address)
        if section in ranks:
            return ranks[section], function.address
        return -1 if function.address < first_movable else len(ranks), function.address

    for identity, functions in duplicates.items():
        functions.sort(key=expected_position)
        addresses.update(zip(functions, sorted(found[identity]), strict=False))
    return addresses


def start_of(
    section: InputSection, program: Program, addresses: Mapping[Function, int]
) -> int | None:
    """Where an input section starts, judging by the first of its functions that was found."""
    for function in program.functions_in(section):
        if function in addresses:
            return addresses[function] - (function.address - section.address)
    return None


def in_place(starts: Sequence[int | None], sizes: list[int], unordered: list[int]) -> list[int]:
    """The indices of the sections that lie in sequence, with no other function just before them.

    `starts` and `sizes` describe the sections in the wanted order. `unordered` has the sorted
    addresses of the functions that don't belong among them.
    """
    rising = _longest_rising([(at, index) for index, at in enumerate(starts) if at is not None])
    indices = [index for _, index in rising[:1]]
    for (previous_start, previous), (start, index) in pairwise(rising):
        previous_end = previous_start + sizes[previous]
        if bisect_left(unordered, previous_end) >= bisect_left(unordered, start):
            indices.append(index)
    return indices


def _longest_rising(items: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence of (address, index) pairs whose addresses rise."""
    lowest_ends: list[int] = []  # For each length, the lowest address that such a sequence ends on.
    lengths = []
    for address, _ in items:
        at = bisect_left(lowest_ends, address)
        lowest_ends[at : at + 1] = [address]
        lengths.append(at + 1)
    chosen: list[tuple[int, int]] = []
    for item, length in zip(reversed(items), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(chosen):
            chosen.append(item)
    return chosen[::-1]


def count_hot_pages(hot: Iterable[Function], addresses: Mapping[Function, int]) -> int:
    """The number of pages that these functions lie on."""
    return count_pages((addresses[f], f.size) for f in hot if f in addresses)


def count_pages(extents: Iterable[tuple[int, int]]) -> int:
    """The number of pages that code at these addresses and of these sizes lies on."""
    return len({page for address, size in extents for page in pages_of(address, size)})


def pages_of(address: int, size: int) -> range:
    return range(address // PAGE_SIZE, (address + max(size, 1) - 1) // PAGE_SIZE + 1)
