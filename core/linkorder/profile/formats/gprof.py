"""`gmon.out`, from a program built with `-pg`: call counts and clock ticks, by address."""

import re
import struct

from linkorder.elf.file import EM_AARCH64, EM_X86_64
from linkorder.profile.addresses import Symbolizer
from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.support.files import Bytes, map_file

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
    reader, data, position = _Reader(file), map_file(file.path), _HEADER_SIZE
    try:
        while position != len(data):
            if data[position] not in (_HISTOGRAM, _ARC):
                raise file.error(f"the record at byte {position} is of no known kind")
            read = reader.read_arc if data[position] == _ARC else reader.read_histogram
            position = read(data, position + 1)
    except (struct.error, IndexError):
        raise file.error(f"the file is cut off in the record at byte {position}") from None
    reader.builder.count_all_as_run()
    return reader.builder.build()


class _Reader:
    """Each method reads the record at `start`, and returns where the next one begins."""

    def __init__(self, file: ProfileFile) -> None:
        binary = file.profiled_binary()
        self.builder, self._symbolizer = ProfileBuilder(), Symbolizer(binary)
        self._elf = self._symbolizer.elf
        self._foreign = file.error(f"its addresses don't fit {binary}; give the one that wrote it")

    def read_histogram(self, data: Bytes, start: int) -> int:
        header = self._elf.layout("WWI20x")
        low, high, size = header.unpack_from(data, start)
        bins = self._elf.layout(f"{size}H")
        # The histogram ends at the symbol `etext`, give or take its rounding.
        ends = (one.value for one in self._elf.symbols if self._elf.symbol_name(one) == "etext")
        if not 0 <= high - next(ends, high) < _ROUNDING:
            raise self._foreign
        for index, ticks in enumerate(bins.unpack_from(data, start + header.size)):
            if ticks and (place := self._symbolizer.locate(low + index * (high - low) // size)):
                self.builder.samples[self.builder.number(place.function)] += ticks
        return start + header.size + bins.size

    def read_arc(self, data: Bytes, start: int) -> int:
        arc, number = self._elf.layout("WWI"), self.builder.number
        from_address, to_address, count = arc.unpack_from(data, start)
        caller, callee = map(self._symbolizer.locate, (from_address, to_address))
        call = _CALL.get(self._elf.header.machine)
        if not callee or (
            call and not call.fullmatch(self._symbolizer.bytes_before(to_address, 6))
        ):
            raise self._foreign
        if caller:
            self.builder.calls[number(caller.function), number(callee.function)] += count
        self.builder.samples[number(callee.function)] += count
        return start + arc.size
