"""Checks that the linker has followed the order."""

from collections.abc import Iterable
from itertools import groupby, pairwise

from linkorder.elf.functions import Function
from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.probe import ProbeLink
from linkorder.program.model import InputSection, Program
from linkorder.program.placement import Addresses, in_place, start_of
from linkorder.support.messages import count

MAX_MISPLACED_SHARE = 0.05


def check_order(
    arrangement: Arrangement, probe: ProbeLink, addresses: Addresses
) -> set[InputSection]:
    """Returns the sections that lie as the order says. Raises if too many don't."""
    program = probe.program
    # A section without a function can't be found in the binary.
    checked = [section for section in arrangement.placed if program.functions_in(section)]
    unordered = _unordered_addresses(checked, program, addresses)
    placed = set()
    for _, part in groupby(checked, probe.output_section_of):
        sections = list(part)
        starts = [start_of(section, program, addresses) for section in sections]
        sizes = [section.size for section in sections]
        placed |= {sections[index] for index in in_place(starts, sizes, unordered)}
    misplaced = set(checked) - placed - arrangement.uncertain
    if len(misplaced) > MAX_MISPLACED_SHARE * len(checked) or len(placed) < min(len(checked), 2):
        raise LinkOrderError(
            f"{probe.linker} didn't follow the order: it put {len(checked) - len(placed):,} "
            f"of {count(len(checked), 'section')} elsewhere"
        )
    return placed


def check_groups(groups: list[list[InputSection]], program: Program, addresses: Addresses) -> None:
    """Raises if other code has come between two sections that have to stay neighbours."""
    in_sequence = sorted(set(addresses.values())) if groups else []
    following = dict(pairwise(in_sequence))
    for group in groups:
        for first, second in pairwise(group):
            before, after = program.functions_in(first)[-1:], program.functions_in(second)[:1]
            if program.section_before(second) != first or not (before and after):
                continue
            if following.get(addresses.get(before[0], 0)) != addresses.get(after[0]):
                raise LinkOrderError(
                    f"the order would separate {before[0].name} from {after[0].name}, "
                    "which it may fall through into"
                )


def _unordered_addresses(
    ordered: Iterable[InputSection], program: Program, addresses: Addresses
) -> list[int]:
    """Where the functions that the order doesn't name have ended up, sorted.

    Those that share a name with an ordered one are left out, because some linkers can only move
    all the functions of a name together.
    """
    functions: list[Function] = [f for section in ordered for f in program.functions_in(section)]
    names = {function.name for function in functions}
    return sorted(address for function, address in addresses.items() if function.name not in names)
