"""lld takes symbol names, and moves every section that defines one of them."""

from pathlib import Path

from linkorder.elf.file import STT_SECTION, ElfFile
from linkorder.elf.rewrite import renamed
from linkorder.files import write_atomically
from linkorder.linkers.arrangement import Arrangement
from linkorder.linkers.command import LinkCommand
from linkorder.program import Program, Unit


def arrange(command: LinkCommand, order: list[Unit], program: Program, folder: Path) -> Arrangement:
    names = {unit: _best_name(unit, program) for unit in order}
    aliases = {
        unit: f"linkorder.{number}"
        for number, (unit, name) in enumerate(names.items())
        if not name or len(program.by_name[name]) > 1
    }
    copies = {}
    if aliases:
        from linkorder.linkers.copies import Copier

        copier = Copier(program, folder, _name_section_symbols)
        command, copies = copier.apply(command, aliases), copier.copies
        names |= {unit: aliases[unit] for unit in copier.named}
    path = folder / "symbols.txt"
    write_atomically(path, "".join(f"{name}\n" for name in dict.fromkeys(names.values()) if name))
    command = command.with_options(
        f"--symbol-ordering-file={path}",
        "--no-warn-symbol-ordering",
        "-znokeep-text-section-prefix",
    )
    return Arrangement(command, [unit for unit in order if names[unit]], copies)


def _best_name(unit: Unit, program: Program) -> str:
    """One of the unit's names that an ordering file can hold, and its own if possible."""
    names = [
        function.name
        for function in program.functions_in(unit)
        if function.name.isprintable() and function.name.strip().lstrip("#") == function.name
    ]
    return min(names, key=lambda name: len(program.by_name[name]), default="")


def _name_section_symbols(elf: ElfFile, names: dict[int, str]) -> tuple[bytes, set[int]]:
    """lld orders by a section symbol's name too, and leaves that symbol out of the output."""
    symbols = {
        symbol[3]: number
        for number, symbol in enumerate(elf.symbols)
        if symbol[1] & 15 == STT_SECTION and symbol[3] in names
    }
    new_names = {number: names[section] for section, number in symbols.items()}
    return renamed(elf, {}, new_names), set(symbols)
