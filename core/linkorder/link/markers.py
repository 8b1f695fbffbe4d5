"""Markers: labels and empty functions that a program uses as the borders of a range of code.

A program may remap such a range onto huge pages, or checksum it. So every function has to stay on
its side of every marker. Nothing in an object says that a symbol is a marker, and most empty
functions are only stubs or callbacks. These are taken to be markers:

- a label in a section that holds no code, or a lone one like `text_start` at a section's edge;
- an empty function that is named for a range of code, such as `hot_begin` or `code_marker`;
- a pair of empty functions such as `checked_begin` and `checked_end`;
- an empty `copy_me_end`, just after a function `copy_me`;
- two or more empty functions that each have an object file to themselves;
- a pair of small functions that are named for a range of code. They needn't be empty, because
  flags such as `-fstack-protector-all` add code to every function.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from linkorder.elf.file import STT_FILE, STT_FUNC, STT_NOTYPE, TYPE_MASK, ElfFile
from linkorder.elf.functions import Function, describe_symbols, is_assembler_label, read_functions
from linkorder.elf.instructions import does_nothing
from linkorder.errors import LinkOrderError
from linkorder.program.model import InputSection
from linkorder.program.objects import is_text, open_sources

_MAX_MARKER_SIZE = 128
_OPENING = {"start", "begin", "first"}
_CLOSING = {"end", "stop", "last"}
_MARKER = {"marker", "sentinel"}
_RANGE = {"text", "code", "hot", "range", "region", "section", "mark", "fips"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# C++ has countless empty members called `begin` or `endBlock`, so in a namespace or a class only
# names like `text_begin` count.
_CPP_NAME = re.compile(r"_ZL?\d+(\w+)v|_ZN\w*\d((?:[a-z]+_)*(?:text|code|hot)_[a-z]+)Ev")


class Marker(NamedTuple):
    symbol: Function
    section: InputSection


def find_markers(binary: ElfFile, sections: list[InputSection]) -> list[Marker]:
    """`sections` has all of the binary's input sections by address, the empty ones included."""
    suspects = _find_suspects(binary, sections)
    functions = [suspect for suspect in suspects if not suspect.symbol.is_label]
    markers = [suspect for suspect in suspects if suspect.symbol.is_label]
    alone = [one for one in functions if not _is_named_like_border(one.symbol.name)]
    if len(alone) > 1:
        markers += alone
    for suspect in functions:
        is_paired = any(_are_a_pair(suspect, other, sections) for other in functions)
        if suspect not in markers and (is_paired or _is_marker_by_itself(suspect, binary)):
            markers.append(suspect)
    return sorted(markers, key=attrgetter("section"))


def _is_marker_by_itself(suspect: Marker, binary: ElfFile) -> bool:
    name = suspect.symbol.name
    is_named_as_one = _is_named_for_range(name) or not _MARKER.isdisjoint(_words(name))
    return _is_empty(suspect.symbol, binary) and (
        is_named_as_one or _ends_function(suspect, binary)
    )


def _find_suspects(binary: ElfFile, sections: list[InputSection]) -> list[Marker]:
    """The symbols that may be markers, judging by their own objects.

    A label in an empty section has the same address as the next section. Only the objects can
    say which of the two it belongs to, so those near each label and empty function are opened.
    """
    addresses = [section.address for section in sections]
    nearby: dict[str, list[Marker]] = {}
    for symbol in _candidates_in(binary):
        first = max(bisect_left(addresses, symbol.address) - 1, 0)
        for section in sections[first : bisect_right(addresses, symbol.address)]:
            if section.movable:
                nearby.setdefault(section.source, []).append(Marker(symbol, section))
    suspects = []
    unopened = dict(nearby)
    for source, elf in open_sources(nearby):
        unopened.pop(source, None)
        own = {(s.name, elf.code_sections[s.section].name, s.address) for s in suspects_in(elf)}
        for symbol, section in nearby[source]:
            if (symbol.name, section.name, symbol.address - section.address) in own:
                suspects.append(Marker(symbol, section))
    # Objects that the link itself compiled are gone, which leaves only the names to go by.
    for symbol, section in chain.from_iterable(unopened.values()):
        is_inside = (
            section.address <= symbol.address <= section.address + section.size - symbol.size
        )
        if is_inside and (symbol.size or not section.size) and _is_named_like_border(symbol.name):
            suspects.append(Marker(symbol, section))
    return suspects


