"""Works out which functions perf's names and addresses stand for."""

from functools import cached_property

from linkorder.elf.file import ET_EXEC
from linkorder.elf.functions import Function
from linkorder.profile.addresses import Symbolizer
from linkorder.profile.builder import UNNAMED
from linkorder.profile.file import ProfileFile
from linkorder.profile.match import match_functions
from linkorder.profile.model import FunctionId, Profile

_LOAD_ALIGNMENT = 4096
"""Every system loads a file at a multiple of this, whatever its page size."""
_WITNESSES = 3
"""This many functions have to be where the profile saw them, to show that it is this binary."""
_MIN_CROSSINGS = 3
_MIN_ENTRY_SHARE = 0.1


class Places:
    """Numbers the functions as perf shows them: by name, and by their entry's offset in its page.

    That offset doesn't depend on where a file is loaded, and it tells functions of one name apart.
    """

    def __init__(self, file: ProfileFile) -> None:
        self._file = file
        self._numbers: dict[tuple[FunctionId, int | None], int] = {}
        self._mappings: dict[tuple[int, int, int], None] = {}
        self._crossings = self._entries = 0

    def number(self, function: FunctionId | None, entry: int | None) -> int:
        if function is None:
            return UNNAMED
        key = function, None if entry is None else entry % _LOAD_ALIGNMENT
        return self._numbers.setdefault(key, len(self._numbers))

    def note_mapping(self, start: int, size: int, offset: int, path: str) -> bool:
        """Returns whether the mapping is of our binary, and so changes what addresses mean."""
        if self._is_binary(path):
            self._mappings[start, size, offset] = None
        return self._is_binary(path)

    def at_address(self, address: int, module: str) -> tuple[int, int | None]:
        """The function's number, and the offset into it."""
        self._file.profiled_binary()
        if module and not self._is_binary(module):
            return UNNAMED, None
        place = self._symbolizer.locate(self._in_binary(address))
        return (self.number(place.function, None), place.offset) if place else (UNNAMED, None)

    def note_crossing(self, is_to_entry: bool) -> None:
        """Counts a branch between two functions. In the right binary, many land on an entry."""
        self._crossings += 1
        self._entries += is_to_entry

    def names(self) -> dict[int, FunctionId]:
        if self._crossings >= _MIN_CROSSINGS and self._entries < _MIN_ENTRY_SHARE * self._crossings:
            raise self._file.error(f"its addresses don't fit {self._file.binary}")
        names = {number: function for (function, _), number in self._numbers.items()}
        return names | self._pinned() if self._file.binary else names

    def _pinned(self) -> dict[int, FunctionId]:
        """Exact IDs for functions of one name, if the binary has the profiled layout."""
        program = self._symbolizer.program
        wanted = [function for function, _ in self._numbers]
        matches = match_functions(Profile(wanted, samples=[1] * len(wanted)), program)
        pinned: dict[int, Function] = {}
        for number, ((_, entry), found) in enumerate(zip(self._numbers, matches, strict=True)):
            if found and entry is not None:
                there = {f.address: f for f in found if f.address % _LOAD_ALIGNMENT == entry}
                if not there:
                    return {}
                if len(there) == 1:
                    (pinned[number],) = there.values()
        if len(pinned) < _WITNESSES and not self._file.binary_ran:
            return {}
        return {
            number: self._symbolizer.identify(function)._replace(module=wanted[number].module)
            for number, function in pinned.items()
        }

    def _is_binary(self, path: str) -> bool:
        binary = self._file.binary
        return binary is not None and path.rpartition("/")[2] == binary.name

    def _in_binary(self, address: int) -> int:
        if self._symbolizer.elf.type == ET_EXEC:
            return address
        if not self._mappings:
            raise self._file.error(
                f"it doesn't say where {self._file.binary} was loaded; print it with "
                "`perf script --show-mmap-events`, or give perf.data itself"
            )
        for start, size, offset in reversed(self._mappings):
            if 0 <= address - start < size:
                return self._symbolizer.address_of(address - start + offset)
        return -1

    @cached_property
    def _symbolizer(self) -> Symbolizer:
        return Symbolizer(self._file.binary or self._file.profiled_binary())
