"""Finds the sections that a link map names in the objects that they came from."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import read_functions
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of, member_of, read_objects

ANY_SIZE = 0


class Piece(NamedTuple):
    """A unit, as its object or archive knows it."""

    member: str
    section: str
    size: int
    """Or `ANY_SIZE`."""
    function: str
    """Given only where the other fields don't tell two units apart."""


def pieces_of(
    units: Iterable[InputSection], program: Program, resizable: Container[InputSection]
) -> dict[str, dict[InputSection, Piece]]:
    """By the file that holds them. Units that a link only generates are left out."""
    by_source: dict[str, list[InputSection]] = {}
    for unit in units:
        by_source.setdefault(unit.source, []).append(unit)
    repeated = {n for n, c in program.name_counts.items() if c > 1}
    uses = Counter(u[1:4] for u in program.sections if u.name in repeated and u.source in by_source)
    pieces: dict[str, dict[InputSection, Piece]] = {}
    for source, own in by_source.items():
        if container := container_of(source):
            member = member_of(source, container)
            for unit in own:
                functions = program.functions_in(unit) if uses[unit[1:4]] > 1 else []
                size = ANY_SIZE if unit in resizable else unit.size
                piece = Piece(member, unit.name, size, functions[0].name if functions else "")
                pieces.setdefault(container, {})[unit] = piece
    return pieces


def by_member(pieces: Iterable[Piece]) -> dict[str, set[Piece]]:
    members: dict[str, set[Piece]] = {}
    for piece in pieces:
        members.setdefault(piece.member, set()).add(piece)
    return members


def find_pieces(elf: ElfFile, member: str, wanted: set[Piece]) -> dict[int, Piece]:
    """The wanted pieces in this object, by section index."""
    names = {piece.section for piece in wanted}
    present = {
        index: Piece(member, name, size, "")
        for index, name, size in [
            (c.number, c.name, c.size) for c in elf.code_sections.values() if c.size
        ]
        if name in names
    }
    found = {
        index: form
        for index, piece in present.items()
        for form in (piece, Piece(member, piece.section, ANY_SIZE, ""))
        if form in wanted
    }
    if any(piece.function for piece in wanted):
        for function in read_functions(elf):
            if function.section in present:
                piece = present[function.section]._replace(function=function.name)
                if piece in wanted:
                    found[function.section] = piece
    return found


def still_holds(container: str, pieces: Iterable[Piece]) -> bool:
    missing = by_member(pieces)
    for elf in read_objects(container):
        member = member_of(elf.label, container)
        if wanted := missing.get(member):
            wanted.difference_update(find_pieces(elf, member, wanted).values())
    return not any(missing.values())
