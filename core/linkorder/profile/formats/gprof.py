"""`gmon.out`, from a program built with `-pg`: call counts and clock ticks, by address."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from linkorder.elf.file import EM_AARCH64, EM_X86_64
from linkorder.profile.addresses import Symbolizer
from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.support.files import map_file

_HEADER_SIZE = 20
_HISTOGRAM, _ARC = 0, 1
_ROUNDING = 16
# An arc's callee is the address after its call to `mcount`. In the right binary, the six bytes
# before that address therefore end with a call instruction.
_CALL = {
    EM_X86_64: re.compile(rb"(?:\xff\x15|.\xe8|\xe8.|....\x41\xff|....\xff).*", re.DOTALL),
    EM_AARCH64: re.compile(rb".{5}[\x94-\x97\xd6]", re.DOTALL),
}


def read_gmon(file: ProfileFile) -> Profile:
    """A function's samples are its calls plus its clock ticks. Ticks alone are too sparse."""
    binary = file.profiled_binary()
    symbolizer, builder = Symbolizer(binary), ProfileBuilder()
    call = _CALL.get(symbolizer.elf.machine)
    foreign = file.error(f"its addresses don't fit {binary}; give the very binary that wrote it")
    for tag, fields in _records(file, symbolizer):
        if tag == _HISTOGRAM:
            low, high, ticks = fields
            if not 0 <= high - _end_of_text(symbolizer, high) < _ROUNDING:
                raise foreign
            for index, count in enumerate(ticks):
                if count and (place := symbolizer.locate(low + index * (high - low) // len(ticks))):
                    builder.samples[builder.number(place.function)] += count
            continue
        from_address, to_address, count = fields
        caller, callee = symbolizer.locate(from_address), symbolizer.locate(to_address)
        if not callee or (call and not call.fullmatch(symbolizer.bytes_before(to_address, 6))):
            raise foreign
        if caller:
            builder.calls[builder.number(caller.function), builder.number(callee.function)] += count
        builder.samples[builder.number(callee.function)] += count
    builder.count_all_as_run()
    return builder.build()


def _records(file: ProfileFile, symbolizer: Symbolizer) -> Iterator[tuple[int, tuple[Any, ...]]]:
    data = map_file(file.path)
    histogram, arc = symbolizer.elf.layout("WWI20x"), symbolizer.elf.layout("WWI")
    position = _HEADER_SIZE
    try:
        while position != len(data):
            tag = data[position]
            if tag == _HISTOGRAM:
                low, high, size = histogram.unpack_from(data, position + 1)
                bins = symbolizer.elf.layout(f"{size}H")
                yield tag, (low, high, bins.unpack_from(data, position + 1 + histogram.size))
                position += 1 + histogram.size + bins.size
            elif tag == _ARC:
                yield tag, arc.unpack_from(data, position + 1)
                position += 1 + arc.size
            else:
                raise file.error(f"the record at byte {position} is of no known kind")
    except (struct.error, IndexError):
        raise file.error(f"the file is cut off in the record at byte {position}") from None


def _end_of_text(symbolizer: Symbolizer, default: int) -> int:
    """The address of `etext`, which is where the histogram ends, give or take its rounding."""
    elf = symbolizer.elf
    return next((s.value for s in elf.symbols if elf.symbol_name(s) == "etext"), default)
