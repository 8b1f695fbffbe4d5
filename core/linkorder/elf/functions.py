"""The functions that an ELF file defines."""

from collections.abc import Container, Iterable
from operator import itemgetter
from typing import NamedTuple

from linkorder.elf.file import EM_ARM, STT_FILE, STT_FUNC, STT_SECTION, ElfFile, Symbol, string_at


class Function(NamedTuple):
    name: str
    file: str
    """A static function's source file, without folders; otherwise empty."""
    address: int
    """In an object file, the offset into the section."""
    size: int
    section: int
    binding: int


def read_functions(elf: ElfFile) -> list[Function]:
    """In the order of the symbol table. Aliases are separate entries with one address."""
    return _defined(elf, (s for s in elf.symbols if s[1] & 15 in (STT_FUNC, STT_FILE)))


def read_other_symbols(elf: ElfFile) -> list[Function]:
    """Data and labels, in the form of functions."""
    return _defined(elf, (s for s in elf.symbols if s[1] & 15 not in (STT_FUNC, STT_SECTION)))


def without_stubs(functions: Iterable[Function]) -> list[Function]:
    """mold names its own stubs `f$thunk` and `f$plt`, and their number varies with the layout."""
    return [function for function in functions if "$" not in function.name]


def find_namesakes(elf: ElfFile, stems: Container[bytes]) -> list[int]:
    """The rows of a linked file's symbols whose name, up to its first dot, is among `stems`."""
    names = elf.symbol_names.replace(b".", b"\0")
    head = elf.layout("IB19x" if elf.is_64_bit else "I8xB3x")
    find = names.find
    return [
        row
        for row, (name, info) in enumerate(head.iter_unpack(elf.symbol_rows))
        if (name and names[name : find(0, name)] in stems) or info == STT_FILE
    ]


def naming_of(elf: ElfFile) -> list[bytes]:
    """All that `find_namesakes` looks at."""
    size, info_at = (24, 4) if elf.is_64_bit else (16, 12)
    return [elf.symbol_names, *(elf.symbol_rows[at::size] for at in (0, 1, 2, 3, info_at))]


def read_rows(elf: ElfFile, rows: list[int]) -> list[Function]:
    """Some of a linked file's symbols, of any kind. Every relink waits for this."""
    layout, table = elf.layout("IBBHQQ" if elf.is_64_bit else "IIIBBH"), elf.symbol_rows
    fields = (layout.unpack_from(table, row * layout.size) for row in rows)
    return _defined(elf, fields if elf.is_64_bit else map(itemgetter(0, 3, 4, 5, 1, 2), fields))


def read_symbols(elf: ElfFile) -> list[Function]:
    return _defined(elf, elf.symbols)


def _defined(elf: ElfFile, symbols: Iterable[Symbol]) -> list[Function]:
    names = elf.symbol_names
    address_mask = ~1 if elf.machine == EM_ARM else ~0  # The low bit marks Thumb code.
    functions = []
    file = ""
    for name, info, other, section, value, size in symbols:
        if info == STT_FILE:
            file = string_at(names, name).rpartition("/")[2]
        elif section:
            # Some linkers make hidden functions local, under whichever file came last.
            source = "" if info >> 4 or other & 3 else file
            fields = string_at(names, name), source, value & address_mask, size, section, info >> 4
            functions.append(Function._make(fields))
    return functions
