"""Changed copies of objects and archives. The originals are only read."""

import os
import struct
from collections.abc import Mapping, Sequence
from itertools import accumulate

from linkorder.elf.archive import HEADER_SIZE, Entry, read_entries
from linkorder.elf.file import SECTION_HEADER, ElfFile
from linkorder.support.files import Bytes, encode

Parts = list[bytes | memoryview]
"""A file's content. Most of it is only viewed, since copying would take most of the time."""


def renamed(
    elf: ElfFile, sections: Mapping[int, str], symbols: Mapping[int, str], section_type: int = 0
) -> Parts:
    """The object with new names for the sections and symbols of these indices.

    The sections also get `section_type`, unless it is 0.
    """
    header, word = elf.layout(SECTION_HEADER), elf.layout("I")
    patches: dict[int, bytes] = {}
    # Where each name's offset is stored, by string table. LLVM uses one table for both kinds.
    edits: dict[int, dict[int, str]] = {elf.section_names_index: {}}
    for index, name in sections.items():
        at = elf.sections_at + index * header.size
        edits[elf.section_names_index][at] = name
        if section_type:
            patches[at + word.size] = word.pack(section_type)
    if symbols and (table := elf.symbol_table):
        for index, name in symbols.items():
            edits.setdefault(table.link, {})[table.offset + index * table.entry_size] = name
    tables: Parts = []
    for index, names in edits.items():
        old, added = elf.section(index), [encode(name) + b"\0" for name in names.values()]
        *offsets, size = accumulate(map(len, added), initial=old.size)
        patches |= zip(names, map(word.pack, offsets), strict=True)
        moved = old._replace(offset=elf.size + _length(tables), size=size)
        patches[elf.sections_at + index * header.size] = header.pack(*moved)
        tables += [elf.view(old.offset, old.size), b"".join(added)]
    parts = [*_patched(elf.view(0, elf.size), patches), *tables]
    return [*parts, bytes(-_length(parts) % 8)]


def _patched(data: memoryview, patches: dict[int, bytes]) -> Parts:
    parts: Parts = []
    end = 0
    for at, patch in sorted(patches.items()):
        parts += [data[end:at], patch]
        end = at + len(patch)
    return [*parts, data[end:]]


def _length(parts: Parts) -> int:
    return sum(map(len, parts))


def archive_with(data: Bytes, replacements: Mapping[int, Parts]) -> Parts:
    """A regular archive, with new content for the members at these offsets."""
    view = memoryview(data)
    return _assemble(
        [
            (entry, entry.name, replacements.get(entry.start, [view[entry.start : entry.end]]))
            for entry in read_entries("archive", data)
        ],
        data,
    )


def thin_archive_with(data: Bytes, paths: list[str]) -> Parts:
    """A thin archive whose members are at `paths` instead."""
    entries = list(read_entries("archive", data))
    names = [encode(path) + b"/\n" for path in paths]
    members = zip(paths, accumulate(map(len, names), initial=0), strict=False)
    contents: list[tuple[Entry, bytes, Parts | int]] = []
    for entry in entries:
        if entry.is_table:
            table = b"".join(names) if entry.name == b"//" else data[entry.start : entry.end]
            contents.append((entry, entry.name, [table]))
        else:
            path, name_offset = next(members)
            contents.append((entry, b"/%d" % name_offset, os.path.getsize(path)))
    return _assemble(contents, data)


def _assemble(contents: Sequence[tuple[Entry, bytes, Parts | int]], old: Bytes) -> Parts:
    """Lays out entries, each with a name and its content or, if that is elsewhere, its size."""
    parts: Parts = [old[:8]]
    moved: dict[int, int] = {}
    position = 8
    for entry, name, content in contents:
        size, body = (content, []) if isinstance(content, int) else (_length(content), content)
        at = entry.start - HEADER_SIZE
        header = b"%-16s%s%-10d`\n" % (name, old[at + 16 : at + 48], size)
        stored: Parts = [header, *body, b"\n" * (_length(body) % 2)]
        parts += stored
        moved[at] = position
        position += _length(stored)
    if code := {b"/": "I", b"/SYM64/": "Q"}.get(contents[0][1]):
        index = bytearray(parts[2])
        (count,) = struct.unpack_from(f">{code}", index)
        offsets = struct.Struct(f">{count + 1}{code}")
        offsets.pack_into(index, 0, count, *(moved[at] for at in offsets.unpack_from(index)[1:]))
        parts[2] = bytes(index)
    return parts
