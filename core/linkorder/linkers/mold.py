"""mold has no ordering option, but it sorts output sections by name.

So copies of the inputs put the ordered code into numbered output sections, just before `.text`.
Afterwards these become part of `.text`, where Valgrind, BOLT and others look for code.
"""

from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.linkers.arrangement import NUMBERED, Arrangement, first_of_each
from linkorder.linkers.copies import rename_in_copies
from linkorder.linkers.lto import LlvmLto
from linkorder.linkers.survey import Survey

MAX_SECTIONS = 65_000
"""Past 65,279 sections, symbols need a table that the dynamic loader doesn't read."""


def arrange(arrangement: Arrangement, survey: Survey, folder: Path) -> None:
    command = arrangement.command
    starts = command.values_of("section-start") + command.values_of("section-order")
    if command.values_of("Ttext") or any(".text" in start for start in starts):
        raise LinkOrderError("mold can't order code at an address that the link command fixes")
    if isinstance(survey.lto, LlvmLto) and survey.lto.objects():
        from linkorder.linkers.native import link_generated_objects

        link_generated_objects(arrangement, survey)
    order = arrangement.placed[: max(MAX_SECTIONS - len(survey.elf.sections), 0)]
    names = {unit: f"{NUMBERED}{number:05}" for number, unit in enumerate(order)}
    first_of_each(arrangement, rename_in_copies(arrangement, names, survey, folder))
