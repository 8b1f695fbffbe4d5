"""mold has no ordering option, but it sorts output sections by name.

So copies of the inputs put the ordered code into numbered output sections, just before `.text`.
Afterwards these become part of `.text`, where Valgrind, BOLT and others look for code.

mold's time grows with output sections times objects, so large links try a shortcut. It also sorts
input sections named `.init_array.N` by their numbers, and keeps those of an unknown type apart from
the real table. That one output section serves wherever it would lie just before `.text`.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.backends.copies import rename_in_copies
from linkorder.link.backends.pinning import inputs_of
from linkorder.link.lto import LlvmLto
from linkorder.link.probe import ProbeLink
from linkorder.program.model import InputSection

MAX_SECTIONS = 65_000
"""Past 65,279 sections, symbols need a table that the dynamic loader doesn't read."""
SLOW_SECTIONS_TIMES_OBJECTS = 1_000_000
UNKNOWN_TYPE = 0x60006C6F
"""From the range that ELF leaves to operating systems."""

_NUMBERED = ".tex."
_SORTED = ".init_array"


def arrange(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> None:
    command, order = arrangement.command, arrangement.placed
    starts = command.values_of("section-start") + command.values_of("section-order")
    if command.values_of("Ttext") or any(".text" in start for start in starts):
        raise LinkOrderError("mold can't order code at an address that the link command fixes")
    if isinstance(probe.lto, LlvmLto) and probe.lto.objects():
        from linkorder.link.backends.native import link_generated_objects

        link_generated_objects(arrangement, probe)
    numbers = list(_section_numbers(order, probe))
    # Other objects may come and go while the plan lasts, so they mustn't decide.
    is_slow = numbers[-1] * len({unit.source for unit in order}) >= SLOW_SECTIONS_TIMES_OBJECTS
    if is_slow and arrangement.may_take_shortcut and not starts and _has_shortcut(probe):
        named = _sort(arrangement, probe, folder)
    else:
        limit = MAX_SECTIONS - len(probe.elf.sections)
        names = {u: f"{_NUMBERED}{n:05}" for u, n in zip(order, numbers, strict=True) if n < limit}
        named = rename_in_copies(arrangement, names, probe, folder)
        arrangement.joins_text = _NUMBERED
    arrangement.placed = [unit for unit in order if unit in named]


def _section_numbers(order: list[InputSection], probe: ProbeLink) -> Iterator[int]:
    """Units that mold reads in the wanted order share a section."""
    start, end = probe.section.address, probe.section.address + probe.section.size
    steps = (not start <= a.address < b.address < end for a, b in pairwise(order))
    return accumulate(steps, initial=0)


def _has_shortcut(probe: ProbeLink) -> bool:
    """mold 2 sorts `.plt` by name too, and it would come in between."""
    names = [
        name
        for _, name, _ in [
            (c.number, c.name, c.size) for c in probe.elf.code_sections.values() if c.size
        ]
    ]
    return (".init", ".text") in pairwise(names) and not probe.lto.objects()


def _sort(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> dict[InputSection, str]:
    def check(elf: ElfFile) -> None:
        if _contents(elf, read_functions(elf)) != _contents(probe.elf, probe.program.functions):
            raise LinkOrderError("mold's sorted section changed the program")

    arrangement.check, arrangement.is_shortcut, arrangement.joins_text = check, True, _SORTED
    if not {"--gc-sections", "-gc-sections"}.isdisjoint(arrangement.command.options()):
        arrangement.pinning_inputs = inputs_of(arrangement.command, probe.log)
    names = {unit: f"{_SORTED}.{number}" for number, unit in enumerate(arrangement.placed)}
    return rename_in_copies(arrangement, names, probe, folder, section_type=UNKNOWN_TYPE)


def _contents(elf: ElfFile, functions: list[Function]) -> tuple[object, ...]:
    """A garbage section that took the name of its twin would show as one more function."""
    tables = [section.size for section in elf.sections if section.type == 14]
    return (
        tables,
        [
            name
            for _, name, _ in [
                (c.number, c.name, c.size) for c in elf.code_sections.values() if c.size
            ]
        ],
        sum("$" not in f.name for f in functions),
    )
