"""Changed copies of objects and archives. The originals are only read."""

import os
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate

from linkorder.elf.archive import HEADER_SIZE, Entry, read_entries
from linkorder.elf.file import SECTION_HEADER, ElfFile
from linkorder.files import Bytes, encode

Part = bytes | bytearray | memoryview


def renamed(
    elf: ElfFile, sections: Mapping[int, str], symbols: Mapping[int, str], section_type: int = 0
) -> bytearray:
    """The object with new names for the sections and symbols of these indices.

    The sections also get `section_type`, unless it is 0.
    """
    data = bytearray(elf.read(0, elf.size))
    header, word = elf.layout(SECTION_HEADER), elf.layout("I")
    # Where each name's offset is stored, by string table. LLVM uses one table for both kinds.
    edits: dict[int, dict[int, str]] = {elf.section_names_index: {}}
    for index, name in sections.items():
        at = elf.sections_at + index * header.size
        edits[elf.section_names_index][at] = name
        if section_type:
            word.pack_into(data, at + word.size, section_type)
    if symbols and (table := elf.symbol_table):
        for index, name in symbols.items():
            edits.setdefault(table.link, {})[table.offset + index * table.entry_size] = name
    for index, names in edits.items():
        strings = bytearray(elf.contents(elf.section(index)))
        for position, name in names.items():
            word.pack_into(data, position, len(strings))
            strings += encode(name) + b"\0"
        at = elf.sections_at + index * header.size
        moved = elf.section(index)._replace(offset=len(data), size=len(strings))
        header.pack_into(data, at, *moved)
        data += strings
    data += bytes(-len(data) % 8)
    return data


def archive_with(data: Bytes, replacements: Mapping[int, Part]) -> list[Part]:
    """The pieces of a regular archive, with new content for the members at these offsets."""
    view = memoryview(data)
    return _assemble(
        [
            (entry, entry.name, replacements.get(entry.start, view[entry.start : entry.end]))
            for entry in read_entries("archive", data)
        ],
        data,
    )


def thin_archive_with(data: Bytes, paths: list[str]) -> list[Part]:
    """The pieces of a thin archive whose members are at `paths` instead."""
    entries = list(read_entries("archive", data))
    names = [encode(path) + b"/\n" for path in paths]
    members = zip(paths, accumulate(map(len, names), initial=0), strict=False)
    contents: list[tuple[Entry, bytes, Part | int]] = []
    for entry in entries:
        if entry.is_table:
            table = b"".join(names) if entry.name == b"//" else data[entry.start : entry.end]
            contents.append((entry, entry.name, table))
        else:
            path, name_offset = next(members)
            contents.append((entry, b"/%d" % name_offset, os.path.getsize(path)))
    return _assemble(contents, data)


def _assemble(contents: Sequence[tuple[Entry, bytes, Part | int]], old: Bytes) -> list[Part]:
    """Lays out entries, each with a name and its content or, if that is elsewhere, its size."""
    pieces: list[Part] = [old[:8]]
    moved: dict[int, int] = {}
    position = 8
    for entry, name, content in contents:
        size, body = (content, b"") if isinstance(content, int) else (len(content), content)
        at = entry.start - HEADER_SIZE
        header = b"%-16s%s%-10d`\n" % (name, old[at + 16 : at + 48], size)
        pieces += [header, body, b"\n" * (len(body) % 2)]
        moved[at] = position
        position += HEADER_SIZE + len(body) + len(body) % 2
    if code := {b"/": "I", b"/SYM64/": "Q"}.get(contents[0][1]):
        index = bytearray(pieces[2])
        (count,) = struct.unpack_from(f">{code}", index)
        offsets = struct.Struct(f">{count + 1}{code}")
        offsets.pack_into(index, 0, count, *(moved[at] for at in offsets.unpack_from(index)[1:]))
        pieces[2] = bytes(index)
    return pieces
