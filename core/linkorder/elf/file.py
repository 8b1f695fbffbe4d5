"""The header, sections and symbols of an ELF file of any class and byte order.

These tables can have a million rows, so they are unpacked with `struct`, which is many times
quicker than pyelftools. The tests check the two against each other. `runtime_tables.py` reads
everything else with pyelftools.
"""

import io
import struct
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from linkorder.errors import InputError
from linkorder.support.files import Bytes, decode, map_file

# Importing these from pyelftools would take longer than a small link does.
MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_386, EM_MIPS, EM_ARM, EM_X86_64, EM_AARCH64 = 3, 8, 40, 62, 183
PT_LOAD, PT_INTERP = 1, 3
PF_X, PF_W = 1, 2
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 2, 4, 8, 9, 11, 18
SHF_ALLOC, SHF_EXECINSTR = 2, 4
SHN_UNDEF, SHN_LORESERVE, SHN_XINDEX = 0, 0xFF00, 0xFFFF
STT_NOTYPE, STT_FUNC, STT_SECTION, STT_FILE, STT_GNU_IFUNC = 0, 2, 3, 4, 10
STB_GLOBAL, STB_WEAK = 1, 2

# A symbol's `info` holds its binding and its type, and its `other` holds its visibility.
TYPE_MASK, BINDING_SHIFT, VISIBILITY_MASK = 0xF, 4, 0x3

# Layouts for `ElfFile.layout`.
IDENTITY_SIZE = 16
FILE_HEADER = "HHIWWWIHHHHHH"
SECTION_HEADER = "IIWWWWIIWW"


class Header(NamedTuple):
    """The fields that follow the file's first 16 bytes."""

    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    header_size: int
    segment_header_size: int
    segment_count: int
    section_header_size: int
    section_count: int
    section_names_index: int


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


class CodeSection(NamedTuple):
    number: int
    name: str
    offset: int
    size: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


class Symbol(NamedTuple):
    name_offset: int
    info: int
    other: int
    section: int
    """In `ElfFile.symbols`, this is 0 for a symbol that lies in no section."""
    value: int
    size: int

    @property
    def type(self) -> int:
        return self.info & TYPE_MASK

    @property
    def binding(self) -> int:
        return self.info >> BINDING_SHIFT


class ElfFile:
    """`data[start:end]`, read as an ELF file. `label` names it in errors."""

    def __init__(self, data: Bytes, label: str, start: int = 0, end: int | None = None) -> None:
        self.label = label
        self._data, self._start = data, start
        self.size = (len(data) if end is None else end) - start
        if data[start : start + len(MAGIC)] != MAGIC:
            raise InputError(label, "not an ELF file")
        elf_class, encoding = self.read(len(MAGIC), 2)
        self.is_64_bit = elf_class == 2
        self.byte_order = ">" if encoding == 2 else "<"
        header = self.layout(FILE_HEADER)
        self.header = Header._make(header.unpack(self.read(IDENTITY_SIZE, header.size)))
        self.type, self.machine = self.header.type, self.header.machine
        self.entry, self.sections_at = self.header.entry, self.header.sections_at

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

    def as_stream(self) -> BinaryIO:
        """The file, for libraries that read streams. A mapped file is one already."""
        if isinstance(self._data, bytes) or self.size != len(self._data):
            return io.BytesIO(self.view(0, self.size))
        return cast(BinaryIO, self._data)

    def section(self, index: int) -> Section:
        row = self.layout(SECTION_HEADER)
        if index * row.size >= len(self._section_headers):
            raise InputError(self.label, f"section {index} doesn't exist")
        return Section._make(row.unpack_from(self._section_headers, index * row.size))

    def contents(self, section: Section) -> bytes:
        return self.read(section.offset, section.size)

    def table(self, section: Section, fields: str) -> list[tuple[int, ...]]:
        """The rows of a section whose entries have this layout."""
        row = self.layout(fields)
        if section.size % row.size:
            raise InputError(self.label, f"{self.section_name(section)} ends inside an entry")
        return list(row.iter_unpack(self.contents(section)))

    @cached_property
    def sections(self) -> list[Section]:
        rows = self.layout(SECTION_HEADER).iter_unpack(self._section_headers)
        return list(map(partial(tuple.__new__, Section), rows))

    @cached_property
    def code_sections(self) -> dict[int, CodeSection]:
        """The executable sections, by index."""
        return {
            index: CodeSection(index, self.section_name(section), section.offset, section.size)
            for index, section in enumerate(self.sections)
            if section.flags & SHF_EXECINSTR
        }

    @cached_property
    def segments(self) -> list[Segment]:
        from linkorder.elf.runtime_tables import read_segments

        return read_segments(self)

    @cached_property
    def section_names_index(self) -> int:
        index = self.header.section_names_index
        return self.section(0).link if index == SHN_XINDEX else index

    @cached_property
    def section_names(self) -> bytes:
        return self.contents(self.section(self.section_names_index))

    def section_name(self, section: Section) -> str:
        return string_at(self.section_names, section.name_offset)

    @cached_property
    def symbol_table(self) -> Section | None:
        """The full table, which a stripped file lacks."""
        return next((section for section in self.sections if section.type == SHT_SYMTAB), None)

    @cached_property
    def symbol_names(self) -> bytes:
        return self.contents(self.section(self.symbol_table.link)) if self.symbol_table else b""

    def symbol_name(self, symbol: Symbol) -> str:
        return string_at(self.symbol_names, symbol.name_offset)

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The rows of the full symbol table."""
        symbols = self.symbols_in(self.symbol_table) if self.symbol_table else []
        reserved = [row for row, symbol in enumerate(symbols) if symbol.section >= SHN_LORESERVE]
        for row in reserved:
            is_extended = symbols[row].section == SHN_XINDEX
            index = self._extended_indices.get(row, 0) if is_extended else 0
            symbols[row] = symbols[row]._replace(section=index)
        return symbols

    def symbols_in(self, table: Section) -> list[Symbol]:
        """The rows of any symbol table, with their section numbers as they are stored."""
        make = partial(tuple.__new__, Symbol)  # Twice as quick as `Symbol._make`.
        if self.is_64_bit:
            return list(map(make, self.table(table, "IBBHQQ")))
        in_64_bit_order = itemgetter(0, 3, 4, 5, 1, 2)
        return list(map(make, map(in_64_bit_order, self.table(table, "IIIBBH"))))

    @cached_property
    def _extended_indices(self) -> dict[int, int]:
        """The section numbers that are too large for the symbol table, by the symbol's row."""
        table = next((s for s in self.sections if s.type == SHT_SYMTAB_SHNDX), None)
        rows = self.table(table, "I") if table else []
        return {row: index for row, (index,) in enumerate(rows)}

    @cached_property
    def _section_headers(self) -> bytes:
        if not self.sections_at:
            return b""
        row = self.layout(SECTION_HEADER)
        count = self.header.section_count
        if count == 0:  # A count that is too large for the header is the size of section 0.
            count = Section._make(row.unpack(self.read(self.sections_at, row.size))).size
        return self.read(self.sections_at, count * row.size)


def is_elf(path: Path) -> bool:
    return path.is_file() and map_file(path)[: len(MAGIC)] == MAGIC


def is_linked_elf(path: Path) -> bool:
    """Whether this is a program or a shared library, and not an object or another kind of file."""
    return is_elf(path) and ElfFile.open(path).type != ET_REL


def string_at(strings: bytes, offset: int) -> str:
    return decode(strings[offset : strings.find(0, offset)])
