"""Compares the ordered binary with the plain one, in everything that an order mustn't change.

Addresses may differ, and so may whatever is computed from them: the build ID, the sizes of code
sections, and the stubs that a linker adds for distant branches.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter

from linkorder.elf.file import (
    ET_EXEC,
    IDENTITY_SIZE,
    PF_W,
    PT_LOAD,
    SHN_UNDEF,
    SHT_RELA,
    STT_FILE,
    STT_FUNC,
    STT_SECTION,
    TYPE_MASK,
    ElfFile,
    string_at,
)
from linkorder.elf.functions import is_linker_stub
from linkorder.elf.runtime_tables import (
    read_dynamic_symbols,
    read_dynamic_tags,
    read_notes,
    read_versions,
)
from linkorder.errors import LinkOrderError
from linkorder.program.objects import is_large_text
from linkorder.support.messages import printable

Fact = tuple[object, ...]
"""One thing about a binary. Its first field is its name in messages."""

# Other dynamic tags hold addresses, or the sizes of relocation tables, which depend on distances.
_CONSTANT_TAG = re.compile(r"DT_(?:FLAGS(?:_1)?|\w+_ARRAYSZ|PLTRELSZ|\w+(?:NUM|ENT))")
_NOTES_WITH_ADDRESSES = re.compile(r"stapsdt|GA|LLVM|Xen")
_INITIALISERS = (".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors")
_RELAXING_MACHINES = (243, 258)  # On RISC-V and LoongArch, the linker shortens near calls.


def check_same_program(plain: ElfFile, ordered: ElfFile) -> None:
    """Raises an error that names the first difference."""
    aspects = dict(_ASPECTS)
    if any(is_large_text(code.name) for code in plain.code_sections.values()):
        # Large-model code has a segment of its own, which changes or goes if all of it is hot.
        aspects["segments"] = lambda elf: _segments(elf, with_read_only=False)
    if _have_same_symbol_table(plain, ordered):
        del aspects["defined symbols"]
    for aspect, facts_of in aspects.items():
        before, after = list(facts_of(plain)), list(facts_of(ordered))
        if before != after and (difference := _describe_difference(before, after)):
            raise LinkOrderError(f"the order would change the program's {aspect}: {difference}")


def _have_same_symbol_table(plain: ElfFile, ordered: ElfFile) -> bool:
    """A quick answer for the usual case, in which the rows differ only in their addresses."""
    without_address = attrgetter("name_offset", "info", "other", "section", "size")
    return (
        plain.symbol_names == ordered.symbol_names
        and _section_names(plain) == _section_names(ordered)
        and list(map(without_address, plain.symbols)) == list(map(without_address, ordered.symbols))
    )


def _describe_difference(before: list[Fact], after: list[Fact]) -> str:
    counts = Counter(after)
    counts.subtract(before)
    changed = [fact for fact, count in counts.items() if count and not is_linker_stub(str(fact[0]))]
    added = {str(fact[0]) for fact in changed if counts[fact] > 0}
    lost = {str(fact[0]) for fact in changed if counts[fact] < 0}
    parts = []
    for verb, names in (("adds", added - lost), ("drops", lost - added), ("alters", added & lost)):
        if names:
            more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
            parts.append(f"{verb} {', '.join(map(printable, sorted(names)[:3]))}{more}")
    return f"it {'; it '.join(parts)}" if parts else ""


def _header(elf: ElfFile) -> Iterable[Fact]:
    yield "the file's type", elf.read(0, IDENTITY_SIZE), elf.type, elf.machine, elf.header.flags
    interpreter = [elf.contents(s) for s in elf.sections if elf.section_name(s) == ".interp"]
    yield "the interpreter", *interpreter
    if interpreter or elf.type == ET_EXEC:  # A library's entry point may be just its first byte.
        yield "the entry point", _function_names(elf, [elf.entry])


def _dynamic_symbols(elf: ElfFile, *, defined: bool) -> Iterable[Fact]:
    for name, symbol in read_dynamic_symbols(elf):
        if (symbol.section != SHN_UNDEF) == defined:
            yield name, symbol.info, symbol.other, 0 if symbol.type == STT_FUNC else symbol.size


def _dynamic_tags(elf: ElfFile) -> Iterable[Fact]:
    libraries = []
    for tag, value in read_dynamic_tags(elf):
        if isinstance(value, str):
            libraries.append(value)
            yield f"{tag} {value}", len(libraries)  # The loader searches them in this order.
        elif tag in ("DT_INIT", "DT_FINI"):
            yield tag, _function_names(elf, [value])
        else:
            yield tag, value if _CONSTANT_TAG.fullmatch(tag) else None


def _notes(elf: ElfFile) -> Iterable[Fact]:
    for owner, kind, content in read_notes(elf):
        may_differ = kind == "NT_GNU_BUILD_ID" or _NOTES_WITH_ADDRESSES.match(owner)
        yield f"{owner} {kind}", len(content) if may_differ else content


def _section_names(elf: ElfFile) -> list[str]:
    """Hot large-model code moves into `.text`, so its sections count as `.text`."""
    return [".text" if is_large_text(n) else n for n in map(elf.section_name, elf.sections)]


def _sections(elf: ElfFile) -> Iterable[Fact]:
    for section in elf.sections:
        if not is_large_text(name := elf.section_name(section)):
            yield name, section.type, section.flags


def _segments(elf: ElfFile, with_read_only: bool = True) -> Iterable[Fact]:
    for segment in elf.segments:
        if with_read_only or segment.type != PT_LOAD or segment.flags & PF_W:
            yield f"type {segment.type:#x}", segment.flags


def _defined_symbols(elf: ElfFile) -> Iterable[Fact]:
    names, sections = elf.symbol_names, _section_names(elf)
    has_sizes = elf.machine not in _RELAXING_MACHINES
    return [
        (string_at(names, name), info, other, sections[section], size * has_sizes)
        for name, info, other, section, _, size in elf.symbols
        if name and info & TYPE_MASK not in (STT_FILE, STT_SECTION)
    ]


def _initialisers(elf: ElfFile) -> Iterable[Fact]:
    """The functions that run at start and at exit, in their order."""
    addends = {
        offset: addend
        for relocations in elf.sections
        if relocations.type == SHT_RELA and not relocations.info
        for offset, _, addend in elf.table(relocations, "WWW")
    }
    word_size = elf.layout("W").size
    for section in elf.sections:
        if (name := elf.section_name(section)) in _INITIALISERS:
            entries = enumerate(elf.table(section, "W"))
            targets = [addends.get(section.address + n * word_size, at) for n, (at,) in entries]
            yield name, _function_names(elf, targets)


def _tables(elf: ElfFile) -> Iterable[Fact]:
    """The order of the data in sections that programs walk from `__start_NAME` on."""
    names = dict(enumerate(map(elf.section_name, elf.sections)))
    tables: dict[int, list[str]] = {n: [] for n, name in names.items() if name.isidentifier()}
    entries = [symbol for symbol in elf.symbols if symbol.section in tables and symbol.size]
    for symbol in sorted(entries, key=attrgetter("value")):
        tables[symbol.section].append(elf.symbol_name(symbol))
    return [(names[index], *entry_names) for index, entry_names in tables.items()]


def _function_names(elf: ElfFile, addresses: list[int]) -> tuple[str, ...]:
    """The name of the function at each address. Of aliases, the first in the alphabet."""
    found: dict[int, list[str]] = {address: [] for address in addresses}
    for symbol in [symbol for symbol in elf.symbols if symbol.value in found and symbol.size]:
        if symbol.type == STT_FUNC:
            found[symbol.value].append(elf.symbol_name(symbol))
    return tuple(min(found[address], default="") for address in addresses)


_ASPECTS: dict[str, Callable[[ElfFile], Iterable[Fact]]] = {
    "exported symbols": lambda elf: _dynamic_symbols(elf, defined=True),
    "imported symbols": lambda elf: _dynamic_symbols(elf, defined=False),
    "symbol versions": lambda elf: [(name,) for name in read_versions(elf).values()],
    "notes": _notes,
    "dynamic tags": _dynamic_tags,
    "sections": _sections,
    "segments": _segments,
    "defined symbols": _defined_symbols,
    "header": _header,
    "order of initialisers": _initialisers,
    "tables": _tables,
}
