"""Looks up the addresses in a profile, in the binary that ran."""

from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import PT_LOAD, ElfFile
from linkorder.elf.functions import Function
from linkorder.profile.identify import identify
from linkorder.profile.model import FunctionId
from linkorder.program.model import program_of_binary


class Location(NamedTuple):
    function: FunctionId
    offset: int


class Symbolizer:
    def __init__(self, binary: Path) -> None:
        self.elf = ElfFile.open(binary)
        self.program = program_of_binary(binary)
        self._ids: dict[Function, FunctionId] = {}

    def locate(self, address: int) -> Location | None:
        section = self.program.section_at(address)
        if section is None:
            return None
        function = self.program.functions_in(section)[0]
        return Location(self.identify(function), address - function.address)

    def identify(self, function: Function) -> FunctionId:
        if function not in self._ids:
            same_name = self.program.by_name[function.name]
            self._ids.update(zip(same_name, identify(same_name, same_name), strict=True))
        return self._ids[function]

    def address_of(self, file_offset: int) -> int:
        """The address that a byte of the file is loaded at, or -1 if it isn't loaded."""
        for segment in self.elf.segments:
            if segment.type == PT_LOAD and 0 <= file_offset - segment.offset < segment.file_size:
                return segment.address + file_offset - segment.offset
        return -1

    def bytes_before(self, address: int, size: int) -> bytes:
        for segment in self.elf.segments:
            if segment.type == PT_LOAD and size <= address - segment.address <= segment.file_size:
                return self.elf.read(segment.offset + address - segment.address - size, size)
        return b""
