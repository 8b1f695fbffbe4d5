"""Reads a binary's machine code, as it will lie in memory."""

from typing import NamedTuple

from elftools.elf.constants import P_FLAGS
from elftools.elf.enums import ENUM_P_TYPE_BASE

from linkorder.elf.file import PT_LOAD, SHF_ALLOC, SHF_EXECINSTR, ElfFile

PT_GNU_EH_FRAME = ENUM_P_TYPE_BASE["PT_GNU_EH_FRAME"]

MAX_CODE_SPAN = 1 << 30
"""A jump from anywhere in the code has to reach the memory that the runtime finds beside it."""
MAX_CODE_RANGES = 64


class CodeRange(NamedTuple):
    """One executable segment's code, without the headers and tables that may share the segment."""

    address: int
    content: memoryview

    @property
    def end(self) -> int:
        return self.address + len(self.content)


def read_code(elf: ElfFile, unstripped: ElfFile) -> list[CodeRange]:
    """The code of `elf`, by address. Stripping may have removed its own section headers."""
    sections = [
        (section.address, section.address + section.size)
        for section in unstripped.sections
        if section.flags & SHF_EXECINSTR and section.flags & SHF_ALLOC and section.size
    ]
    ranges = []
    for segment in elf.segments:
        base, limit = segment.address, segment.address + segment.file_size
        inside = [(start, end) for start, end in sections if base <= start and end <= limit]
        if inside and segment.type == PT_LOAD and segment.flags & P_FLAGS.PF_X:
            (start, _), (_, end) = min(inside), max(inside)
            ranges.append(CodeRange(start, elf.view(segment.offset + start - base, end - start)))
    return sorted(ranges, key=lambda part: part.address)
