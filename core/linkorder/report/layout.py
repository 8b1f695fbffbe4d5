"""Where a program's functions lie: in a plain link, an ordered link, or under an order list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.algorithms.prediction import FUNCTION_ALIGNMENT, Trace, predicted_misses
from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.ordering.binding import Binding
from linkorder.program.model import InputSection, Program
from linkorder.program.placement import count_hot_pages, locate_functions, start_of


@dataclass(frozen=True)
class Layout:
    program: Program
    addresses: dict[Function, int]
    """The address of each of `program`'s functions. One that wasn't found has no entry."""

    @classmethod
    def as_linked(cls, program: Program) -> "Layout":
        return cls(program, {function: function.address for function in program.functions})

    @classmethod
    def of_binary(
        cls, program: Program, binary: Path, order: Sequence[InputSection] = ()
    ) -> "Layout":
        """Reads the layout of `binary`, which is another link of the same objects.

        `order` is the order that it was linked in. It helps to tell duplicate local symbols apart.
        """
        return cls(program, locate_functions(program, read_functions(ElfFile.open(binary)), order))

    @classmethod
    def of_order(cls, program: Program, order: Sequence[InputSection]) -> "Layout":
        """Predicts what a linker would do: put `order` first, and then the rest as it was."""
        addresses = {}
        end = program.sections[0].address
        for section in dict.fromkeys([*order, *program.sections]):
            # A linked file doesn't give alignments, so take the largest that the address allows.
            alignment = math.gcd(section.address, FUNCTION_ALIGNMENT)
            start = end + -end % alignment
            for function in program.functions_in(section):
                addresses[function] = start + function.address - section.address
            end = start + section.size
        return cls(program, addresses)

    def node_starts(self, binding: Binding) -> list[int]:
        """Returns where each node starts. One that wasn't found keeps its plain address."""
        starts = []
        for first_section, *_ in binding.nodes:
            start = start_of(first_section, self.program, self.addresses)
            starts.append(first_section.address if start is None else start)
        return starts

    def hot_pages(self, binding: Binding) -> int:
        return count_hot_pages((f for found in binding.matches for f in found), self.addresses)

    def predicted_misses(self, binding: Binding) -> int | None:
        if not binding.problem.windows:
            return None
        return predicted_misses(Trace.of(binding.problem), self.node_starts(binding))
