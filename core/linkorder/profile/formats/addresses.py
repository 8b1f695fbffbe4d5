"""Names the addresses in a profile, from the binary that ran."""

from pathlib import Path

from linkorder.elf.file import PT_LOAD, ElfFile
from linkorder.elf.functions import Function
from linkorder.profile.match import identify
from linkorder.profile.model import FunctionId
from linkorder.program.model import program_of_binary


class AddressBook:
    def __init__(self, binary: Path) -> None:
        self.elf = ElfFile.open(binary)
        self.program = program_of_binary(binary)
        self._at_unit: dict[int, tuple[FunctionId, Function]] = {}

    def find(self, address: int) -> tuple[FunctionId, int] | None:
        """The function, and the offset into it."""
        unit = self.program.section_at(address)
        if unit is None:
            return None
        if unit.address not in self._at_unit:
            function = self.program.functions_in(unit)[0]
            self._at_unit[unit.address] = identify(function, self.program), function
        name, function = self._at_unit[unit.address]
        return name, address - function.address

    def address_of(self, file_offset: int) -> int:
        """-1 if that byte isn't loaded."""
        for segment in self.elf.segments:
            if segment.type == PT_LOAD and 0 <= file_offset - segment.offset < segment.file_size:
                return segment.address + file_offset - segment.offset
        return -1

    def bytes_before(self, address: int, size: int) -> bytes:
        for segment in self.elf.segments:
            if segment.type == PT_LOAD and size <= address - segment.address <= segment.file_size:
                return self.elf.read(segment.offset + address - segment.address - size, size)
        return b""
