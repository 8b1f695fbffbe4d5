"""Finds a profile's functions in a program that may have changed since it was profiled.

A function is looked up by its exact symbol, then without the suffixes that LTO and cloning
append, and last by its demangled name, which also leaves out Rust's hashes.
Its source file and its number then choose among duplicate local symbols. docs/profiles.md lists
the changes that a profile survives.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from linkorder.elf.functions import Function
from linkorder.profile.fit import Matches, own_modules
from linkorder.profile.identify import grouped, in_numbering_order
from linkorder.profile.model import LAST_DUPLICATE, FunctionId, Profile
from linkorder.profile.names import (
    BLOCK_SUFFIX,
    StableName,
    clone_kinds,
    is_demangled,
    is_library,
    is_rust_symbol,
    is_wildcard,
    stable_name,
)
from linkorder.program.model import Program

if TYPE_CHECKING:
    from linkorder.profile.demangle import DemangledIndex
    from linkorder.profile.rust import RustIndex

MAX_GUESSES = 8
"""A static function whose source file is gone matches those of its name, up to this many."""


def match_functions(profile: Profile, program: Program) -> Matches:
    finder = _Finder(profile, program)
    is_executable = "main" in program.by_name
    matches = [
        [] if is_executable and is_library(wanted.module) else finder.find(wanted)
        for wanted in profile.functions
    ]
    if patterns := [wanted.name for wanted in profile.functions if is_wildcard(wanted.name)]:
        from linkorder.profile.wildcards import expand_wildcards

        expanded = expand_wildcards(patterns, program, {f for found in matches for f in found})
        pairs = zip(profile.functions, matches, strict=True)
        matches = [found or expanded.get(wanted.name, []) for wanted, found in pairs]
    modules = own_modules(profile, matches, program)
    pairs = zip(profile.functions, matches, strict=True)
    return [found if wanted.module in modules else [] for wanted, found in pairs]


class _Finder:
    """Looks functions up. Its indexes are built on first use, since most names match exactly."""

    def __init__(self, profile: Profile, program: Program) -> None:
        self._profile, self._program = profile, program
        self._file_indexes: dict[str | StableName, dict[str, list[Function]]] = {}

    def find(self, wanted: FunctionId) -> list[Function]:
        found = self._find_symbol(wanted)
        if not found and is_rust_symbol(wanted.name):
            return self._rust.find(wanted)
        # The tools that name a module also demangle, and may shorten `f(int)` to `f`.
        may_be_demangled = wanted.module or is_demangled(wanted.name)
        if found or not may_be_demangled or wanted.name.startswith("_Z"):
            return found
        if symbols := self._demangled.with_parameters(wanted.name):
            return [f for name in symbols for f in self._find_symbol(wanted._replace(name=name))]
        symbols = self._demangled.without_parameters(wanted.name)
        found = [f for name in symbols for f in self._by_stable_name.get(StableName(name), [])]
        return found or (self._rust.find(wanted) if "::" in wanted.name else [])

    def _find_symbol(self, wanted: FunctionId) -> list[Function]:
        found = self._in_file(wanted) if wanted.file else self._in_any_file(wanted.name)
        is_list = self._profile.is_order_list
        if wanted.duplicate == LAST_DUPLICATE:
            return self._in_link_order(found)[-1:]
        if wanted.duplicate and (len(found) > 1 or is_list):
            return self._numbered(found, wanted)[wanted.duplicate - 1 : wanted.duplicate]
        if wanted.file or wanted.module or is_list or len(found) < 2:
            return found
        # The recorder, BOLT and profile sections give every static function a file or a number,
        # so this one was global.
        return [function for function in found if not function.file] or found

    def _in_any_file(self, name: str) -> list[Function]:
        if exact := self._program.by_name.get(name):
            return exact
        return _cloned_alike(self._by_stable_name.get(self._stable_name(name), []), name)

    def _in_file(self, wanted: FunctionId) -> list[Function]:
        name, stable = wanted.name, self._stable_name(wanted.name)
        if exact := self._by_file(name, self._program.by_name.get(name, [])).get(wanted.file):
            return exact
        similar = self._by_stable_name.get(stable, [])
        by_file = self._by_file(stable, similar)
        if wanted.file in by_file:
            return _cloned_alike(by_file[wanted.file], name)
        # It may be global: LTO promotes static functions under a new name, and callgrind gives
        # global functions a file too.
        globals_ = [f for f in by_file.get("", []) if f.name != name or wanted.module]
        if globals_ or len(similar) > MAX_GUESSES:
            return _cloned_alike(globals_, name)
        # It has moved, most likely to a file that the profile doesn't mention.
        moved = [f for f in similar if f.file and f.file not in self._profiled_files]
        return _cloned_alike(moved or similar, name)

    def _stable_name(self, name: str) -> StableName:
        """In a program without basic-block sections, a block's name stands for its function."""
        stable = stable_name(name)
        if stable.part.startswith(BLOCK_SUFFIX) and not self._has_block_sections:
            return StableName(stable.function)
        return stable

    def _by_file(
        self, name: str | StableName, functions: list[Function]
    ) -> dict[str, list[Function]]:
        """The functions of one name by source file, and by object, as profile sections say."""
        if name not in self._file_indexes:
            by_object = grouped(functions, self._object_of)
            self._file_indexes[name] = by_object | grouped(functions, lambda f: f.file)
        return self._file_indexes[name]

    def _numbered(self, found: list[Function], wanted: FunctionId) -> list[Function]:
        """The functions that `wanted.duplicate` counts, in the order that it counts them."""
        if wanted.file:
            return in_numbering_order(found, wanted.file)
        statics = [function for function in found if not function.binding] or found
        by_address = in_numbering_order(statics, wanted.file)
        # A person counts in link order, from which a linker's own sorting may depart.
        return self._in_link_order(by_address) if self._profile.is_order_list else by_address

    def _in_link_order(self, functions: list[Function]) -> list[Function]:
        if len(functions) < 2:
            return functions
        return sorted(functions, key=lambda f: self._object_positions.get(self._object_of(f), 0))

    def _object_of(self, function: Function) -> str:
        section = self._program.section_at(function.address)
        return section.source if section else "?"

    @cached_property
    def _object_positions(self) -> dict[str, int]:
        return {source: position for position, source in enumerate(self._program.sources)}

    @cached_property
    def _profiled_files(self) -> set[str]:
        return {function.file for function in self._profile.functions}

    @cached_property
    def _by_stable_name(self) -> dict[StableName, list[Function]]:
        return grouped(self._program.functions, lambda function: stable_name(function.name))

    @cached_property
    def _has_block_sections(self) -> bool:
        return any(name.part.startswith(BLOCK_SUFFIX) for name in self._by_stable_name)

    @cached_property
    def _demangled(self) -> "DemangledIndex":
        from linkorder.profile.demangle import DemangledIndex

        return DemangledIndex(name.function for name in self._by_stable_name)

    @cached_property
    def _rust(self) -> "RustIndex":
        from linkorder.profile.rust import RustIndex

        return RustIndex(self._program.functions, self._profile.functions)


def _cloned_alike(functions: list[Function], name: str) -> list[Function]:
    """Those that the compiler cloned in the same way as `name`, or else all of them."""
    kinds = clone_kinds(name)
    return [function for function in functions if clone_kinds(function.name) == kinds] or functions
