"""lld takes a list of symbol names, and moves every section that defines one of them."""

from collections import Counter
from pathlib import Path

from linkorder.elf.file import STT_FILE, STT_FUNC, TYPE_MASK
from linkorder.link.backends.arrangement import Arrangement, OrderFile
from linkorder.link.backends.copies import rename_in_copies
from linkorder.link.backends.gnu_ld import with_script
from linkorder.link.probe import ProbeLink
from linkorder.link.recipe import NewName, Recipe
from linkorder.program.model import InputSection


def arrange(
    order: list[InputSection], recipe: Recipe, probe: ProbeLink, folder: Path
) -> Arrangement:
    symbols = _Symbols(probe)
    names: dict[InputSection, str] = {}
    new_names = {}
    for number, section in enumerate(order):
        name = names[section] = symbols.best_name(section)
        # lld also orders by the name of a section's own symbol, and leaves that out of the output.
        alias = "" if name and symbols.uses(name) == 1 else f"linkorder.{number}"
        new_section = ".text.linkorder" if probe.moves_to_text(section) else ""
        if alias or new_section:
            new_names[section] = NewName(new_section, alias)
    renaming = rename_in_copies(recipe, new_names, probe, folder)
    for section, wanted in new_names.items():
        if new := renaming.names.get(section):
            names[section] = new.symbol or names[section]
        elif wanted.section or symbols.is_shared_with_data(names[section]):
            names[section] = ""  # The order of data may matter, as in a table that lld gathers.

    recipe = renaming.recipe
    if (own := probe.scripts.for_text) and len(own.pool) > 1:
        recipe = with_script(recipe, own, own.with_one_pool(), folder)
    file, path = OrderFile.of(order, names), folder / "symbols.txt"
    recipe = recipe.with_file(path, file.text)
    recipe = recipe.with_options(f"--symbol-ordering-file={path}", "--no-warn-symbol-ordering")
    return Arrangement(recipe, file.placed, renaming.uncertain | file.shared)


class _Symbols:
    """Chooses the symbol by which to name each section."""

    def __init__(self, probe: ProbeLink) -> None:
        self._program = probe.program
        self._markers = {section: symbol for symbol, section in probe.markers}
        elf = probe.elf
        # Functions with a size are counted by `Program.by_name`, and everything else here.
        others = [
            symbol
            for symbol in elf.symbols
            if symbol.section and symbol.info != STT_FILE
            if not symbol.size or symbol.info & TYPE_MASK != STT_FUNC
        ]
        self._others = Counter(map(elf.symbol_name, others))
        self._data = {elf.symbol_name(s) for s in others if s.section not in elf.code_sections}

    def uses(self, name: str) -> int:
        """How many symbols have this name."""
        functions = self._program.by_name.get(name, [])
        return self._others[name] + sum(f.size > 0 and not f.is_label for f in functions)

    def is_shared_with_data(self, name: str) -> bool:
        return name in self._data

    def best_name(self, section: InputSection) -> str:
        """The least used of the section's names that an ordering file can hold; or nothing."""
        marker = [self._markers[section]] if section in self._markers else []
        names = [symbol.name for symbol in self._program.functions_in(section) or marker]
        usable = [name for name in names if name.isprintable() and name.strip(" #") == name]
        return min(usable, key=self.uses, default="")
