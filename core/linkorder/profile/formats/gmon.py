"""`gmon.out`, from a program built with `-pg`: call counts and clock ticks, by address."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from linkorder.elf.file import EM_AARCH64, EM_X86_64, string_at
from linkorder.profile.formats.addresses import AddressBook
from linkorder.profile.formats.source import Source
from linkorder.profile.formats.tally import Tally
from linkorder.profile.model import Profile
from linkorder.support.files import map_file

_HEADER_SIZE = 20
_HISTOGRAM, _ARC = 0, 1
_ROUNDING = 16
# An arc's callee is the place that `mcount` returns to, so these are the six bytes before it.
_CALL = {
    EM_X86_64: re.compile(rb"(?:\xff\x15|.\xe8|\xe8.|....\x41\xff|....\xff).*", re.DOTALL),
    EM_AARCH64: re.compile(rb".{5}[\x94-\x97\xd6]", re.DOTALL),
}


def read_gmon(source: Source) -> Profile:
    """A function's samples are its calls plus its ticks, which alone would be too sparse."""
    binary = source.profiled_binary()
    book, tally = AddressBook(binary), Tally()
    call = _CALL.get(book.elf.machine)
    foreign = source.error(f"its addresses don't fit {binary}; give the very binary that wrote it")
    for tag, fields in _records(source, book):
        if tag == _HISTOGRAM:
            low, high, ticks = fields
            if not 0 <= high - _end_of_text(book, high) < _ROUNDING:
                raise foreign
            for index, count in enumerate(ticks):
                if count and (place := book.find(low + index * (high - low) // len(ticks))):
                    tally.samples[tally.number(place[0])] += count
            continue
        caller, callee, count = book.find(fields[0]), book.find(fields[1]), fields[2]
        if not callee or (call and not call.fullmatch(book.bytes_before(fields[1], 6))):
            raise foreign
        if caller:
            tally.calls[tally.number(caller[0]), tally.number(callee[0])] += count
        tally.samples[tally.number(callee[0])] += count
    tally.count_all_as_run()
    return tally.profile()


def _records(source: Source, book: AddressBook) -> Iterator[tuple[int, tuple[Any, ...]]]:
    data = map_file(source.path)
    histogram, arc = book.elf.layout("WWI20x"), book.elf.layout("WWI")
    position = _HEADER_SIZE
    try:
        while position != len(data):
            tag = data[position]
            if tag == _HISTOGRAM:
                low, high, size = histogram.unpack_from(data, position + 1)
                bins = book.elf.layout(f"{size}H")
                yield tag, (low, high, bins.unpack_from(data, position + 1 + histogram.size))
                position += 1 + histogram.size + bins.size
            elif tag == _ARC:
                yield tag, arc.unpack_from(data, position + 1)
                position += 1 + arc.size
            else:
                raise source.error(f"the record at byte {position} is of no known kind")
    except (struct.error, IndexError):
        raise source.error(f"the file is cut off in the record at byte {position}") from None


def _end_of_text(book: AddressBook, default: int) -> int:
    names = book.elf.symbol_names
    ends = (symbol[4] for symbol in book.elf.symbols if string_at(names, symbol[0]) == "etext")
    return next(ends, default)
