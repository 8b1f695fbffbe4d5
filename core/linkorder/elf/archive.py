"""The objects inside static archives, regular and thin."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import InputError
from linkorder.support.files import Bytes, decode, map_file

REGULAR_MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
HEADER_SIZE = 60
# An offset into the table of names. In a thin archive, the name may be that of a regular
# archive, followed by the offset of the member in it.
_LONG_NAME = re.compile(rb"/(\d+)(?::(\d+))?[ /]*")


class Entry(NamedTuple):
    """A member or a table, as stored. A thin archive's members are empty."""

    name: bytes
    start: int
    end: int
    is_table: bool


class Member(NamedTuple):
    """`data[start:end]` is the member's content."""

    name: str
    data: Bytes
    start: int
    end: int


def is_archive(data: Bytes) -> bool:
    return data[:8] in (REGULAR_MAGIC, THIN_MAGIC)


def read_entries(label: object, data: Bytes) -> Iterator[Entry]:
    thin = data[:8] == THIN_MAGIC
    position = len(REGULAR_MAGIC)
    while position < len(data):
        header = data[position : position + HEADER_SIZE]
        if header[58:] != b"`\n" or not header[48:58].strip().isdigit():
            raise InputError(label, f"the archive is cut off or damaged at byte {position}")
        name = header[:16].rstrip()
        is_table = name in (b"/", b"//", b"/SYM64/")
        start = position + HEADER_SIZE
        end = start + (int(header[48:58]) if is_table or not thin else 0)
        if end > len(data):
            raise InputError(label, "the archive is cut off")
        yield Entry(name, start, end, is_table)
        position = end + end % 2


def read_members(path: Path, data: Bytes) -> Iterator[Member]:
    long_names = b""
    nested: dict[Path, dict[int, Member]] = {}
    for name, start, end, is_table in read_entries(path, data):
        if name == b"//":
            long_names = data[start:end]
        if is_table:
            continue
        if long_name := _LONG_NAME.fullmatch(name):
            name = long_names[int(long_name[1]) : long_names.find(b"\n", int(long_name[1]))]
        text = decode(name.removesuffix(b"/"))
        if data[:8] != THIN_MAGIC:
            yield Member(text, data, start, end)
            continue
        if not text or "\0" in text:
            raise InputError(path, f"the name of the member at byte {start} is damaged")
        file = path.parent / text
        if not (long_name and long_name[2]):
            content = map_file(file)
            yield Member(text, content, 0, len(content))
            continue
        if file not in nested:
            nested[file] = _members_by_header(file)
        if int(long_name[2]) not in nested[file]:
            raise InputError(path, f"{text} has changed since it was added")
        yield nested[file][int(long_name[2])]


def _members_by_header(path: Path) -> dict[int, Member]:
    data = map_file(path)
    members = read_members(path, data) if data[:8] == REGULAR_MAGIC else ()
    return {member.start - HEADER_SIZE: member for member in members}
