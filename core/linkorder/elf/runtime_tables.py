"""What the dynamic loader reads in a linked file: segments, dynamic tags, notes and versions.

This is a thin layer over pyelftools that returns plain values. pyelftools is slow to import, so a
relink never imports this module.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_P_TYPE_AARCH64, ENUM_P_TYPE_ARM, ENUM_P_TYPE_BASE
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection
from elftools.elf.sections import NoteSection

from linkorder.elf.file import SHN_UNDEF, SHT_DYNSYM, ElfFile, Segment, Symbol, string_at
from linkorder.errors import InputError

_SHT_DYNAMIC, _SHT_NOTE = 6, 7
_SHT_GNU_VERDEF, _SHT_GNU_VERNEED, _SHT_GNU_VERSYM = 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF
_HIDDEN_VERSION = 0x8000
_SEGMENT_TYPES: dict[Any, Any] = {**ENUM_P_TYPE_ARM, **ENUM_P_TYPE_AARCH64, **ENUM_P_TYPE_BASE}
_TEXT_TAGS = {
    *("DT_NEEDED", "DT_SONAME", "DT_RPATH", "DT_RUNPATH"),
    *("DT_AUXILIARY", "DT_FILTER", "DT_AUDIT", "DT_DEPAUDIT"),
}


class Note(NamedTuple):
    owner: str
    type: str
    """As pyelftools names it, such as `NT_GNU_BUILD_ID`, or else the number."""
    content: bytes


class DynamicSymbol(NamedTuple):
    name: str
    """With its version, as `nm -D` shows it."""
    symbol: Symbol


def read_segments(elf: ElfFile) -> list[Segment]:
    segments = []
    with _parsed(elf) as parsed:
        layout = parsed.structs.Elf_Phdr
        for number in range(parsed.num_segments()):
            offset = elf.header.segments_at + number * layout.sizeof()
            row = layout.parse(elf.read(offset, layout.sizeof()))
            kind = _SEGMENT_TYPES.get(row.p_type, row.p_type)
            segments.append(
                Segment(kind, row.p_flags, row.p_offset, row.p_vaddr, row.p_filesz, row.p_memsz)
            )
    return segments


def read_dynamic_tags(elf: ElfFile) -> list[tuple[str, int | str]]:
    """Each tag's name, such as `DT_NEEDED`, and its number or text."""
    tags: list[tuple[str, int | str]] = []
    with _parsed(elf) as parsed:
        for section in _sections_of_type(elf, parsed, _SHT_DYNAMIC):
            assert isinstance(section, DynamicSection)
            strings = elf.contents(elf.section(section["sh_link"]))
            for tag in section.iter_tags():
                name, value = str(tag["d_tag"]), tag["d_val"]
                tags.append((name, string_at(strings, value) if name in _TEXT_TAGS else value))
    return tags


def read_notes(elf: ElfFile) -> list[Note]:
    notes = []
    with _parsed(elf) as parsed:
        for section in _sections_of_type(elf, parsed, _SHT_NOTE):
            assert isinstance(section, NoteSection)
            for note in section.iter_notes():
                notes.append(Note(note["n_name"] or "", str(note["n_type"]), note["n_descdata"]))
    return notes


def read_build_id(elf: ElfFile) -> str:
    """In hexadecimal; empty if the file has none."""
    ids = (note.content for note in read_notes(elf) if note.type == "NT_GNU_BUILD_ID")
    return next(ids, b"").hex()


def read_versions(elf: ElfFile) -> dict[int, str]:
    """The symbol versions that a file defines or needs, by the number that its symbols use."""
    versions = {}
    with _parsed(elf) as parsed:
        for definitions in _sections_of_type(elf, parsed, _SHT_GNU_VERDEF):
            assert isinstance(definitions, GNUVerDefSection)
            for definition, names in definitions.iter_versions():
                versions[definition["vd_ndx"]] = " < ".join(name.name for name in names)
        for needs in _sections_of_type(elf, parsed, _SHT_GNU_VERNEED):
            assert isinstance(needs, GNUVerNeedSection)
            for library, names in needs.iter_versions():
                versions |= {name["vna_other"]: f"{name.name} of {library.name}" for name in names}
    return versions


def read_dynamic_symbols(elf: ElfFile) -> list[DynamicSymbol]:
    table = next((s for s in elf.sections if s.type == SHT_DYNSYM), None)
    if table is None:
        return []
    symbols, strings = elf.symbols_in(table), elf.contents(elf.section(table.link))
    version_table = next((s for s in elf.sections if s.type == _SHT_GNU_VERSYM), None)
    numbers = elf.table(version_table, "H") if version_table else [(0,)] * len(symbols)
    # Number 1 means "no version", though it is defined with the file's own name.
    versions = {number: name for number, name in read_versions(elf).items() if number > 1}
    found = []
    for symbol, (number,) in zip(symbols, numbers, strict=False):
        name = string_at(strings, symbol.name_offset)
        if version := versions.get(number & ~_HIDDEN_VERSION):
            is_default = symbol.section != SHN_UNDEF and not number & _HIDDEN_VERSION
            name += f"@@{version}" if is_default else f"@{version}"
        found.append(DynamicSymbol(name, symbol))
    return found


@contextmanager
def _parsed(elf: ElfFile) -> Iterator[ELFFile]:
    try:
        yield ELFFile(elf.as_stream())
    except (ELFError, ValueError) as error:  # A mapped file refuses to seek past its end.
        raise InputError(elf.label, f"the ELF file is damaged: {error}") from None


def _sections_of_type(elf: ElfFile, parsed: ELFFile, kind: int) -> list[object]:
    """Our own table finds them, since pyelftools is slow to go through thousands of sections."""
    return [parsed.get_section(n) for n, section in enumerate(elf.sections) if section.type == kind]
