"""mold has no ordering option, but it sorts output sections by name.

So copies of the inputs put the ordered code into numbered output sections, just before `.text`.
Afterwards these become part of `.text`, where Valgrind, BOLT and others look for code.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.linkers.arrangement import NUMBERED, Arrangement
from linkorder.linkers.copies import rename_in_copies
from linkorder.linkers.lto import LlvmLto
from linkorder.linkers.survey import Survey
from linkorder.program import Unit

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
    limit = MAX_SECTIONS - len(survey.elf.sections)
    numbered = zip(arrangement.placed, _section_numbers(arrangement.placed, survey), strict=True)
    names = {unit: f"{NUMBERED}{number:05}" for unit, number in numbered if number < limit}
    named = rename_in_copies(arrangement, names, survey, folder)
    arrangement.placed = [unit for unit in arrangement.placed if unit in named]


def _section_numbers(order: list[Unit], survey: Survey) -> Iterator[int]:
    """Units that mold reads in the wanted order share a section: each one slows mold 1 down."""
    start, end = survey.section.address, survey.section.address + survey.section.size
    steps = (not start <= a.address < b.address < end for a, b in pairwise(order))
    return accumulate(steps, initial=0)
