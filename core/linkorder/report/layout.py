"""Where a program's functions lie: as it was linked, in another link of it, or under an order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.algorithms.prediction import FUNCTION_ALIGNMENT, Trace, predicted_misses
from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.ordering.binding import Binding
from linkorder.program.model import InputSection, Program
from linkorder.program.placement import count_pages, locate, marker_of


@dataclass(frozen=True)
class Layout:
    program: Program
    addresses: dict[int, int]
    """Each function's address here, by its address in `program`. Some may be missing."""

    @classmethod
    def as_linked(cls, program: Program) -> "Layout":
        return cls(program, {function.address: function.address for function in program.functions})

    @classmethod
    def of_binary(
        cls, program: Program, binary: Path, order: Sequence[InputSection] = ()
    ) -> "Layout":
        """`order`, which the binary is thought to follow, tells equal twins apart."""
        firsts = [function for unit in order for function in program.functions_in(unit)]
        functions = list(dict.fromkeys([*firsts, *program.functions]))
        linked = read_functions(ElfFile.open(binary))
        found = locate(map(marker_of, functions), linked)
        if None in found:  # Their sizes may have changed since the link.
            by_name = {(f.name, f.file): f.address for f in linked}
            found = [
                by_name.get((f.name, f.file)) if at is None else at
                for f, at in zip(functions, found, strict=True)
            ]
        pairs = reversed(list(zip(functions, found, strict=True)))
        return cls(program, {function.address: at for function, at in pairs if at is not None})

    @classmethod
    def of_order(cls, program: Program, order: Sequence[InputSection]) -> "Layout":
        """As a linker would make it: the order first, and then the rest as it was."""
        addresses, end = {}, program.sections[0].address
        for unit in dict.fromkeys([*order, *program.sections]):
            alignment = min(unit.address & -unit.address or FUNCTION_ALIGNMENT, FUNCTION_ALIGNMENT)
            start = end + -end % alignment
            for function in program.functions_in(unit):
                addresses[function.address] = start + function.address - unit.address
            end = start + unit.size
        return cls(program, addresses)

    def start_of(self, unit: InputSection) -> int | None:
        for function in self.program.functions_in(unit):
            if function.address in self.addresses:
                return self.addresses[function.address] - (function.address - unit.address)
        return None

    def node_starts(self, binding: Binding) -> list[int]:
        starts = ((self.start_of(node[0]), node[0].address) for node in binding.nodes)
        return [former if start is None else start for start, former in starts]

    def extents(self, functions: Sequence[Function]) -> list[tuple[int, int]]:
        """The address and size of those that are here."""
        return [
            (self.addresses[f.address], f.size) for f in functions if f.address in self.addresses
        ]

    def hot_pages(self, binding: Binding) -> int:
        return count_pages(self.extents([f for functions in binding.matches for f in functions]))

    def predicted_misses(self, binding: Binding) -> int | None:
        if not binding.problem.windows:
            return None
        return predicted_misses(Trace.of(binding.problem), self.node_starts(binding))
