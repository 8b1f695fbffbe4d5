"""The objects inside static archives, regular and thin."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import MAGIC
from linkorder.errors import InputError
from linkorder.support.files import Bytes, decode, map_file

REGULAR_MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
HEADER_SIZE = 60
NAME_FIELD, SIZE_FIELD, END_FIELD = slice(0, 16), slice(48, 58), slice(58, 60)
BSD_INDEX = b"__.SYMDEF"
_BSD_LONG_NAME = re.compile(rb"#1/(\d+)")  # The length of a name that follows the header.
# GNU's long name is an offset into the table of names.
# In a thin archive, it may name a regular archive, and be followed by a member's offset in that.
_LONG_NAME = re.compile(rb"/(\d+)(?::(\d+))?[ /]*")


class Entry(NamedTuple):
    """A member or a table, as stored. A thin archive's members are empty."""

    name: bytes
    header: int
    """The offset of its header."""
    start: int
    """The offset of its content. In a BSD archive, a long name lies between the two."""
    end: int

    @property
    def is_table(self) -> bool:
        return self.name in (b"/", b"//", b"/SYM64/") or self.name.startswith(BSD_INDEX)


class Member(NamedTuple):
    """`data[start:end]` is the member's content."""

    name: str
    data: Bytes
    start: int
    end: int
    file: str = ""
    """For a member of a thin archive, the file that holds it."""

    @property
    def magic(self) -> bytes:
        return self.data[self.start : self.start + len(MAGIC)]

    @property
    def is_elf(self) -> bool:
        return self.magic == MAGIC


def is_archive(data: Bytes) -> bool:
    return data[:8] in (REGULAR_MAGIC, THIN_MAGIC)


def read_entries(label: object, data: Bytes) -> Iterator[Entry]:
    thin = data[:8] == THIN_MAGIC
    position = len(REGULAR_MAGIC)
    while position < len(data):
        header = data[position : position + HEADER_SIZE]
        if header[END_FIELD] != b"`\n" or not header[SIZE_FIELD].strip().isdigit():
            raise InputError(label, f"the archive is cut off or damaged at byte {position}")
        start = position + HEADER_SIZE
        entry = Entry(header[NAME_FIELD].rstrip(), position, start, start + int(header[SIZE_FIELD]))
        if thin and not entry.is_table:
            entry = entry._replace(end=start)
        if long_name := _BSD_LONG_NAME.fullmatch(entry.name):
            content = start + int(long_name[1])
            entry = entry._replace(name=data[start:content].rstrip(b"\0"), start=content)
        if not entry.start <= entry.end <= len(data):
            raise InputError(label, "the archive is cut off")
        yield entry
        position = entry.end + entry.end % 2


def read_members(path: Path, data: Bytes) -> Iterator[Member]:
    long_names = b""
    nested: dict[Path, dict[int, Member]] = {}
    for entry in read_entries(path, data):
        name, _, start, end = entry
        if name == b"//":
            long_names = data[start:end]
        if entry.is_table:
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
            yield Member(text, content, 0, len(content), str(file))
            continue
        if file not in nested:
            nested[file] = _members_by_header(file)
        if int(long_name[2]) not in nested[file]:
            raise InputError(path, f"{text} has changed since it was added")
        yield nested[file][int(long_name[2])]._replace(file=str(file))


def _members_by_header(path: Path) -> dict[int, Member]:
    data = map_file(path)
    members = read_members(path, data) if data[:8] == REGULAR_MAGIC else ()
    return {member.start - HEADER_SIZE: member for member in members}
