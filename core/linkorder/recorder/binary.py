"""The binary of interest: its text, its functions, and whether it can be recorded."""

from pathlib import Path

import numpy as np

from linkorder.elf.file import (
    ET_DYN,
    ET_EXEC,
    PT_DYNAMIC,
    PT_INTERP,
    PT_LOAD,
    SHF_EXECINSTR,
    STB_GLOBAL,
    STB_WEAK,
    ElfFile,
)
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError, LinkOrderError
from linkorder.profile.match import number_duplicates
from linkorder.profile.model import FunctionId
from linkorder.recorder.compiler import MACHINES

_PF_X = 1
_DT_TEXTREL, _DT_FLAGS, _DT_FLAGS_1 = 22, 30, 0x6FFFFFFB
_DF_TEXTREL, _DF_1_PIE = 4, 0x8000000
_MAX_TEXT = 1 << 30
_PREFERENCE = {STB_GLOBAL: 0, STB_WEAK: 1}
_READ_AS_DATA = "__restore_rt"  # Unwinders know a signal frame by this function's bytes.


class CannotRecord(LinkOrderError):
    def __init__(self, binary: Path, reason: str) -> None:
        super().__init__(
            f"can't record {binary}: {reason}. A profile from `perf record` or "
            "`valgrind --tool=callgrind`, or a Clang PGO build, can take the recorder's place"
        )


class Binary:
    """An executable or a shared library. `symbols` is the same link with its symbol table."""

    def __init__(self, path: Path, symbols: Path) -> None:
        self.path = path.absolute()
        self.elf = elf = ElfFile.open(path)
        code = [row for row in elf.segments if row.type == PT_LOAD and row.flags & _PF_X]
        if elf.type not in (ET_EXEC, ET_DYN) or not code:
            raise InputError(path, "not an executable or a shared library")
        if elf.machine not in MACHINES or not elf.is_64_bit or elf.byte_order != "<":
            raise CannotRecord(path, "the recorder runs on x86-64 and AArch64 only")
        self.machine = MACHINES[elf.machine]
        self.text = max(code, key=lambda segment: segment.file_size)
        if self.text.file_size > _MAX_TEXT:
            raise CannotRecord(path, "it has over 1 GiB of code")
        tags = dict(elf.layout("WW").iter_unpack(self._segment(PT_DYNAMIC)))
        if _DT_TEXTREL in tags or tags.get(_DT_FLAGS, 0) & _DF_TEXTREL:
            raise CannotRecord(path, "it has text relocations")
        is_executable = elf.type == ET_EXEC or bool(tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE)
        self.needs_copy = is_executable and b"ld-linux" not in self._segment(PT_INTERP)
        """Only glibc's loader can bring the runtime into a process."""

        self._symbols = self._read_symbols(symbols)
        self._chosen = self._one_per_address()
        chosen = [self._symbols[number] for number in self._chosen]
        self.offsets = np.array([row.address - self.text.address for row in chosen], np.uint32)
        self.sizes = np.array([min(row.size, _MAX_TEXT) for row in chosen], np.uint32)

    def identify(self, indices: list[int]) -> list[FunctionId]:
        """The names of functions, given their positions in `offsets`."""
        rows = [self._symbols[self._chosen[index]] for index in indices]
        namesakes: dict[tuple[str, str], list[Function]] = {row[:2]: [] for row in rows}
        for row in self._symbols:
            if row[:2] in namesakes:
                namesakes[row[:2]].append(row)
        twins = {
            row: number
            for (_, file), group in namesakes.items()
            if len(group) > 1
            for number, row in enumerate(number_duplicates(group) if file else group, 1)
        }
        return [FunctionId(row.name, row.file, twins.get(row, 0)) for row in rows]

    def _segment(self, kind: int) -> bytes:
        found = (row for row in self.elf.segments if row.type == kind)
        return b"".join(self.elf.read(row.offset, row.file_size) for row in found)

    def _read_symbols(self, path: Path) -> list[Function]:
        twin = ElfFile.open(path)
        if twin.symbol_table is None:
            raise InputError(path, "has no symbol table; record a build that isn't stripped")
        # A probe at a wrong address would wreck the program.
        if not path.samefile(self.path) and _code(twin) != _code(self.elf):
            raise InputError(path, f"its code differs from that of {self.path}")
        return read_functions(twin)

    def _one_per_address(self) -> list[int]:
        """Positions in the symbol list, by address. A global name is preferred to its aliases."""
        start, end = self.text.address, self.text.address + self.text.file_size
        rows = self._symbols
        addresses = np.array([row.address for row in rows], np.uint64)
        ranks = np.array([_PREFERENCE.get(row.binding, 2) for row in rows])
        is_usable = np.array([row.name != _READ_AS_DATA for row in rows], bool)
        order = np.lexsort((ranks, addresses))
        order = order[(is_usable & (start <= addresses) & (addresses < end))[order]]
        if not len(order):
            raise InputError(self.path, "has no function symbols")
        chosen: list[int] = order[np.unique(addresses[order], return_index=True)[1]].tolist()
        return chosen


def _code(elf: ElfFile) -> list[tuple[int, bytes]]:
    code = (section for section in elf.sections if section.flags & SHF_EXECINSTR)
    return [(section.address, elf.contents(section)) for section in code]
