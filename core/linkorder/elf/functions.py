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


def read_namesakes(elf: ElfFile, stems: Container[bytes] | None) -> list[Function]:
    """A linked file's symbols of any kind whose name, up to its first dot, is among `stems`."""
    if stems is None or elf.symbol_table is None:
        return _defined(elf, elf.symbols)
    # Every relink waits for this, so only the rows that are wanted are unpacked.
    table, names = elf.contents(elf.symbol_table), elf.symbol_names.replace(b".", b"\0")
    head = elf.layout("IB19x" if elf.is_64_bit else "I8xB3x")
    find = names.find
    wanted = [
        number * head.size
        for number, (name, info) in enumerate(head.iter_unpack(table))
        if (name and names[name : find(0, name)] in stems) or info == STT_FILE
    ]
    unpack = elf.layout("IBBHQQ" if elf.is_64_bit else "IIIBBH").unpack_from
    rows = (unpack(table, at) for at in wanted)
    return _defined(elf, rows if elf.is_64_bit else map(itemgetter(0, 3, 4, 5, 1, 2), rows))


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
