"""mold has no ordering option, but it sorts output sections by name.

So copies of the inputs put the ordered code into numbered output sections, whose names sort just
before `.text`. After the link these become part of `.text`, where Valgrind, BOLT and other tools
look for code.
"""

from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.backends.copies import rename_in_copies
from linkorder.link.backends.mold_lto import with_generated_objects
from linkorder.link.lto import LlvmLto
from linkorder.link.probe import ProbeLink
from linkorder.link.recipe import NewName, Recipe
from linkorder.program.model import InputSection

MAX_SECTIONS = 65_000
"""Past 65,279 sections, symbols need a table that the dynamic loader doesn't read."""

# For each output section that we can order, a prefix that sorts just before it. It must not start
# with `.text.`, or mold would put the code straight into `.text`.
_PREFIXES = {".text": ".tex.", ".text.hot": ".text-"}


def arrange(
    order: list[InputSection], recipe: Recipe, probe: ProbeLink, folder: Path
) -> Arrangement:
    command = recipe.command
    starts = command.values_of("section-start") + command.values_of("section-order")
    if command.values_of("Ttext") or any(".text" in start for start in starts):
        raise LinkOrderError("mold can't order code at an address that the link command fixes")
    if command.has_any({"-q", "--emit-relocs", "-emit-relocs"}):
        raise LinkOrderError("with --emit-relocs, mold would show the order as extra sections")
    if isinstance(probe.lto, LlvmLto) and probe.lto.objects():
        recipe = recipe._replace(command=with_generated_objects(command, probe))
    if command.separate_debug_file:  # mold would go on writing it in the background.
        recipe = recipe.with_options("--no-detach")
    renaming = rename_in_copies(recipe, _numbered_names(order, probe), probe, folder)
    placed = [section for section in order if section in renaming.names]
    joins = {_PREFIXES[name]: name for name in map(probe.output_section_of, placed)}
    return Arrangement(renaming.recipe._replace(joins=joins), placed, renaming.uncertain)


def _numbered_names(order: list[InputSection], probe: ProbeLink) -> dict[InputSection, NewName]:
    """Sections that mold reads in the wanted order anyway share a name, which saves it time."""
    outputs = [name for _, _, name in probe.text_parts]
    usable = [".text"] + [".text.hot"] * (outputs[:2] == [".text", ".text.hot"])
    names = {}
    number, previous = 0, None
    for section in order:
        if (output := probe.output_section_of(section)) not in usable:
            continue
        if previous is None or section.address <= previous.address or probe.moves_to_text(section):
            number += 1
        if number + len(probe.elf.sections) >= MAX_SECTIONS:
            break
        names[section] = NewName(f"{_PREFIXES[output]}{number:05}")
        previous = None if probe.moves_to_text(section) else section
    return names
