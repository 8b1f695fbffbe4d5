"""What a linker back end makes of an order."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import ElfFile
from linkorder.link.command import LinkCommand
from linkorder.program.model import InputSection, Program
from linkorder.support.files import write_atomically


class Copy(NamedTuple):
    """A changed copy of an object or archive, and how to make it again."""

    original: str
    path: str
    as_symbols: bool
    section_type: int
    """For the renamed sections, unless it is 0."""
    names: list[tuple[str, str, int, str, str]]
    """The fields of a `Piece`, and its new name."""
    members: dict[str, str]
    """The copy of each changed member, if the archive is thin."""

    @property
    def files(self) -> dict[str, str]:
        return {self.original: self.path} | self.members


@dataclass
class Arrangement:
    """A back end's `arrange(arrangement, probe, folder)` completes this."""

    command: LinkCommand
    """The link command that gives the order."""
    placed: list[InputSection]
    """The order, less what this linker can't place."""
    resizable: set[InputSection]
    """Units that may change size while the plan lasts."""
    may_take_shortcut: bool
    is_shortcut: bool = False
    """A quicker way that this linker may not know. If it fails, the usual way is tried."""
    uncertain: set[InputSection] = field(default_factory=set)
    """Units that may stay behind without the order having failed."""
    copies: list[Copy] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)
    """Our other files that the command reads, each with the user's file that it stands for."""
    watched: list[str] = field(default_factory=list)
    """The command is out of date once one of these changes, appears or disappears."""
    joins_text: str = ""
    """The prefix of output sections that hold ordered code, and have to join `.text`."""
    pinning_inputs: list[str] = field(default_factory=list)
    """If the ordered code escapes garbage collection: every file that could refer to it."""
    check: Callable[[ElfFile], None] | None = None
    """Raises unless the ordered binary is still the same program."""

    def write(self, path: Path, text: str, original: str = "") -> str:
        write_atomically(path, text)
        self.written[str(path)] = original
        return str(path)


def ambiguous_sections(order: list[InputSection], program: Program) -> list[InputSection]:
    """The units that their section's name alone doesn't pick out."""
    is_plain = re.compile(r"[\w.$]+", re.ASCII).fullmatch
    return [u for u in order if program.name_counts[u.name] > 1 or not is_plain(u.name)]


def first_of_each(arrangement: Arrangement, selectors: dict[InputSection, str]) -> list[str]:
    """The lines for the linker. Units that share one go where the first does."""
    arrangement.placed = [unit for unit in arrangement.placed if selectors.get(unit)]
    lines: dict[str, InputSection] = {}
    for unit in arrangement.placed:
        if (first := lines.setdefault(selectors[unit], unit)) != unit:
            arrangement.uncertain |= {first, unit}
    return list(lines)
