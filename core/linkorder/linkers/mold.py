"""mold has no ordering option, but it sorts output sections by name.

So copies of the inputs put the ordered code into numbered output sections.
"""

from pathlib import Path

from linkorder.linkers.arrangement import Arrangement
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.copies import Copier
from linkorder.program import Program, Unit


def arrange(command: LinkCommand, order: list[Unit], program: Program, folder: Path) -> Arrangement:
    names = {unit: f".ordered.{number:07}" for number, unit in enumerate(order)}
    copier = Copier(program, folder)
    command = copier.apply(command, names)
    return Arrangement(command, [unit for unit in order if unit in copier.named], copier.copies)
