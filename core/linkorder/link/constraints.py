"""Changes an algorithm's order just enough that the program still does the same."""

import os
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.link.neighbours import Neighbours
from linkorder.link.probe import ProbeLink
from linkorder.program.model import InputSection


class SafeOrder(NamedTuple):
    sections: list[InputSection]
    """What to ask of the linker. It includes cold code that a group or a marker brings in."""
    groups: list[list[InputSection]]
    """The runs of several sections that must not be parted."""


def make_safe(order: list[InputSection], probe: ProbeLink) -> SafeOrder:
    entry_code = own_entry_code(probe)
    if entry_code and any(start == probe.elf.entry for start, _, _ in probe.text_parts):
        order = [entry_code, *order]
    neighbours = Neighbours(probe.program, probe.elf)
    groups = neighbours.groups_of(order)
    groups = list({group[0]: group for group in groups}.values())
    movable = [group for group in groups if all(section.movable for section in group)]

    fixed = _fixed_sections(probe, neighbours)
    sections = []
    for _, _, name in probe.text_parts:
        own = [group for group in movable if probe.output_section_of(group[0]) == name]
        sections += _between_markers(own, fixed, name, probe)
    if order and not sections and probe.markers:
        raise LinkOrderError(
            f"all of its hot code has to stay next to {probe.markers[0].symbol.name}, "
            "which seems to mark a range of code"
        )
    return SafeOrder(sections, [group for group in movable if len(group) > 1])


def own_entry_code(probe: ProbeLink) -> InputSection | None:
    """Returns the program's entry code, unless that is the C library's.

    Boot loaders jump to the start of `.text`. So if the entry code is there, it has to stay first.
    """
    section = None if probe.is_shared else probe.program.section_at(probe.elf.entry)
    if section and section.movable and "crt1" not in os.path.basename(section.source):
        return section
    return None


def _between_markers(
    groups: list[list[InputSection]],
    fixed: set[InputSection],
    output_section: str,
    probe: ProbeLink,
) -> list[InputSection]:
    """Orders the hot groups of one output section, and keeps each on its side of every marker.

    Markers cut the section into zones. Each zone gets its hot code first and then its cold code.
    Linkers put all that an order names in front of the rest, so the order has to name the cold
    code and the markers too, up to the last zone with hot code.
    """
    if not fixed:
        return [section for group in groups for section in group]
    groups = [group for group in groups if fixed.isdisjoint(group)]
    ranks = {section: rank for rank, section in enumerate(s for group in groups for s in group)}
    everything = sorted({*probe.program.sections, *fixed})

    order: list[InputSection] = []
    zone: list[InputSection] = []
    for section in everything:
        if section.movable and probe.output_section_of(section) == output_section:
            if section in fixed:
                order += [*sorted(zone, key=lambda s: ranks.get(s, len(ranks))), section]
                zone = []
            else:
                zone.append(section)
    last_zone = sorted(filter(ranks.__contains__, zone), key=ranks.__getitem__)
    while not last_zone and order and order[-1] not in ranks:
        order.pop()
    return order + last_zone


def _fixed_sections(probe: ProbeLink, neighbours: Neighbours) -> set[InputSection]:
    """The markers' sections, and the function just before a marker in the same object.

    A program may measure that function by subtracting its address from the marker's.
    """
    fixed = set()
    for _, section in probe.markers:
        fixed.add(section)
        before = probe.program.section_before(section)
        if before and before.source == section.source:
            fixed.add(before)
    return fixed.union(*neighbours.groups_of([section for section in fixed if section.size]))
