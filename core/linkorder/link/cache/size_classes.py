"""Which profiled code may change size without a new plan."""

from collections import Counter

from linkorder.elf.functions import Function
from linkorder.ordering.binding import Binding
from linkorder.ordering.compute import uses_size_classes
from linkorder.profile.names import base_name
from linkorder.program.model import InputSection


class Leeway:
    def __init__(self, binding: Binding, algorithm: str) -> None:
        self._program = program = binding.program
        self._is_rough = uses_size_classes(binding.problem, algorithm)
        # A profile tells twins apart by their sizes.
        self._twins = {
            base_name(wanted.name) for wanted in binding.profile.functions if wanted.duplicate
        }
        repeated = {n for n, c in program.name_counts.items() if c > 1} if self._is_rough else ()
        self._uses = Counter((u.name, u.source) for u in program.sections if u.name in repeated)
        alone = (node[0] for node in binding.nodes if len(node) == 1 and self._is_rough)
        self.resizable = set(filter(self._is_one_function, alone))
        fixed = (unit for node in binding.nodes for unit in node if unit not in self.resizable)
        self._fixed_names = {f.name for unit in fixed for f in program.functions_in(unit)}

    def is_exact(self, symbol: Function) -> bool:
        if not self._is_rough:
            return True
        return symbol.name in self._fixed_names or base_name(symbol.name) in self._twins

    def _is_one_function(self, unit: InputSection) -> bool:
        """Then the section's name finds it again, and the function's symbol shows its size."""
        return (
            self._uses[unit.name, unit.source] < 2
            and self._program.is_named_after_function(unit)
            and all(
                (f.address, f.size) == (unit.address, unit.size)
                and base_name(f.name) not in self._twins
                for f in self._program.functions_in(unit)
            )
        )
