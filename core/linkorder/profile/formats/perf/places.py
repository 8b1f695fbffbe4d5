"""Works out which functions the names and addresses in perf's output stand for."""

from bisect import bisect_right, insort
from functools import cache, cached_property
from typing import NamedTuple

from linkorder.elf.file import ET_EXEC
from linkorder.elf.functions import Function
from linkorder.profile.addresses import Symbolizer
from linkorder.profile.builder import UNNAMED
from linkorder.profile.file import ProfileFile
from linkorder.profile.formats.perf.lines import UNKNOWN, Frame
from linkorder.profile.match import match_functions
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import function_in, is_library

NO_SYMBOL = -2
"""The place of the program's own code where perf found no symbol, as in a stripped binary."""

_LOAD_ALIGNMENT = 4096
"""Every system loads a file at a multiple of this, whatever its page size."""
_KERNEL_START = 0xFFFF << 48
_LOWEST_PIE_ADDRESS = 1 << 32
_MIN_WITNESSES = 3
"""This many functions have to be where the profile saw them, to show that it is of this binary."""
_MIN_CROSSINGS = 3
_MIN_ENTRY_SHARE = 0.1
_MAX_STRAY_OFFSETS = 0.02


class _Place(NamedTuple):
    function: FunctionId
    entry: int | None
    """The offset of the function's entry in its page, which is the same wherever it is loaded."""


class Mapping(NamedTuple):
    """A process had `size` bytes of the binary, from the file's `offset` on, at `start`."""

    start: int
    size: int
    offset: int


class Places:
    """Numbers the places that perf's frames are in. `functions` names them at the end.

    A place is a function as perf shows it. perf gives overloads and duplicate local symbols the
    same name, so a place also notes where the function starts.
    """

    def __init__(self, file: ProfileFile) -> None:
        self._file = file
        self._numbers: dict[_Place, int] = {}
        self._function_in = cache(function_in)
        self._mappings: list[Mapping] = []
        self._prints_offsets = False
        self._crossings = self._crossings_to_entry = 0

    def locate(self, frame: Frame) -> tuple[int, int | None]:
        """The number of the frame's place, and the offset into its function if that is known."""
        address = frame.address
        if address is not None and address >= _KERNEL_START:
            return UNNAMED, None
        if function := self._function_in(frame.module, frame.name):
            entry = None if address is None or frame.offset is None else address - frame.offset
            return self._number(function, entry), frame.offset
        if address is not None and not frame.name:
            return self._at_address(address, frame.module)
        is_own = frame.name == UNKNOWN and self._is_program(frame.module)
        return NO_SYMBOL if is_own else UNNAMED, None

    def is_binary(self, path: str) -> bool:
        binary = self._file.binary
        name = path.removesuffix(" (deleted)").rpartition("/")[2]
        return binary is not None and name == binary.name

    def note_mapping(self, mapping: Mapping) -> None:
        insort(self._mappings, mapping)

    def note_crossing(self, is_to_entry: bool) -> None:
        """Counts a branch between two functions. In the right binary, many land on an entry."""
        self._crossings += 1
        self._crossings_to_entry += is_to_entry

    def study_addresses(self, frames: list[Frame]) -> None:
        """Learns from some frames without names how their addresses are to be read.

        In call chains, some versions of perf print offsets into each module's file instead of
        addresses. Those mean nothing unless the module is printed too.
        """
        self._file.profiled_binary()
        low = [f for f in frames if _LOAD_ALIGNMENT <= (f.address or 0) < self._lowest_address]
        self._prints_offsets = any(self.is_binary(frame.module) for frame in low)
        if sum(not frame.module for frame in low) > _MAX_STRAY_OFFSETS * len(frames):
            raise self._file.error(
                "its call chains don't say which file each address is in; "
                "print them again with the field sym or dso"
            )

    def functions(self) -> dict[int, FunctionId]:
        few_entries = self._crossings_to_entry < _MIN_ENTRY_SHARE * self._crossings
        if few_entries and self._crossings >= _MIN_CROSSINGS:
            raise self._file.error(f"its addresses don't fit {self._file.binary}")
        functions = {number: place.function for place, number in self._numbers.items()}
        return functions | self._identified_by_entry() if self._file.binary else functions

    def _number(self, function: FunctionId, entry: int | None) -> int:
        place = _Place(function, None if entry is None else entry % _LOAD_ALIGNMENT)
        return self._numbers.setdefault(place, len(self._numbers))

    def _is_program(self, path: str) -> bool:
        if self._file.binary:
            return self.is_binary(path)
        return path.startswith("/") and not is_library(path) and not path.endswith(".map")

    def _at_address(self, address: int, module: str) -> tuple[int, int | None]:
        self._file.profiled_binary()
        if module and not self.is_binary(module):
            return UNNAMED, None
        found = self._symbolizer.locate(self._address_in_binary(address, module))
        return (self._number(found.function, None), found.offset) if found else (UNNAMED, None)

    def _address_in_binary(self, address: int, module: str) -> int:
        """The address that the binary's symbols use for a printed one, or -1 if it has none."""
        symbolizer = self._symbolizer
        if module and (self._prints_offsets or address < self._lowest_address):
            return symbolizer.address_of(address)
        if symbolizer.elf.type == ET_EXEC:
            return address
        if not self._mappings:
            raise self._file.error(
                f"it doesn't say where {self._file.binary} was loaded; print it again with the "
                "field sym or with --show-mmap-events, or give perf.data itself"
            )
        nearest = self._mappings[bisect_right(self._mappings, address, key=lambda m: m.start) - 1]
        if 0 <= address - nearest.start < nearest.size:
            return symbolizer.address_of(address - nearest.start + nearest.offset)
        return -1

    def _identified_by_entry(self) -> dict[int, FunctionId]:
        """Exact IDs for the places, if our binary has every function where perf saw it."""
        places = list(self._numbers)
        profile = Profile([place.function for place in places], samples=[1] * len(places))
        matches = match_functions(profile, self._symbolizer.program)
        exact: dict[int, Function] = {}
        for number, (place, found) in enumerate(zip(places, matches, strict=True)):
            if found and place.entry is not None:
                there = {f.address: f for f in found if f.address % _LOAD_ALIGNMENT == place.entry}
                if not there:
                    return {}
                if len(there) == 1:
                    (exact[number],) = there.values()
        if len(exact) < _MIN_WITNESSES and not self._file.binary_ran:
            return {}
        identify = self._symbolizer.identify
        return {
            number: identify(function)._replace(module=places[number].function.module)
            for number, function in exact.items()
        }

    @cached_property
    def _lowest_address(self) -> int:
        """No process has the binary's code below this address."""
        elf = self._symbolizer.elf
        return self._symbolizer.address_of(0) if elf.type == ET_EXEC else _LOWEST_PIE_ADDRESS

    @cached_property
    def _symbolizer(self) -> Symbolizer:
        return Symbolizer(self._file.binary or self._file.profiled_binary())
