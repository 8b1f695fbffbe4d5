"""Joins neighbouring sections of a linked file into one. No address changes."""

import sys
from array import array
from pathlib import Path

from linkorder.elf.file import (
    SECTION_HEADER,
    SHT_DYNSYM,
    SHT_REL,
    SHT_RELA,
    SHT_SYMTAB,
    ElfFile,
    Section,
)


def merge_sections(path: Path, prefix: str, name: str) -> None:
    """Makes the code sections whose names start with `prefix` the start of the section `name`.

    The file stays as it is unless they lie just before that one and have no relocations.
    """
    elf = ElfFile.open(path)
    count = len(elf.sections)
    parts = [
        index
        for index, each, _ in [
            (c.number, c.name, c.size) for c in elf.code_sections.values() if c.size
        ]
        if each.startswith(prefix)
    ]
    if not parts:
        return
    first = parts[0]
    last = parts[-1] + (elf.section_name(elf.sections[parts[-1] + 1]) == name)
    start, end = elf.sections[first], elf.sections[last]
    is_relocated = any(
        section.type in (SHT_REL, SHT_RELA) and first <= section.info <= last
        for section in elf.sections
    )
    is_one_block = parts[-1] - first + 1 == len(parts) and elf.section_name(end) == name
    if is_relocated or not is_one_block or end.address - end.offset != start.address - start.offset:
        return

    removed = last - first
    new_index = [*range(first), *[first] * removed, *range(first, count - removed)]
    merged = end._replace(
        address=start.address,
        offset=start.offset,
        size=end.address + end.size - start.address,
        alignment=min(end.alignment, start.address & -start.address),
    )
    sections = [*elf.sections[:first], merged, *elf.sections[last + 1 :]]
    header = elf.layout(SECTION_HEADER)
    table = b"".join(header.pack(*_relinked(section, new_index)) for section in sections)
    changes = {elf.sections_at: table.ljust(header.size * count, b"\0")}
    counts = elf.layout("HH").pack(len(sections), new_index[elf.section_names_index])
    changes[60 if elf.is_64_bit else 48] = counts
    for section in sections:
        if section.type in (SHT_SYMTAB, SHT_DYNSYM):
            changes[section.offset] = _renumbered_symbols(elf, section, new_index)
    with open(path, "r+b") as file:
        for offset, data in changes.items():
            file.seek(offset)
            file.write(data)
        if elf.sections_at + header.size * count == elf.size:
            file.truncate(elf.sections_at + len(table))


def _relinked(section: Section, new_index: list[int]) -> Section:
    info = new_index[section.info] if section.type in (SHT_REL, SHT_RELA) else section.info
    return section._replace(link=new_index[section.link], info=info)


def _renumbered_symbols(elf: ElfFile, table: Section, new_index: list[int]) -> bytes:
    words = array("H", elf.contents(table))
    column = slice(3, None, 12) if elf.is_64_bit else slice(7, None, 8)
    is_foreign = (elf.byte_order == "<") != (sys.byteorder == "little")
    if is_foreign:
        words.byteswap()
    count = len(new_index)  # Larger numbers are reserved, and stay.
    words[column] = array("H", [new_index[old] if old < count else old for old in words[column]])
    if is_foreign:
        words.byteswap()
    return words.tobytes()
