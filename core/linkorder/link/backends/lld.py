"""lld takes symbol names, and moves every section that defines one of them."""

from collections import Counter
from pathlib import Path

from linkorder.elf.functions import read_defined_symbols
from linkorder.link.backends.arrangement import Arrangement, first_of_each
from linkorder.link.probe import ProbeLink
from linkorder.program.model import InputSection


def arrange(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> None:
    namer = _Namer(probe)
    names = {unit: namer.best_name(unit) for unit in arrangement.placed}
    shared = [unit for unit, name in names.items() if namer.uses(name) != 1]
    # Data would move too, and its order may matter, as in a table that the linker gathers.
    names |= {unit: "" for unit in shared if namer.others[names[unit]]}
    if shared:
        from linkorder.link.backends.copies import rename_in_copies

        # lld orders by a section symbol's name too, and leaves that symbol out of the output.
        aliases = {unit: f"linkorder.{number}" for number, unit in enumerate(shared)}
        names |= rename_in_copies(arrangement, aliases, probe, folder, as_symbols=True)
    if (own := probe.scripts.for_text) and len(own.pool) > 1:
        from linkorder.link.backends.gnu_ld import replace_script

        replace_script(arrangement, own, own.with_one_pool(), folder)
    text = "".join(f"{name}\n" for name in first_of_each(arrangement, names))
    arrangement.command = arrangement.command.with_options(
        f"--symbol-ordering-file={arrangement.write(folder / 'symbols.txt', text)}",
        "--no-warn-symbol-ordering",
        "-znokeep-text-section-prefix",
    )


class _Namer:
    def __init__(self, probe: ProbeLink) -> None:
        self._program = probe.program
        self._other_symbols = list(
            set(read_defined_symbols(probe.elf)) - set(probe.program.functions)
        )
        self.others = Counter(symbol.name for symbol in self._other_symbols)

    def uses(self, name: str) -> int:
        return len(self._program.by_name.get(name, ())) + self.others[name]

    def best_name(self, unit: InputSection) -> str:
        """One of the unit's names that an ordering file can hold, and its own if possible."""
        symbols = self._program.functions_in(unit) or [
            label for label in self._other_symbols if label.address == unit.address
        ]
        names = [s.name for s in symbols if s.name.isprintable() and s.name.strip(" #") == s.name]
        return min(names, key=self.uses, default="")
