"""What a linker back end is given, and what it returns."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from linkorder.linkers.command import LinkCommand
from linkorder.program import Program, Unit

# Names that mean nothing but themselves in a linker script or an ordering file.
PLAIN_NAME = re.compile(r"[\w.$]+", re.ASCII)


class Arrangement(NamedTuple):
    command: LinkCommand
    """The link command that gives the order."""
    placed: list[Unit]
    """The order, less what this linker can't place."""
    copies: dict[str, str]
    """For each input that the command replaces, its changed copy."""


Backend = Callable[[LinkCommand, list[Unit], Program, Path], Arrangement]
"""Takes the order, and a folder for its files."""


def ambiguous_sections(order: list[Unit], program: Program) -> list[Unit]:
    """The units that their section's name alone doesn't pick out."""
    uses = Counter(unit.section for unit in program.units)
    return [u for u in order if uses[u.section] > 1 or not PLAIN_NAME.fullmatch(u.section)]
