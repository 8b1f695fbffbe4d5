"""A program's code: the input sections that a linker can move, and the functions in them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError


class InputSection(NamedTuple):
    """A section of an object file. Without function sections, it holds all the object's code."""

    address: int
    size: int
    name: str
    source: str
    """The object, as linkers name it: `main.o` or `libz.a(inflate.o)`."""
    movable: bool = True


@dataclass
class Program:
    sections: list[InputSection]
    """Sorted by address, and without the empty ones."""
    functions: list[Function]
    sources: list[str] = field(default_factory=list)
    """The objects, in the order that the linker reads them."""

    def section_at(self, address: int) -> InputSection | None:
        index = bisect_right(self._section_addresses, address) - 1
        if index < 0:
            return None
        section = self.sections[index]
        return section if address < section.address + section.size else None

    def section_before(self, section: InputSection) -> InputSection | None:
        index = bisect_left(self._section_addresses, section.address)
        return self.sections[index - 1] if index else None

    def functions_in(self, section: InputSection) -> list[Function]:
        """Sorted by address, with global names before their local aliases."""
        addresses, functions = self._functions_by_address
        first = bisect_left(addresses, section.address)
        last = bisect_left(addresses, section.address + section.size, first)
        if last - first == 1:
            return functions[first:last]
        return sorted(functions[first:last], key=lambda f: (f.address, not f.binding, f.name))

    def is_named_after_function(self, section: InputSection) -> bool:
        """Whether it is called like `.text.NAME`, for a function NAME in it."""
        names = (function.name.removesuffix(".cold") for function in self.functions_in(section))
        return any(section.name.endswith(f".{name}") for name in names)

    @cached_property
    def by_name(self) -> dict[str, list[Function]]:
        """The functions of each name, in the order of the symbol table."""
        index: dict[str, list[Function]] = {}
        for function in self.functions:
            index.setdefault(function.name, []).append(function)
        return index

    @cached_property
    def name_counts(self) -> Counter[str]:
        """How many input sections have each name."""
        return Counter(map(attrgetter("name"), self.sections))

    @cached_property
    def _section_addresses(self) -> list[int]:
        return [section.address for section in self.sections]

    @cached_property
    def _functions_by_address(self) -> tuple[list[int], list[Function]]:
        functions = sorted(self.functions, key=attrgetter("address"))
        return [function.address for function in functions], functions


def program_of_binary(path: Path) -> Program:
    """A linked file doesn't show its input sections, so each function counts as one."""
    elf = ElfFile.open(path)
    if elf.symbol_table is None:
        raise InputError(path, "it has no symbol table; give the file as it was before stripping")
    functions = read_functions(elf)
    sections: list[InputSection] = []
    end = 0
    for function in sorted(functions, key=lambda function: (function.address, -function.size)):
        if function.address >= end:
            sections.append(InputSection(function.address, max(function.size, 1), "", str(path)))
            end = function.address + max(function.size, 1)
    return Program(sections, functions)
