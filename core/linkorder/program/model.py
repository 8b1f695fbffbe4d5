"""A program's code, as the pieces that a linker can move."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError


class InputSection(NamedTuple):
    """An input section. Without function sections, that is all the code of an object."""

    address: int
    size: int
    name: str
    source: str
    """The object, as linkers name it: `main.o` or `libz.a(inflate.o)`."""
    movable: bool = True


@dataclass
class Program:
    sections: list[InputSection]
    """By address. None is empty."""
    functions: list[Function]
    sources: list[str] = field(default_factory=list)
    """The objects, in the order that the linker reads them."""

    def section_at(self, address: int) -> InputSection | None:
        index = bisect_right(self._addresses, address) - 1
        if index >= 0 and address < self.sections[index].address + self.sections[index].size:
            return self.sections[index]
        return None

    def functions_in(self, unit: InputSection) -> list[Function]:
        """By address, and global names before their aliases."""
        addresses, functions = self._functions_by_address
        first = bisect_right(addresses, unit.address - 1)
        last = bisect_right(addresses, unit.address + unit.size - 1, first)
        if last - first == 1:
            return functions[first:last]
        return sorted(functions[first:last], key=lambda f: (f.address, not f.binding, f.name))

    def has_own_name(self, unit: InputSection) -> bool:
        """Then only twins of its function share the section's name."""
        names = (function.name.removesuffix(".cold") for function in self.functions_in(unit))
        return any(unit.name.endswith(f".{name}") for name in names)

    @cached_property
    def by_name(self) -> dict[str, list[Function]]:
        """Functions of one name are in link order."""
        index: dict[str, list[Function]] = {}
        for function in self.functions:
            index.setdefault(function.name, []).append(function)
        return index

    @cached_property
    def repeated_sections(self) -> set[str]:
        """The section names that several units have."""
        uses = Counter(map(itemgetter(2), self.sections))
        return {section for section, count in uses.items() if count > 1}

    @cached_property
    def _addresses(self) -> list[int]:
        return [unit.address for unit in self.sections]

    @cached_property
    def _functions_by_address(self) -> tuple[list[int], list[Function]]:
        functions = sorted(self.functions, key=lambda function: function.address)
        return [function.address for function in functions], functions


def program_of_binary(path: Path) -> Program:
    """A linked file doesn't show its input sections, so each function counts as one."""
    elf = ElfFile.open(path)
    if elf.symbol_table is None:
        raise InputError(path, "it has no symbol table; give the file as it was before stripping")
    functions = read_functions(elf)
    units: list[InputSection] = []
    for function in sorted(functions, key=lambda function: (function.address, -function.size)):
        if not units or function.address >= units[-1].address + units[-1].size:
            units.append(InputSection(function.address, max(function.size, 1), "", str(path)))
    return Program(units, functions)
