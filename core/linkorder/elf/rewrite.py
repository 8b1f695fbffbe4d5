"""Makes changed copies of objects and archives."""

import os
import struct
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from linkorder.elf.archive import (
    BSD_INDEX,
    END_FIELD,
    HEADER_SIZE,
    NAME_FIELD,
    REGULAR_MAGIC,
    SIZE_FIELD,
    Entry,
    read_entries,
)
from linkorder.elf.file import EM_X86_64, SECTION_HEADER, ElfFile
from linkorder.support.files import Bytes, encode

Parts = list[bytes | memoryview]
"""A file's content, in parts. Most are views of the original, which saves copying it in memory."""

_SHF_X86_64_LARGE = 0x10000000


def renamed(elf: ElfFile, sections: Mapping[int, str], symbols: Mapping[int, str]) -> Parts:
    """The object with new names for the sections and symbols of these indices.

    The string tables are written again at the end of the file, with the new names added, so
    nothing else has to move.
    """
    header, word = elf.layout(SECTION_HEADER), elf.layout("I")
    patches: dict[int, bytes] = {}
    # For each string table: the new names, by the place that holds each name's offset. Names come
    # first in both kinds of row. LLVM uses one table for both.
    new_names: dict[int, dict[int, str]] = {elf.section_names_index: {}}
    for index, name in sections.items():
        at = elf.sections_at + index * header.size
        new_names[elf.section_names_index][at] = name
        section = elf.sections[index]
        if elf.machine == EM_X86_64 and section.flags & _SHF_X86_64_LARGE:  # It joins `.text`.
            flags = elf.layout("IW").pack(section.type, section.flags & ~_SHF_X86_64_LARGE)
            patches[at + word.size] = flags
    if symbols and (table := elf.symbol_table):
        for row, name in symbols.items():
            new_names.setdefault(table.link, {})[table.offset + row * table.entry_size] = name
    tables: Parts = []
    for index, names in new_names.items():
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


class _NewEntry(NamedTuple):
    old: Entry
    content: Parts
    name: bytes = b""
    """The header's name field, if it changes."""
    external_size: int = 0
    """The size of a thin archive's member, whose content is in another file."""


def archive_with(data: Bytes, replacements: Mapping[int, Parts]) -> Parts:
    """A regular archive, with new content for the members that start at these offsets."""
    view = memoryview(data)
    entries = [
        _NewEntry(entry, replacements.get(entry.start, [view[entry.start : entry.end]]))
        for entry in read_entries("archive", data)
    ]
    return _assemble(entries, data)


def thin_archive_with(data: Bytes, paths: list[str]) -> Parts:
    """A thin archive whose members are at `paths` instead."""
    names = [encode(path) + b"/\n" for path in paths]
    members = zip(paths, accumulate(map(len, names), initial=0), strict=False)
    entries = []
    for entry in read_entries("archive", data):
        if entry.name == b"//":
            entries.append(_NewEntry(entry, [b"".join(names)]))
        elif entry.is_table:
            entries.append(_NewEntry(entry, [data[entry.start : entry.end]]))
        else:
            path, name_offset = next(members)
            entries.append(_NewEntry(entry, [], b"/%d" % name_offset, os.path.getsize(path)))
    return _assemble(entries, data)


def _assemble(entries: list[_NewEntry], old: Bytes) -> Parts:
    """Lays out an archive, and points its symbol index at the members' new places."""
    stored: list[Parts] = []
    new_offsets: dict[int, int] = {}
    position = len(REGULAR_MAGIC)
    for entry, content, name, external_size in entries:
        header = bytearray(old[entry.header : entry.start])  # With a BSD archive's long name.
        size = len(header) - HEADER_SIZE + _length(content)
        header[NAME_FIELD] = name.ljust(NAME_FIELD.stop) if name else header[NAME_FIELD]
        header[SIZE_FIELD] = b"%-*d" % (END_FIELD.start - SIZE_FIELD.start, size + external_size)
        stored.append([bytes(header), *content, b"\n" * (size % 2)])
        new_offsets[entry.header] = position
        position += _length(stored[-1])
    first = entries[0].old
    if first.is_table and first.name != b"//":
        stored[0][1] = _moved_index(first.name, old[first.start : first.end], new_offsets)
    return [old[: len(REGULAR_MAGIC)], *(part for parts in stored for part in parts)]


def _moved_index(name: bytes, old: bytes, new_offsets: dict[int, int]) -> bytes:
    """GNU's index is a count and that many offsets, big-endian. BSD's is a length in bytes and
    pairs of a name and an offset, little-endian."""
    is_bsd = name.startswith(BSD_INDEX)
    word = struct.Struct(("<" if is_bsd else ">") + ("Q" if b"64" in name else "I"))
    (first,) = word.unpack_from(old)
    step = word.size * (2 if is_bsd else 1)
    end = word.size + (first if is_bsd else first * word.size)
    index = bytearray(old)
    for at in range(step, end, step):
        word.pack_into(index, at, new_offsets[word.unpack_from(old, at)[0]])
    return bytes(index)
