"""gold takes a list of section names, and moves every section that has one of them."""

from pathlib import Path

from linkorder.link.backends.arrangement import Arrangement, OrderFile
from linkorder.link.backends.gnu_ld import arrange_in_script, rename_uniquely
from linkorder.link.probe import ProbeLink
from linkorder.link.recipe import Recipe
from linkorder.program.model import InputSection
from linkorder.program.patterns import ambiguous_sections, literal

_THE_REST = ".text*\n.gnu.linkonce.t.*\n"
"""Ends the ordering file, because gold would put the sections that it doesn't list first."""


def arrange(
    order: list[InputSection], recipe: Recipe, probe: ProbeLink, folder: Path
) -> Arrangement:
    if own := probe.scripts.for_text:  # Under a script, gold ignores its ordering file.
        return arrange_in_script(
            order, recipe, own, probe, folder, lambda path: f"*{literal(path)}"
        )
    ambiguous = ambiguous_sections(order, probe.program)
    renaming = rename_uniquely(recipe, order, set(ambiguous), probe, folder)

    names = {section: section.name for section in order}
    for section in ambiguous:  # Without a new name, it moves with all the others of its name.
        may_share = probe.program.is_named_after_function(section)
        names[section] = literal(section.name) if may_share else ""
    names |= dict.fromkeys(filter(probe.moves_to_text, order), "")
    names |= {section: new.section for section, new in renaming.names.items()}

    file, path = OrderFile.of(order, names), folder / "sections.txt"
    recipe = renaming.recipe.with_file(path, file.text + _THE_REST)
    recipe = recipe.with_options(f"--section-ordering-file={path}")
    return Arrangement(recipe, file.placed, renaming.uncertain | file.shared)
