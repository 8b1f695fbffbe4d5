"""Joins neighbouring sections of a linked file into one. No code or address changes."""

import sys
import zlib
from array import array
from pathlib import Path

from linkorder.elf.file import (
    FILE_HEADER,
    IDENTITY_SIZE,
    SECTION_HEADER,
    SHT_DYNSYM,
    SHT_NOBITS,
    SHT_REL,
    SHT_RELA,
    SHT_SYMTAB,
    ElfFile,
    Section,
)
from linkorder.support.files import map_file


def merge_sections(path: Path, prefix: str, name: str) -> None:
    """Merges the code sections named PREFIX* into the section `name`, which follows them.

    It does nothing unless they are adjacent. If there is no section `name`, the merged one gets
    that name, which must be no longer than theirs.
    """
    elf = ElfFile.open(path)
    codes = elf.code_sections.values()
    parts = [code.number for code in codes if code.name.startswith(prefix) or code.name == name]
    if not parts:  # It was linked without section headers.
        return
    first, last = parts[0], parts[-1]
    start, end = elf.sections[first], elf.sections[last]
    is_one_run = parts == list(range(first, last + 1))
    is_one_piece = (
        end.type == SHT_NOBITS or end.address - end.offset == start.address - start.offset
    )
    if not (is_one_run and is_one_piece):
        return

    count, removed = len(elf.sections), last - first
    new_index = [*range(first), *[first] * removed, *range(first, count - removed)]
    merged = end._replace(
        name_offset=start.name_offset,
        address=start.address,
        offset=start.offset,
        size=end.address + end.size - start.address,
        alignment=min(end.alignment, start.address & -start.address),
    )
    sections = [*elf.sections[:first], merged, *elf.sections[last + 1 :]]
    row = elf.layout(SECTION_HEADER)
    table = b"".join(row.pack(*_relinked(section, new_index)) for section in sections)
    header = elf.header._replace(
        section_count=len(sections), section_names_index=new_index[elf.section_names_index]
    )
    changes = {
        IDENTITY_SIZE: elf.layout(FILE_HEADER).pack(*header),
        elf.sections_at: table.ljust(row.size * count, b"\0"),
        elf.sections[elf.section_names_index].offset: _renamed(elf, parts, name),
    }
    for section in sections:
        if section.type in (SHT_SYMTAB, SHT_DYNSYM):
            changes[section.offset] = _renumbered_symbols(elf, section, new_index)
    with open(path, "r+b") as file:
        for offset, data in changes.items():
            file.seek(offset)
            file.write(data)
        if elf.sections_at + row.size * count == elf.size:
            file.truncate(elf.sections_at + len(table))


def update_debug_link(binary: Path, debug_file: Path) -> None:
    """Gives the binary the new checksum of its separate debug file."""
    elf = ElfFile.open(binary)
    checksum = elf.layout("I").pack(zlib.crc32(map_file(debug_file)))
    for section in elf.sections:
        if elf.section_name(section) == ".gnu_debuglink":
            with open(binary, "r+b") as file:
                file.seek(section.offset + section.size - len(checksum))
                file.write(checksum)


def _relinked(section: Section, new_index: list[int]) -> Section:
    """The section's header, with the new numbers of the sections that it refers to."""
    info = new_index[section.info] if section.type in (SHT_REL, SHT_RELA) else section.info
    return section._replace(link=new_index[section.link], info=info)


def _renamed(elf: ElfFile, indices: list[int], name: str) -> bytes:
    """The table of section names, with `name` for the first of these, and the others' wiped out."""
    names = bytearray(elf.section_names)
    for index in indices:
        start = elf.sections[index].name_offset
        end = names.find(0, start)
        if index == indices[0]:
            names[start:end] = name.encode().ljust(end - start, b"\0")
        elif elf.code_sections[index].name != name:  # Other names may share that one's bytes.
            names[start:end] = bytes(end - start)
    return bytes(names)


def _renumbered_symbols(elf: ElfFile, table: Section, new_index: list[int]) -> bytes:
    # As 16-bit words, a symbol's section number is word 3 of 12, or word 7 of 8 in a 32-bit file.
    words = array("H", elf.contents(table))
    column = slice(3, None, 12) if elf.is_64_bit else slice(7, None, 8)
    needs_swap = (elf.byte_order == "<") != (sys.byteorder == "little")
    if needs_swap:
        words.byteswap()
    count = len(new_index)  # Larger numbers have special meanings, and stay.
    words[column] = array("H", [new_index[old] if old < count else old for old in words[column]])
    if needs_swap:
        words.byteswap()
    return words.tobytes()
