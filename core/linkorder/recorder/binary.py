"""The binary to record: where its code lies, its functions, and whether it can be recorded."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.enums import ENUM_DT_FLAGS, ENUM_DT_FLAGS_1, ENUM_SH_TYPE_BASE

from linkorder.elf.file import ET_DYN, ET_EXEC, PT_INTERP, ElfFile
from linkorder.elf.functions import read_functions
from linkorder.elf.runtime_tables import read_dynamic_tags
from linkorder.errors import InputError, LinkOrderError
from linkorder.profile.identify import identify
from linkorder.profile.model import FunctionId
from linkorder.profile.names import stable_name
from linkorder.recorder.code import MAX_CODE_RANGES, MAX_CODE_SPAN, CodeRange, read_code
from linkorder.recorder.compiler import MACHINES
from linkorder.recorder.entries import choose_entries

_GNU_HASH_HEADER_SIZE = 16


class CannotRecord(LinkOrderError):
    def __init__(self, binary: Path, reason: str) -> None:
        super().__init__(
            f"can't record {binary}: {reason}. A profile from `perf record` or "
            "`valgrind --tool=callgrind`, or a Clang PGO build, can take the recorder's place"
        )


class FileIdentity(NamedTuple):
    """Changes when a file is replaced or written to."""

    device: int
    inode: int
    file_size: int
    modified: int


def identity_of(path: Path) -> FileIdentity:
    status = path.stat()
    return FileIdentity(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns % 2**64)


class Binary:
    """An executable or a shared library. `symbols` is the same link with its symbol table."""

    def __init__(self, path: Path, symbols: Path) -> None:
        self.path = path.absolute()
        self.identity = identity_of(path)
        elf, unstripped = ElfFile.open(path), ElfFile.open(symbols)
        self.machine = _machine(path, elf)
        if unstripped.symbol_table is None:
            raise InputError(symbols, "has no symbol table; record a build that isn't stripped")
        self.code = read_code(elf, unstripped)
        # A tracepoint at a wrong address would wreck the program.
        if not symbols.samefile(path) and not _has_same_code(self.code, unstripped):
            raise InputError(symbols, f"its code differs from that of {path}")

        tags = {tag: n for tag, n in read_dynamic_tags(unstripped) if isinstance(n, int)}
        if "DT_TEXTREL" in tags or tags.get("DT_FLAGS", 0) & ENUM_DT_FLAGS["DF_TEXTREL"]:
            raise CannotRecord(path, "it has text relocations")
        is_pie = tags.get("DT_FLAGS_1", 0) & ENUM_DT_FLAGS_1["DF_1_PIE"]
        self.needs_copy = bool(elf.type == ET_EXEC or is_pie) and not _has_glibc_loader(elf)
        """Only glibc's loader can bring the runtime into an unchanged executable."""

        self.export_filter = _export_filter(unstripped)
        self.has_asan_options = b"\0__asan_default_options\0" in unstripped.symbol_names
        self._functions = read_functions(unstripped)
        self._entries = choose_entries(self._functions, self.code, elf)
        self.unwind_lookup = 0
        """The address of the function that runtime/unwind.c replaces in a static executable."""
        if self.needs_copy:
            lookups = (f.address for f in self._functions if f.name == "_dl_find_object")
            self.unwind_lookup = next(lookups, 0)
            self._entries = [f for f in self._entries if f.address != self.unwind_lookup]
        if not self._entries:
            raise InputError(path, "has no function symbols")
        self.start = self.code[0].address
        """The lowest address of code. The runtime and its log give places as offsets from it."""
        if self.code[-1].end - self.start > MAX_CODE_SPAN or len(self.code) > MAX_CODE_RANGES:
            raise CannotRecord(path, "its code is spread over more than 1 GiB or 64 segments")
        self.offsets = np.array([entry.address - self.start for entry in self._entries], np.uint32)
        self.sizes = np.array([min(f.size, MAX_CODE_SPAN) for f in self._entries], np.uint32)

    def is_part(self, index: int) -> bool:
        """Whether this is a part such as `f.cold`, which is entered by a jump and not a call."""
        return bool(stable_name(self._entries[index].name).part)

    def identify(self, indices: list[int]) -> list[FunctionId]:
        """The names that a profile gives to the functions at these positions in `offsets`."""
        return identify([self._entries[index] for index in indices], self._functions)


def _machine(path: Path, elf: ElfFile) -> str:
    if elf.type not in (ET_EXEC, ET_DYN):
        raise InputError(path, "not an executable or a shared library")
    if elf.machine not in MACHINES or not elf.is_64_bit or elf.byte_order != "<":
        raise CannotRecord(path, "the recorder runs on x86-64 and AArch64 only")
    return MACHINES[elf.machine]


def _export_filter(elf: ElfFile) -> int:
    """What `export_filter` in runtime/loader.c reads from the loaded binary."""
    for section in elf.sections:
        if section.type == ENUM_SH_TYPE_BASE["SHT_GNU_HASH"]:
            return int.from_bytes(elf.read(section.offset + _GNU_HASH_HEADER_SIZE, 8), "little")
    return 0


def _has_glibc_loader(elf: ElfFile) -> bool:
    loaders = (segment for segment in elf.segments if segment.type == PT_INTERP)
    return any(b"ld-linux" in elf.read(loader.offset, loader.file_size) for loader in loaders)


def _has_same_code(code: list[CodeRange], elf: ElfFile) -> bool:
    # Bytes compare many times quicker than memory views do.
    theirs = [(part.address, bytes(part.content)) for part in read_code(elf, elf)]
    return theirs == [(part.address, bytes(part.content)) for part in code]
