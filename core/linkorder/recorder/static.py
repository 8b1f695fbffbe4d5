"""Puts the runtime into a copy of an executable that has no loader to bring it in."""

import os
import shutil
import struct
from pathlib import Path

from linkorder.elf.file import PT_LOAD, ElfFile, string_at
from linkorder.recorder.binary import Binary, CannotRecord

_PT_NOTE = 4
_READ_WRITE_EXECUTE = 7
_ALIGNMENT = 1 << 16  # The largest page size.
_ENTRY_AT = 24  # In the ELF header, followed by the place of the program headers.
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


def write_copy(binary: Binary, runtime: Path, log: Path, copy: Path) -> None:
    """The copy starts in the runtime, whose segment takes the table entry of a note."""
    elf = binary.elf
    kinds = [segment.type for segment in elf.segments]
    if _PT_NOTE not in kinds:
        raise CannotRecord(binary.path, "it is static and has no note; link with -Wl,--build-id")
    offset = _aligned(elf.size)
    address = _aligned(max(row.address + row.memory_size for row in elf.segments))

    image, symbols = _load(ElfFile.open(runtime))
    embedded = symbols["embedded"]
    struct.pack_into("<QQ4095s", image, embedded, address + embedded, elf.entry, os.fsencode(log))

    (table_at,) = struct.unpack("<Q", elf.read(_ENTRY_AT + 8, 8))
    table = list(_PROGRAM_HEADER.iter_unpack(elf.read(table_at, len(kinds) * _PROGRAM_HEADER.size)))
    del table[kinds.index(_PT_NOTE)]
    after_loads = 1 + max(number for number, row in enumerate(table) if row[0] == PT_LOAD)
    place = (offset, address, address, len(image), len(image), _ALIGNMENT)
    table.insert(after_loads, (PT_LOAD, _READ_WRITE_EXECUTE, *place))

    shutil.copy(binary.path, copy)
    copy.chmod(0o700)
    with open(copy, "r+b") as file:
        for position, content in (
            (_ENTRY_AT, struct.pack("<Q", address + symbols["enter_copy"])),
            (table_at, b"".join(_PROGRAM_HEADER.pack(*row) for row in table)),
            (offset, image),
        ):
            file.seek(position)
            file.write(content)


def _load(runtime: ElfFile) -> tuple[bytearray, dict[str, int]]:
    """The runtime as it lies in memory, where it needs no relocation, and its symbols."""
    loads = [segment for segment in runtime.segments if segment.type == PT_LOAD]
    image = bytearray(max(row.address + row.memory_size for row in loads))
    for row in loads:
        image[row.address : row.address + row.file_size] = runtime.read(row.offset, row.file_size)
    return image, {string_at(runtime.symbol_names, row[0]): row[4] for row in runtime.symbols}


def _aligned(number: int) -> int:
    return -(-number // _ALIGNMENT) * _ALIGNMENT
