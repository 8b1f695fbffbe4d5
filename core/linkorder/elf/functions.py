"""The functions that an ELF file defines."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from linkorder.elf.file import (
    BINDING_SHIFT,
    EM_ARM,
    STT_FILE,
    STT_FUNC,
    STT_NOTYPE,
    STT_SECTION,
    TYPE_MASK,
    VISIBILITY_MASK,
    ElfFile,
    Symbol,
)
from linkorder.support.files import decode

_LINKER_STUB = (
    r"^\$[a-z](?:\.|$)|\$(?:thunk\d*|plt|pltgot|got)$|^__\w+Thunk_|_veneer(?:_\d+)?$"
    r"|^e8\d+[@_]|^__CortexA|\.(?:long_branch|plt_branch|plt_call)\.|^__(?:long_branch|plt)_"
)


class Function(NamedTuple):
    name: str
    file: str
    """A static function's source file, without folders; otherwise empty."""
    address: int
    """In an object file, the offset into the section."""
    size: int
    section: int
    binding: int
    is_label: bool = False
    """The symbol has no type, as in assembly code without `.type`. It may then name data."""


def read_functions(elf: ElfFile) -> list[Function]:
    """The functions and code labels, in the order of the symbol table. Aliases are all listed.

    A symbol without a size is left out if a function with a size covers its address. It is then
    a label inside that function, or an empty function that only happens to lie at its start.
    """
    code = elf.code_sections
    symbols = (
        symbol
        for symbol in elf.symbols
        if (kind := symbol.info & TYPE_MASK) in (STT_FUNC, STT_FILE)
        or (kind == STT_NOTYPE and symbol.section in code)
    )
    found = describe_symbols(elf, symbols)
    doubtful = [function for function in found if function.is_label or not function.size]
    if not doubtful:
        return found
    extents = sorted((f.section, f.address, f.address + f.size) for f in found if f.size)
    dropped = {f for f in doubtful if not _starts_code(f, elf, extents)}
    return [function for function in found if function not in dropped] if dropped else found


def read_defined_symbols(elf: ElfFile) -> list[Function]:
    """Every named symbol that lies in a section, data included, in the form of a function."""
    return describe_symbols(elf, (s for s in elf.symbols if s.info & TYPE_MASK != STT_SECTION))


def is_assembler_label(name: str) -> bool:
    """Whether an assembler or a compiler made this label, such as `.L2` or Arm's `$x`."""
    return not name or name.startswith((".", "$"))


def is_linker_stub(name: str) -> bool:
    """Whether a linker makes this symbol for a distant branch or for a call into a library."""
    return bool(re.search(_LINKER_STUB, name))


def describe_symbols(elf: ElfFile, symbols: Iterable[Symbol]) -> list[Function]:
    """Describes those that lie in a section. `symbols` has to include the file symbols."""
    # This loop runs for each symbol of each link, so it avoids calls.
    names, make = elf.symbol_names, partial(tuple.__new__, Function)
    address_mask = ~1 if elf.machine == EM_ARM else ~0  # The low bit marks Thumb code.
    functions = []
    file = ""
    for name_offset, info, other, section, value, size in symbols:
        name = decode(names[name_offset : names.find(0, name_offset)])
        if info == STT_FILE:
            file = name.rpartition("/")[2]
        elif section:
            binding, is_label = info >> BINDING_SHIFT, info & TYPE_MASK == STT_NOTYPE
            # Some linkers make hidden functions local, under whichever file came last.
            source = "" if binding or other & VISIBILITY_MASK else file
            address = value & address_mask
            functions.append(make((name, source, address, size, section, binding, is_label)))
    return functions


def _starts_code(symbol: Function, elf: ElfFile, extents: list[tuple[int, int, int]]) -> bool:
    """`extents` has the section, start and end of each function with a size, sorted."""
    if symbol.is_label and is_assembler_label(symbol.name):
        return False
    if symbol.size:
        return True
    section = elf.section(symbol.section)
    if not section.address <= symbol.address < section.address + section.size:
        return False
    before = bisect_right(extents, (symbol.section, symbol.address + 1, 0)) - 1
    if before < 0:
        return True
    index, _, end = extents[before]
    return index != symbol.section or end <= symbol.address
