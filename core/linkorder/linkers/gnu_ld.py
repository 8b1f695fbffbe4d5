"""GNU ld takes a script that puts a new output section before `.text`."""

import re
from pathlib import Path

from linkorder.files import encode, write_atomically
from linkorder.linkers.arrangement import Arrangement, ambiguous_sections
from linkorder.linkers.command import LinkCommand
from linkorder.objects import container_of
from linkorder.program import Program, Unit


def arrange(command: LinkCommand, order: list[Unit], program: Program, folder: Path) -> Arrangement:
    path = folder / "order.ld"
    write_atomically(path, script(order, program))
    return Arrangement(command.with_options("-T", str(path), first=True), order, {})


def script(order: list[Unit], program: Program) -> str:
    ambiguous = ambiguous_sections(order, program)
    files = {unit: _file_pattern(unit.source) for unit in ambiguous}
    lines = [f"    {files.get(unit, '*')}({_literal(unit.section)})\n" for unit in order]
    return f"SECTIONS {{\n  .text.ordered : {{\n{''.join(lines)}  }}\n}} INSERT BEFORE .text;\n"


def _file_pattern(source: str) -> str:
    container = container_of(source)
    if container is None:
        # LTO's objects have a random name, up to the first dot.
        return "*." + _literal(Path(source).name.partition(".")[2])
    if container != source:
        return f"{_literal(container)}:{_literal(source[len(container) + 1 : -1])}"
    # ld would load a file that is named without a wildcard, and so change the link order.
    return re.sub(r"\w(?=\W*$)", r"[\g<0>]", _literal(source))


def _literal(name: str) -> str:
    """A pattern for `name`, with a wildcard for each byte that a script could misread."""
    return re.sub(rb"[^\w.$/+-]", b"?", encode(name)).decode()
