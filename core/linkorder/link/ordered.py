"""Makes an ordered link from a probe link and a profile, and checks the binary that comes of it."""

import os
from pathlib import Path
from typing import NamedTuple

from linkorder.config import Settings
from linkorder.elf.file import ElfFile
from linkorder.elf.functions import read_defined_symbols
from linkorder.errors import LinkOrderError
from linkorder.link.backends import arrange_for_linker
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.cache.order import cached_order
from linkorder.link.constraints import SafeOrder, make_safe, own_entry_code
from linkorder.link.history import Outcome
from linkorder.link.markers import check_sides
from linkorder.link.neighbours import is_assembled
from linkorder.link.probe import ProbeLink
from linkorder.link.same_program import check_same_program
from linkorder.link.staging import Staging
from linkorder.link.verify import check_groups, check_order
from linkorder.ordering.evidence import Evidence
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of, open_sources
from linkorder.program.placement import Addresses, count_hot_pages, locate_functions
from linkorder.support.messages import count

# Every program runs these, and they aren't the user's, so they don't count as unable to move.
_RUNTIME_SECTIONS = (".init", ".fini")


class OrderedLink(NamedTuple):
    order: SafeOrder
    arrangement: Arrangement
    elf: ElfFile
    placed: set[InputSection]
    """The sections that were found to lie as the order says."""
    addresses: Addresses
    outcome: Outcome


def link_ordered(
    staging: Staging, probe: ProbeLink, evidence: Evidence, settings: Settings, folder: Path
) -> OrderedLink:
    """Leaves the checked binary in the staging folder, and the link's own files in `folder`."""
    algorithm, clusters = cached_order(evidence.binding, settings, folder)
    wanted = evidence.binding.sections_of(clusters)
    order = make_safe(wanted, probe)
    arrangement = arrange_for_linker(order.sections, staging.command, probe, folder)
    arrangement.recipe.run(staging)

    elf = ElfFile.open(staging.binary)
    check_same_program(probe.elf, elf)
    _check_entry_code(probe, elf)
    symbols = read_defined_symbols(elf)
    addresses = locate_functions(probe.program, symbols, arrangement.placed)
    check_sides(probe.markers, addresses, symbols)
    check_groups(order.groups, probe.program, addresses)
    placed = check_order(arrangement, probe, addresses)

    outcome = _outcome(algorithm, probe, evidence, set(wanted), placed, addresses)
    return OrderedLink(order, arrangement, elf, placed, addresses, outcome)


def _check_entry_code(probe: ProbeLink, ordered: ElfFile) -> None:
    def starts_with_entry(elf: ElfFile) -> bool:
        return any(elf.sections[index].address == elf.entry for index in elf.code_sections)

    if own_entry_code(probe) and starts_with_entry(probe.elf) and not starts_with_entry(ordered):
        raise LinkOrderError("its entry point would no longer be at the start of its code")


def _outcome(
    algorithm: str,
    probe: ProbeLink,
    evidence: Evidence,
    wanted: set[InputSection],
    placed: set[InputSection],
    addresses: Addresses,
) -> Outcome:
    hot = [function for functions in evidence.binding.matches for function in functions]
    # One entry for each function, so that aliases count once.
    sections = filter(None, map(probe.program.section_at, {f.address for f in hot}))
    functions_placed = functions_left = 0
    for section in sections:
        if section in placed:
            functions_placed += 1
        elif section in wanted or not (section.movable or section.name in _RUNTIME_SECTIONS):
            functions_left += 1
    moved = [section for section in sorted(wanted) if section in placed]
    return Outcome(
        ordered=True,
        algorithm=algorithm,
        linker=probe.linker,
        source=evidence.source,
        functions_placed=functions_placed,
        functions_left=functions_left,
        pages_before=count_hot_pages(hot, {function: function.address for function in hot}),
        pages_after=count_hot_pages(hot, addresses),
        match_share=evidence.match_share,
        warnings=evidence.warnings + _missing_function_sections(moved, probe.program),
    )


def _missing_function_sections(moved: list[InputSection], program: Program) -> list[str]:
    """A warning about the objects that a compiler flag in this build would let us split."""
    sources = [
        section.source
        for section in moved
        if section.name == ".text" and _is_built_here(section.source)
        if len({function.address for function in program.functions_in(section)}) > 1
    ]
    assembled = {source for source, elf in open_sources(sources) if is_assembled(elf)}
    sources = [source for source in dict.fromkeys(sources) if source not in assembled]
    if not sources:
        return []
    others = f" and {count(len(sources) - 1, 'other object')} were" if sources[1:] else " was"
    return [
        f"{Path(sources[0]).name}{others} compiled without -ffunction-sections, "
        f"so {'their' if sources[1:] else 'its'} functions move together"
    ]


def _is_built_here(source: str) -> bool:
    is_below = not os.path.isabs(source) or source.startswith(os.path.join(os.getcwd(), ""))
    return is_below or not container_of(source)
