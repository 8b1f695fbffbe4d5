"""Markers: labels and empty functions that a program uses as the borders of a range of code.

A program may remap such a range onto huge pages, or checksum it. So every function has to stay on
its side of every marker. Nothing in an object says that a symbol is a marker, and most empty
functions are only callbacks, so these are taken to be markers:

- a label in a section that holds no code;
- a label or an empty function that is named like a border, such as `text_start` or `hotEnd`;
- an empty function that has an object file to itself.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from linkorder.elf.file import STT_FILE, STT_FUNC, STT_NOTYPE, TYPE_MASK, ElfFile
from linkorder.elf.functions import Function, describe_symbols, is_assembler_label, read_functions
from linkorder.elf.instructions import MAX_EMPTY_FUNCTION_SIZE, does_nothing
from linkorder.errors import LinkOrderError
from linkorder.program.model import InputSection
from linkorder.program.objects import is_text, open_sources

_ENDS = {"start", "begin", "first", "end", "stop", "last"}
_BORDERS = {"mark", "marker", "fence", "sentinel", "boundary", "border"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FREE_CPP_FUNCTION = re.compile(r"_ZL?\d+(\w+)v")


class Marker(NamedTuple):
    symbol: Function
    section: InputSection


def find_markers(binary: ElfFile, sections: list[InputSection]) -> list[Marker]:
    """`sections` has all of the binary's input sections by address, the empty ones included.

    A label in an empty section has the same address as the next section. Only the objects can
    say which of the two it belongs to, so those near each possible marker are opened.
    """
    addresses = [section.address for section in sections]
    nearby: dict[str, list[tuple[Function, InputSection]]] = {}
    for symbol in possible_markers(binary):
        first = max(bisect_left(addresses, symbol.address) - 1, 0)
        for section in sections[first : bisect_right(addresses, symbol.address)]:
            if section.movable:
                nearby.setdefault(section.source, []).append((symbol, section))
    markers = []
    unopened = set(nearby)
    for source, elf in open_sources(nearby):
        unopened.discard(source)
        own = {(m.name, elf.code_sections[m.section].name, m.address) for m in markers_in(elf)}
        for symbol, section in nearby[source]:
            if (symbol.name, section.name, symbol.address - section.address) in own:
                markers.append(Marker(symbol, section))
    # Objects that the link itself compiled are gone, which leaves only the names to go by.
    for source in unopened:
        for symbol, section in nearby[source]:
            is_whole = (section.address, section.size) == (symbol.address, symbol.size)
            if is_whole and _is_named_like_border(symbol.name):
                markers.append(Marker(symbol, section))
    return sorted(markers, key=lambda marker: marker.section)


def possible_markers(elf: ElfFile) -> list[Function]:
    """The labels and empty functions of an object or a binary, other than C++ members."""
    code = elf.code_sections
    small = (
        symbol
        for symbol in elf.symbols
        if symbol.size <= MAX_EMPTY_FUNCTION_SIZE
        if symbol.info == STT_FILE
        or (symbol.section in code and symbol.info & TYPE_MASK in (STT_FUNC, STT_NOTYPE))
    )
    found = []
    for symbol in describe_symbols(elf, small):
        name = symbol.name
        if is_assembler_label(name) or (name[:2] in ("_Z", "_R") and not _is_free_function(name)):
            continue
        if not symbol.size or (not symbol.is_label and _is_empty(symbol, elf)):
            found.append(symbol)
    return found


def markers_in(elf: ElfFile) -> list[Function]:
    """The markers that an object defines."""
    candidates = [s for s in possible_markers(elf) if is_text(elf.code_sections[s.section].name)]
    if not candidates:
        return []
    is_member = elf.label.endswith(")")
    is_alone = not is_member and set(read_functions(elf)) <= set(candidates)
    named = [symbol for symbol in candidates if _is_named_like_border(symbol.name)]
    markers = []
    for symbol in candidates:
        section_size = elf.code_sections[symbol.section].size
        if not symbol.is_label:
            is_marker = symbol in named or (is_alone and len(candidates) <= 2 and symbol.size > 0)
        elif section_size == 0:
            is_marker = True
        else:  # Two labels in one section mark a range that moves as a whole anyway.
            in_section = [other for other in named if other.section == symbol.section]
            is_marker = in_section == [symbol] and symbol.address in (0, section_size)
        if is_marker:
            markers.append(symbol)
    return markers


def check_sides(
    markers: list[Marker], addresses: Mapping[Function, int], symbols: Iterable[Function]
) -> None:
    """Raises if a function has crossed a marker.

    `addresses` says where the functions are in the ordered binary, and `symbols` are its symbols.
    """
    if not markers:
        return
    by_address = sorted(symbols, key=attrgetter("address"))
    for marker, _ in markers:
        same = (s for s in by_address if (s.name, s.file) == (marker.name, marker.file))
        border = addresses.get(marker, next(same, marker).address)
        for function, address in addresses.items():
            if (function.address < marker.address) != (address < border):
                raise LinkOrderError(
                    f"the order would move {function.name} across {marker.name}, "
                    "which seems to mark a range of code"
                )


def _is_free_function(mangled_name: str) -> bool:
    return bool(_FREE_CPP_FUNCTION.fullmatch(mangled_name))


def _is_empty(function: Function, elf: ElfFile) -> bool:
    section = elf.sections[function.section]
    code = elf.read(section.offset + function.address - section.address, function.size)
    return does_nothing(code, elf.machine)


def _is_named_like_border(name: str) -> bool:
    if name == "_start":
        return False
    if mangled := _FREE_CPP_FUNCTION.fullmatch(name):
        name = mangled[1]
    words = [word.lower() for word in _WORD.findall(name.partition(".")[0])]
    return not (_ENDS.isdisjoint(words[:1] + words[-1:]) and _BORDERS.isdisjoint(words))
