"""gold takes section names, and moves every section that has one of them."""

from pathlib import Path

from linkorder.files import write_atomically
from linkorder.linkers.arrangement import Arrangement, ambiguous_sections
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.copies import Copier
from linkorder.program import Program, Unit


def arrange(command: LinkCommand, order: list[Unit], program: Program, folder: Path) -> Arrangement:
    ambiguous = ambiguous_sections(order, program)
    names = {unit: f".text.linkorder.{number}" for number, unit in enumerate(ambiguous)}
    copier = Copier(program, folder)
    command = copier.apply(command, names)
    placed = [unit for unit in order if unit not in names or unit in copier.named]
    path = folder / "sections.txt"
    write_atomically(path, "".join(f"{names.get(unit, unit.section)}\n" for unit in placed))
    command = command.with_options(f"--section-ordering-file={path}")
    if "keep-text-section-prefix" in " ".join(command.words):
        command = command.with_options("-z", "nokeep-text-section-prefix")
    return Arrangement(command, placed, copier.copies)
