"""Checks a changed object for anything that would make a clean build order it differently.

The binary's symbols show the size of each function, but not the input section around it. A
function that now shares its section, or that an assembler now makes, shows only in the object.
"""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function
from linkorder.link.cache.fingerprint import Watchlist
from linkorder.link.markers import suspects_in
from linkorder.link.neighbours import falls_through, is_assembled
from linkorder.support.sizes import size_class


class Shape(NamedTuple):
    """An input section, as far as the order depends on it."""

    name: str
    size: int
    """Its size class, if it is one function and the algorithm sees only size classes."""
    functions: str
    """The name and offset of each watched function in it."""
    is_one_function: bool

    @classmethod
    def of(
        cls, name: str, start: int, size: int, watched: Iterable[Function], by_class: bool
    ) -> "Shape":
        functions = sorted((f.name, f.address - start, f.size) for f in watched if f.size)
        is_one_function = {(offset, length) for _, offset, length in functions} == {(0, size)}
        places = "\0".join(f"{function}+{offset}" for function, offset, _ in functions)
        size = size_class(size) if is_one_function and by_class else size
        return cls(name, size, places, is_one_function)


class ExpectedShapes(NamedTuple):
    """What the members of one name, or one loose object, have to hold."""

    shapes: list[Shape]
    has_neighbours: bool = False
    """Some of its sections move as a group. Any change may then change the group."""


def dump_shapes(by_member: dict[str, ExpectedShapes]) -> str:
    return json.dumps(by_member)


def load_shapes(text: str) -> dict[str, ExpectedShapes]:
    return {
        member: ExpectedShapes(list(map(Shape._make, shapes)), has_neighbours)
        for member, (shapes, has_neighbours) in json.loads(text).items()
    }


def find_change(
    objects: list[ElfFile],
    expected: ExpectedShapes,
    watchlist: Watchlist,
    selected_names: Collection[str],
    by_class: bool,
) -> str | None:
    """Says what has changed in these objects of one name; None if it doesn't matter.

    The order selects every section that has one of `selected_names`, whatever it holds.
    """
    if expected.has_neighbours:
        return "it has code that has to keep its neighbours"
    wanted, found = set(expected.shapes), set()
    for elf in objects:
        if b".gnu.lto_" in elf.section_names:
            return "it needs LTO"
        if suspects := suspects_in(elf):
            return f"{suspects[0].name} may mark a range of code"
        sections = [code for code in elf.code_sections.values() if code.size]
        if len(sections) > 1 and wanted and is_assembled(elf):
            return "it is assembly code"
        watched: dict[int, list[Function]] = {}
        for symbol in watchlist.symbols_in(elf):
            watched.setdefault(symbol.section, []).append(symbol)
        for position, (index, name, _, size) in enumerate(sections):
            if index not in watched and name not in selected_names and not wanted:
                continue
            shape = Shape.of(name, 0, size, watched.get(index, []), by_class)
            found.add(shape)
            # A weak function here could take the place of a profiled one elsewhere.
            could_be_hot = name in selected_names or any(s.binding for s in watched.get(index, []))
            if shape not in wanted and could_be_hot and not shape.is_one_function:
                return f"its section {name} is new or has changed"
            this_and_previous = sections[max(position - 1, 0) : position + 1]
            if (shape in wanted or could_be_hot) and any(
                falls_through(elf, code.offset, code.size) for code in this_and_previous
            ):
                return f"its section {name} may depend on its neighbours"
        if (
            sections
            and falls_through(elf, sections[-1].offset, sections[-1].size)
            and is_assembled(elf)
        ):
            return "its code may fall through into the next object"
    if missing := wanted - found:
        return f"its section {min(missing).name} is gone or has changed"
    return None
