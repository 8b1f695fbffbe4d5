"""Finds a profile's functions in a program that may have changed since."""

from functools import cached_property

from linkorder.elf.functions import Function
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import is_common, lasting_name
from linkorder.program import Program

Matches = list[list[Function]]
"""For each function of a profile, the program's functions that it stands for."""


def match_functions(profile: Profile, program: Program) -> Matches:
    finder = _Finder(program, is_list=is_order_list(profile))
    return [finder.find(function) for function in profile.functions]


def is_order_list(profile: Profile) -> bool:
    return not (profile.calls or profile.samples or profile.windows)


def match_share(profile: Profile, matches: Matches) -> float:
    """The share of the profile's functions that were found, less those of every program."""
    found = [bool(functions) for functions in matches]
    own = [hit for hit, f in zip(found, profile.functions, strict=True) if not is_common(f.name)]
    counted = own or found
    return sum(counted) / len(counted) if counted else 0.0


class _Finder:
    def __init__(self, program: Program, is_list: bool) -> None:
        self._program = program
        self._is_list = is_list

    def find(self, wanted: FunctionId) -> list[Function]:
        exact = self._program.by_name.get(wanted.name, [])
        found = self._in_file(exact, wanted.file)
        if not found:
            similar = self._by_lasting_name.get(lasting_name(wanted.name), [])
            found = self._in_file(similar, wanted.file) or exact or similar
        if wanted.twin and len(found) > 1:
            twins = number_twins(found) if wanted.file else found
            return twins[-1:] if wanted.twin < 0 else twins[wanted.twin - 1 : wanted.twin]
        if not wanted.file and not self._is_list:
            return [function for function in found if not function.file] or found
        return found

    def _in_file(self, functions: list[Function], file: str) -> list[Function]:
        if not file:
            return functions
        return [f for f in functions if f.file == file or self._source_of(f) == file]

    def _source_of(self, function: Function) -> str | None:
        unit = self._program.unit_at(function.address)
        return unit.source if unit else None

    @cached_property
    def _by_lasting_name(self) -> dict[tuple[str, bool], list[Function]]:
        index: dict[tuple[str, bool], list[Function]] = {}
        for function in self._program.functions:
            index.setdefault(lasting_name(function.name), []).append(function)
        return index


def number_twins(twins: list[Function]) -> list[Function]:
    """Functions of one name and file, in the order that `FunctionId.twin` counts them.

    Size comes first because ordering a program reorders GNU ld's symbol table.
    """
    return sorted(twins, key=lambda function: function.size)
