"""Finds a profile's functions in a program that may have changed since."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from linkorder.elf.functions import Function
from linkorder.profile.fit import Matches, own_modules
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import is_demangled, is_library, lasting_name, split_suffixes
from linkorder.program.model import Program

if TYPE_CHECKING:
    from linkorder.profile.demangle import Demangled

__all__ = ["Matches", "identify", "is_order_list", "match_functions", "number_duplicates"]

MAX_GUESSES = 8
"""A static function whose file is gone isn't looked for among more namesakes than this."""

Key = TypeVar("Key", bound=Hashable)


def match_functions(profile: Profile, program: Program) -> Matches:
    finder = _Finder(profile, program)
    is_executable = "main" in program.by_name
    matches = [
        [] if is_executable and is_library(wanted.module) else finder.find(wanted)
        for wanted in profile.functions
    ]
    own = own_modules(profile, matches, program)
    return [f if w.module in own else [] for w, f in zip(profile.functions, matches, strict=True)]


def is_order_list(profile: Profile) -> bool:
    return not (profile.calls or profile.samples or profile.windows)


def identify(function: Function, program: Program) -> FunctionId:
    """The name by which a profile finds this function again, and no other."""
    twins = [twin for twin in program.by_name[function.name] if twin.file == function.file]
    twins = number_duplicates(twins) if function.file else sorted(twins, key=lambda f: f.address)
    return FunctionId(function.name, function.file, twins.index(function) + 1 if twins[1:] else 0)


def number_duplicates(twins: list[Function]) -> list[Function]:
    """Functions of one name and file, in the order that `FunctionId.duplicate` counts them.

    Size comes first because ordering a program reorders GNU ld's symbol table.
    """
    return sorted(twins, key=lambda function: function.size)


class _Finder:
    def __init__(self, profile: Profile, program: Program) -> None:
        self._profile, self._program = profile, program
        self._is_list = is_order_list(profile)
        self._by_file: dict[object, dict[str, list[Function]]] = {}

    def find(self, wanted: FunctionId) -> list[Function]:
        found = self._find_symbol(wanted)
        if found or not (wanted.module or is_demangled(wanted.name)):
            return found
        if wanted.name.startswith("_Z"):
            return []
        if symbols := self._demangled.with_parameters(wanted.name):
            return [f for name in symbols for f in self._find_symbol(wanted._replace(name=name))]
        symbols = self._demangled.without_parameters(wanted.name)
        return [f for name in symbols for f in self._by_lasting_name.get((name, False), [])]

    def _find_symbol(self, wanted: FunctionId) -> list[Function]:
        found = self._in_file(wanted) if wanted.file else self._anywhere(wanted.name)
        if wanted.duplicate < 0:
            return self._in_link_order(found)[-1:]
        if wanted.duplicate and (len(found) > 1 or self._is_list):
            return self._numbered(found, wanted)[wanted.duplicate - 1 : wanted.duplicate]
        if wanted.file or wanted.module or self._is_list or len(found) < 2:
            return found
        return [function for function in found if not function.file] or found

    def _anywhere(self, name: str) -> list[Function]:
        if exact := self._program.by_name.get(name):
            return exact
        return _most_alike(self._by_lasting_name.get(lasting_name(name), []), name)

    def _in_file(self, wanted: FunctionId) -> list[Function]:
        name, file = wanted[:2]
        if exact := self._files_of(name, self._program.by_name.get(name, [])).get(file):
            return exact
        similar = self._by_lasting_name.get(lasting_name(name), [])
        by_file = self._files_of(lasting_name(name), similar)
        if file in by_file:
            return _most_alike(by_file[file], name)
        # LTO made it global, or its tool gives every function a file.
        fileless = [f for f in by_file.get("", []) if f.name != name or wanted.module]
        if fileless or len(similar) > MAX_GUESSES:
            return _most_alike(fileless, name)
        # It has moved, most likely to a file that the profile doesn't know.
        moved = [f for f in similar if f.file and f.file not in self._known_files]
        return _most_alike(moved or similar, name)

    def _files_of(self, key: object, functions: list[Function]) -> dict[str, list[Function]]:
        """By source file, and also by object, which is all that profile sections know."""
        if key not in self._by_file:
            self._by_file[key] = _grouped(functions, self._source_of) | _grouped(
                functions, lambda function: function.file
            )
        return self._by_file[key]

    def _numbered(self, found: list[Function], wanted: FunctionId) -> list[Function]:
        if wanted.file:
            return number_duplicates(found)
        statics = [function for function in found if not function.binding] or found
        # BOLT counts by address, which a linker's own sorting can make differ from link order.
        by_address = sorted(statics, key=lambda function: function.address)
        return self._in_link_order(by_address) if self._is_list else by_address

    def _in_link_order(self, functions: list[Function]) -> list[Function]:
        if len(functions) < 2:
            return functions
        return sorted(functions, key=lambda f: self._source_numbers.get(self._source_of(f), 0))

    def _source_of(self, function: Function) -> str:
        unit = self._program.section_at(function.address)
        return unit.source if unit else "?"

    @cached_property
    def _source_numbers(self) -> dict[str, int]:
        return {source: number for number, source in enumerate(self._program.sources)}

    @cached_property
    def _known_files(self) -> set[str]:
        return {function.file for function in self._profile.functions}

    @cached_property
    def _by_lasting_name(self) -> dict[tuple[str, bool], list[Function]]:
        return _grouped(self._program.functions, lambda function: lasting_name(function.name))

    @cached_property
    def _demangled(self) -> "Demangled":
        from linkorder.profile.demangle import Demangled

        return Demangled(name for name, _ in self._by_lasting_name)


def _most_alike(functions: list[Function], name: str) -> list[Function]:
    """Those that were cloned in the same way as `name`, if there are any."""
    words = split_suffixes(name)[1]
    return [f for f in functions if split_suffixes(f.name)[1] == words] or functions


def _grouped(
    functions: Iterable[Function], key: Callable[[Function], Key]
) -> dict[Key, list[Function]]:
    groups: dict[Key, list[Function]] = {}
    for function in functions:
        groups.setdefault(key(function), []).append(function)
    return groups
