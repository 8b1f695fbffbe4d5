"""What a back end makes of an order."""

from collections.abc import Mapping
from typing import NamedTuple

from linkorder.link.recipe import Recipe
from linkorder.program.model import InputSection


class Arrangement(NamedTuple):
    recipe: Recipe
    placed: list[InputSection]
    """The order, without the sections that this linker has no way to place."""
    uncertain: set[InputSection]
    """Sections that may end up elsewhere, without the order having failed."""


class OrderFile(NamedTuple):
    """The lines that tell a linker the order."""

    lines: list[str]
    placed: list[InputSection]
    shared: set[InputSection]
    """Sections that have the same line as another, and so all go where the first does."""

    @classmethod
    def of(cls, order: list[InputSection], lines: Mapping[InputSection, str]) -> "OrderFile":
        """`lines` has the line that selects each section; an empty one if none can."""
        placed = [section for section in order if lines.get(section)]
        firsts: dict[str, InputSection] = {}
        shared = set()
        for section in placed:
            if (first := firsts.setdefault(lines[section], section)) != section:
                shared |= {first, section}
        return cls(list(firsts), placed, shared)

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)
