"""Tells whether a target is ordered, from its binary as it is on disk now.

The link history only says what linkorder once linked. The build may since have linked the target
again without linkorder. So each link leaves a checksum of its machine code, and the history is
believed only while the binary still has that code. Stripping a binary or editing its RPATH moves
no code, and leaves it ordered.
"""

import os
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from linkorder.config import Config, Settings, load_config
from linkorder.elf.file import (
    PF_X,
    PT_LOAD,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_NOBITS,
    ElfFile,
    Section,
    Segment,
)
from linkorder.errors import InputError, LinkOrderError
from linkorder.link.history import CodeDigest, LastLink, Outcome, newest_links, read_history

TEMPORARY = (
    "an unfinished `linkorder build` left it compiled for measuring, not for use; "
    "run `linkorder build` again"
)
REPLACED = (
    "its code isn't what linkorder last linked, so it was linked without linkorder or changed "
    "since; `linkorder build` restores the order"
)


def status_of(link: LastLink) -> Outcome:
    """The outcome of `link` if that still holds for the binary, or else why it isn't ordered."""
    if link.code and not has_code(Path(link.output), link.code):
        return Outcome(reason=REPLACED)
    if link.outcome.ordered or link.outcome.reason == TEMPORARY:
        return link.outcome
    failure = link.training_failure()
    return Outcome(reason=f"training failed: {failure}") if failure else link.outcome


def symbols_of(link: LastLink) -> Path:
    """The file whose symbol table describes the target's binary as it is now.

    Raises for a binary that an unfinished build left, since it isn't the program that ships.
    """
    reason = status_of(link).reason
    if reason == TEMPORARY:
        raise LinkOrderError(f"{link.output} can't be used: {reason}")
    is_kept = reason != REPLACED and has_kept_symbols(link)
    return Path(link.symbols if is_kept else link.output)


def has_kept_symbols(link: LastLink) -> bool:
    """False if the link kept no copy with symbols, or if that has been deleted or damaged."""
    try:
        return bool(ElfFile.open(Path(link.symbols)).symbol_names)
    except (InputError, FileNotFoundError):
        return False


def linked_targets(build: Path, config: Config) -> list[tuple[LastLink, Settings]]:
    """The newest link of each target that `config` has an entry for, sorted by name."""
    path = os.path.realpath(config.path)
    own = [link for link in read_history(build) if os.path.realpath(link.config) == path]
    return with_settings(newest_links(own).values())


def with_settings(links: Iterable[LastLink]) -> list[tuple[LastLink, Settings]]:
    """Each link with its target's settings as they are now. Those without an entry are left out."""
    config_at = cache(load_config)
    found = []
    for link in links:
        if settings := config_at(Path(link.config)).settings_for(link.target, link.variant):
            found.append((link, settings))
    return found


def code_digest_of(binary: Path) -> CodeDigest:
    """Where the binary's machine code lies in memory, and a checksum of it."""
    elf = ElfFile.open(binary)
    flags = SHF_ALLOC | SHF_EXECINSTR
    parts: list[Section | Segment] = [
        section
        for section in elf.sections
        if section.flags & flags == flags and section.size and section.type != SHT_NOBITS
    ]
    if not elf.sections:
        # Segments are the second choice, since they may also hold the RPATH and the ELF header.
        parts = [one for one in elf.segments if one.type == PT_LOAD and one.flags & PF_X]
    ranges, checksum = [], 0
    for part in parts:
        size = part.size if isinstance(part, Section) else part.file_size
        ranges.append((part.address, size))
        checksum = zlib.crc32(elf.view(part.offset, size), checksum)
    return CodeDigest(ranges, checksum)


def has_code(binary: Path, code: CodeDigest) -> bool:
    """Finds the code through the segments, because some tools strip the section headers too."""
    checksum = 0
    try:
        elf = ElfFile.open(binary)
        loaded = [segment for segment in elf.segments if segment.type == PT_LOAD]
        for address, size in code.ranges:
            for segment in loaded:
                start = address - segment.address
                if 0 <= start <= segment.file_size - size:
                    checksum = zlib.crc32(elf.view(segment.offset + start, size), checksum)
                    break
    except InputError:  # It is cut off, or no longer an ELF file.
        return False
    return checksum == code.checksum
