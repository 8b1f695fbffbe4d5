"""The files that a link read, noted so that the next link can find the objects that changed."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.archive import THIN_MAGIC, Member, is_archive, read_members
from linkorder.link.cache.signatures import Signature, signatures_of
from linkorder.support.files import map_file


class InputFile(NamedTuple):
    signatures: dict[str, Signature]
    """Of the file and, if it is a thin archive, of its members."""
    checksums: list[int]
    """Of each member of an archive, so that only the changed ones have to be examined."""
    shapes: str
    """Its profiled sections, as JSON that is parsed only if the file changes."""

    @classmethod
    def of(cls, path: str, shapes: str) -> "InputFile":
        """The signatures are taken first, so that a change made meanwhile shows the next time."""
        signatures = signatures_of([path])
        if path.endswith(".o"):  # Thousands of these would be slow to open.
            return cls(signatures, [], shapes)
        data = map_file(Path(path))
        if data[: len(THIN_MAGIC)] == THIN_MAGIC:
            signatures |= signatures_of(member.file for member in read_members(Path(path), data))
        checksums = list(map(_checksum, read_members(Path(path), data))) if is_archive(data) else []
        return cls(signatures, checksums, shapes)


def changed_members(path: str, old: InputFile, new: InputFile) -> Iterator[list[Member]]:
    """Groups the members by name, and yields each group that has a changed member.

    A loose object counts as its own only member.
    """
    data = map_file(Path(path))
    if not is_archive(data):
        yield [Member("", data, 0, len(data))]
        return
    unchanged = set(old.checksums)
    by_name: dict[str, list[Member]] = {}
    changed = {}
    for number, member in enumerate(read_members(Path(path), data)):
        name = Path(member.name).name
        by_name.setdefault(name, []).append(member)
        if unchanged.isdisjoint(new.checksums[number : number + 1]):
            changed[name] = by_name[name]
    yield from changed.values()


def _checksum(member: Member) -> int:
    content = memoryview(member.data)[member.start : member.end]
    return len(content) << 32 | zlib.crc32(content)
