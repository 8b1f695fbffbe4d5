"""The functions that an ELF file defines."""

from collections.abc import Container
from typing import NamedTuple

from linkorder.elf.file import EM_ARM, STT_FILE, STT_FUNC, ElfFile, string_at


class Function(NamedTuple):
    name: str
    file: str
    """A static function's source file, without folders; otherwise empty."""
    address: int
    """In an object file, the offset into the section."""
    size: int
    section: int
    binding: int


def read_functions(elf: ElfFile, stems: Container[bytes] | None = None) -> list[Function]:
    """In the order of the symbol table. Aliases are separate entries with one address.

    With `stems`, only those whose name, up to its first dot, is among them.
    """
    names = elf.symbol_names
    address_mask = ~1 if elf.machine == EM_ARM else ~0  # The low bit marks Thumb code.
    functions = []
    file = ""
    for name, info, other, section, value, size in elf.symbols:
        kind, binding = info & 15, info >> 4
        if kind == STT_FUNC and section:
            if (
                stems is not None
                and names[name : names.find(0, name)].partition(b".")[0] not in stems
            ):
                continue
            # Some linkers make hidden functions local, under whichever file came last.
            source = "" if binding or other & 3 else file
            functions.append(
                Function(
                    string_at(names, name), source, value & address_mask, size, section, binding
                )
            )
        elif kind == STT_FILE:
            file = string_at(names, name).rpartition("/")[2]
    return functions
