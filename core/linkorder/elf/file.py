"""Headers, sections and symbols of an ELF file of any class and byte order.

Tables are unpacked with `struct`: importing pyelftools or NumPy takes longer than a small link.
"""

import struct
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import InputError
from linkorder.support.files import Bytes, decode, map_file

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_ARM, EM_X86_64, EM_AARCH64 = 40, 62, 183
PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 2, 4, 8, 9, 11, 18
SHT_INIT_ARRAY = 14
SHF_ALLOC, SHF_EXECINSTR = 2, 4
SHN_LORESERVE, SHN_XINDEX = 0xFF00, 0xFFFF
STT_FUNC, STT_SECTION, STT_FILE, STT_GNU_IFUNC = 2, 3, 4, 10
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
SECTION_HEADER = "IIWWWWIIWW"


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


Symbol = tuple[int, int, int, int, int, int]
"""Name offset, info, other, section index, value and size. The index is 0 outside any section."""


class ElfFile:
    """`data[start:end]` read as ELF. `label` names it in errors."""

    def __init__(self, data: Bytes, label: str, start: int = 0, end: int | None = None) -> None:
        self.label = label
        self._data, self._start = data, start
        self.size = (len(data) if end is None else end) - start
        if data[start : start + 4] != MAGIC:
            raise InputError(label, "not an ELF file")
        identity = self.read(0, 16)
        self.is_64_bit = identity[4] == 2
        self.byte_order = ">" if identity[5] == 2 else "<"
        header = self.layout("HHIWWWIHHHHHH")
        fields = header.unpack(self.read(16, header.size))
        self.type: int = fields[0]
        self.machine: int = fields[1]
        self.entry: int = fields[3]
        self._segments_at, self.sections_at = fields[4:6]
        self._segment_count, _, self._section_count, self._names_index = fields[9:]

    @classmethod
    def open(cls, path: Path) -> "ElfFile":
        return cls(map_file(path), str(path))

    def layout(self, fields: str) -> struct.Struct:
        """A `struct` format in this file's byte order, where W is an address-sized word."""
        return struct.Struct(self.byte_order + fields.replace("W", "Q" if self.is_64_bit else "I"))

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.view(offset, size))

    def view(self, offset: int, size: int) -> memoryview:
        if offset + size > self.size:
            raise InputError(self.label, "the ELF file is cut off")
        return memoryview(self._data)[self._start + offset : self._start + offset + size]

    def section(self, index: int) -> Section:
        row = self.layout(SECTION_HEADER)
        if index * row.size >= len(self._section_headers):
            raise InputError(self.label, f"section {index} doesn't exist")
        return Section._make(row.unpack_from(self._section_headers, index * row.size))

    def contents(self, section: Section) -> bytes:
        return self.read(section.offset, section.size)

    def table(self, section: Section, fields: str) -> list[tuple[int, ...]]:
        row = self.layout(fields)
        if section.size % row.size:
            raise InputError(self.label, f"{self.section_name(section)} ends inside an entry")
        return list(row.iter_unpack(self.contents(section)))

    @cached_property
    def sections(self) -> list[Section]:
        rows = self.layout(SECTION_HEADER).iter_unpack(self._section_headers)
        return list(map(Section._make, rows))

    def code_sections(self) -> list[tuple[int, str, int]]:
        """The index, name and size of each that isn't empty. Much quicker than `sections`."""
        head = self.layout("I4xQ16xQ24x" if self.is_64_bit else "I4xI8xI16x")
        return [
            (index, string_at(self._section_names, name), size)
            for index, (name, flags, size) in enumerate(head.iter_unpack(self._section_headers))
            if flags & SHF_EXECINSTR and size
        ]

    @cached_property
    def segments(self) -> list[Segment]:
        row = self.layout("IIQQQQQQ" if self.is_64_bit else "IIIIIIII")
        rows = row.iter_unpack(self.read(self._segments_at, self._segment_count * row.size))
        columns = (0, 1, 2, 3, 5, 6) if self.is_64_bit else (0, 6, 1, 2, 4, 5)
        return [Segment(*(fields[column] for column in columns)) for fields in rows]

    @cached_property
    def section_names_index(self) -> int:
        return self.section(0).link if self._names_index == SHN_XINDEX else int(self._names_index)

    def section_name(self, section: Section) -> str:
        return string_at(self._section_names, section.name_offset)

    @cached_property
    def symbol_table(self) -> Section | None:
        """The full table, which a stripped file lacks."""
        return next((section for section in self.sections if section.type == SHT_SYMTAB), None)

    @cached_property
    def symbol_names(self) -> bytes:
        return self.contents(self.section(self.symbol_table.link)) if self.symbol_table else b""

    @cached_property
    def symbol_rows(self) -> bytes:
        return self.contents(self.symbol_table) if self.symbol_table else b""

    @cached_property
    def symbols(self) -> list[Symbol]:
        if self.symbol_table is None:
            return []
        rows: list[Symbol]
        if self.is_64_bit:
            rows = self.table(self.symbol_table, "IBBHQQ")  # type: ignore[assignment]
        else:
            narrow = self.table(self.symbol_table, "IIIBBH")
            rows = [(name, i, o, index, value, size) for name, value, size, i, o, index in narrow]
        reserved = [number for number, row in enumerate(rows) if row[3] >= SHN_LORESERVE]
        for number in reserved:
            name, info, other, index, value, size = rows[number]
            index = self._extended_indices.get(number, 0) if index == SHN_XINDEX else 0
            rows[number] = (name, info, other, index, value, size)
        return rows

    @cached_property
    def _extended_indices(self) -> dict[int, int]:
        return {
            number: index
            for section in self.sections
            if section.type == SHT_SYMTAB_SHNDX
            for number, (index,) in enumerate(self.table(section, "I"))
        }

    @cached_property
    def _section_headers(self) -> bytes:
        if not self.sections_at:
            return b""
        row = self.layout(SECTION_HEADER)
        count = self._section_count or row.unpack(self.read(self.sections_at, row.size))[5]
        return self.read(self.sections_at, count * row.size)

    @cached_property
    def _section_names(self) -> bytes:
        return self.contents(self.section(self.section_names_index))


def string_at(strings: bytes, offset: int) -> str:
    return decode(strings[offset : strings.find(0, offset)])