def _candidates_in(elf: ElfFile) -> list[Function]:
    """The symbols of an object or a binary that look like markers, other than most C++ members."""
    code = elf.code_sections
    small = (
        symbol
        for symbol in elf.symbols
        if symbol.size <= _MAX_MARKER_SIZE
        if symbol.info == STT_FILE
        or (symbol.section in code and symbol.info & TYPE_MASK in (STT_FUNC, STT_NOTYPE))
    )
    found = []
    for symbol in describe_symbols(elf, small):
        name = symbol.name
        if is_assembler_label(name) or (name[:2] in ("_Z", "_R") and not _CPP_NAME.fullmatch(name)):
            continue
        has_telling_name = _is_named_like_border(name) and _is_named_for_range(name)
        if not symbol.size or (
            not symbol.is_label and (has_telling_name or _is_empty(symbol, elf))
        ):
            found.append(symbol)
    return found


def suspects_in(elf: ElfFile) -> list[Function]:
    """The symbols of an object that are markers, or may be, depending on the other objects."""
    candidates = [s for s in _candidates_in(elf) if is_text(elf.code_sections[s.section].name)]
    if not candidates:
        return []
    is_member = elf.label.endswith(")")
    is_alone = not is_member and set(read_functions(elf)) <= set(candidates)
    named = [symbol for symbol in candidates if _is_named_like_border(symbol.name)]
    suspects = []
    for symbol in candidates:
        section_size = elf.code_sections[symbol.section].size
        if not symbol.is_label:
            is_suspect = symbol in named or (is_alone and len(candidates) <= 2 and symbol.size > 0)
        elif section_size == 0:
            is_suspect = True
        else:  # Two labels in one section mark a range that moves as a whole anyway.
            in_section = [other for other in named if other.section == symbol.section]
            is_suspect = in_section == [symbol] and symbol.address in (0, section_size)
        if is_suspect:
            suspects.append(symbol)
    return suspects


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


def _is_empty(function: Function, elf: ElfFile) -> bool:
    section = elf.sections[function.section]
    code = elf.read(section.offset + function.address - section.address, function.size)
    return does_nothing(code, elf.machine)


def _plain_name(symbol_name: str) -> str:
    mangled = _CPP_NAME.fullmatch(symbol_name)
    return (mangled[1] or mangled[2]) if mangled else symbol_name.partition(".")[0]


def _words(symbol_name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_plain_name(symbol_name))]


def _is_named_for_range(name: str) -> bool:
    """Whether it has a word like `text` next to one like `start`."""
    pairs = map(set, pairwise(_words(name)))
    return any(pair & _RANGE and pair & (_OPENING | _CLOSING) for pair in pairs)


def _is_named_like_border(name: str) -> bool:
    words = _words(name)
    outer_words = {*words[:1], *words[-1:]}
    return name != "_start" and bool(outer_words & (_OPENING | _CLOSING) or _MARKER & set(words))


def _are_a_pair(first: Marker, second: Marker, sections: list[InputSection]) -> bool:
    """Whether their names differ as `x_begin` and `x_end` do, and other code may lie between."""
    difference = set(_words(first.symbol.name)) ^ set(_words(second.symbol.name))
    if len(difference) != 2 or not (difference & _OPENING and difference & _CLOSING):
        return False
    distance = abs(sections.index(first.section) - sections.index(second.section))
    return distance != 1 or first.section.source != second.section.source


def _ends_function(suspect: Marker, binary: ElfFile) -> bool:
    """Whether it is `NAME_end`, and the function just before it is `NAME`."""
    ended = re.fullmatch(r"(.+?)_?(?i:end)", _plain_name(suspect.symbol.name))
    if not ended:
        return False
    earlier = (s for s in binary.symbols if s.type == STT_FUNC and s.value < suspect.symbol.address)
    previous = max(earlier, key=attrgetter("value"), default=None)
    name = re.escape(ended[1])
    return bool(
        previous
        and re.fullmatch(rf"{name}|_ZL?{len(ended[1])}{name}\w+", binary.symbol_name(previous))
    )
