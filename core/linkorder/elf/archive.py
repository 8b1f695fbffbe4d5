"""The objects inside static archives, regular and thin."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import InputError
from linkorder.files import Bytes, decode, map_file

REGULAR_MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
HEADER_SIZE = 60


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
    for name, start, end, is_table in read_entries(path, data):
        if name == b"//":
            long_names = data[start:end]
        if is_table:
            continue
        if name[:1] == b"/" and (offset := name[1:].rstrip(b" /")).isdigit():
            name = long_names[int(offset) : long_names.find(b"\n", int(offset))]
        text = decode(name.removesuffix(b"/"))
        if data[:8] == THIN_MAGIC:
            content = map_file(path.parent / text)
            yield Member(text, content, 0, len(content))
        else:
            yield Member(text, data, start, end)
