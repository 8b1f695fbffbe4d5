"""Finds and opens the objects of a link, and lays out loose ones as a link would."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from linkorder.elf.archive import is_archive, read_members
from linkorder.elf.file import ET_REL, MAGIC, SHF_EXECINSTR, STB_GLOBAL, ElfFile, string_at
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError
from linkorder.program.model import InputSection, Program
from linkorder.support.files import map_file


def container_of(source: str) -> str | None:
    """The file that holds an object: itself or its archive. A linker's temporary has none."""
    cuts = [index for index, letter in enumerate(source) if letter == "("]
    return next(filter(os.path.isfile, [source, *(source[:cut] for cut in cuts)]), None)


def read_objects(path: str) -> Iterator[ElfFile]:
    """The ELF objects in an object file or archive, labelled as linkers name them."""
    data = map_file(Path(path))
    if is_archive(data):
        for member in read_members(Path(path), data):
            if member.data[member.start : member.start + 4] == MAGIC:
                yield ElfFile(member.data, f"{path}({member.name})", member.start, member.end)
    elif data[:4] == MAGIC:
        yield ElfFile(data, path)


def member_of(source: str, container: str) -> str:
    """Without folders, since linkers differ in those that they give a thin archive's member."""
    return os.path.basename(source[len(container) + 1 : -1])


def open_sources(sources: Iterable[str]) -> Iterator[tuple[str, ElfFile]]:
    """Each named object that exists as ELF, in the order given."""
    contents: dict[str, dict[str, list[ElfFile]]] = {}
    for source in sources:
        container = container_of(source)
        if container is None:
            continue
        if container == source:
            yield from ((source, elf) for elf in read_objects(source))
            continue
        if container not in contents:
            contents[container] = {}
            for elf in read_objects(container):
                contents[container].setdefault(member_of(elf.label, container), []).append(elf)
        members = contents[container].pop(member_of(source, container), [])
        yield from ((source, elf) for elf in members)


def program_of_objects(paths: list[str]) -> Program:
    """The code of objects and archives, with names resolved as a link would resolve them."""
    objects = _pull_members(paths)
    units: list[InputSection] = []
    functions: list[Function] = []
    address = 0
    for elf in objects:
        starts = {}
        for index, section in enumerate(elf.sections):
            if section.flags & SHF_EXECINSTR and section.size:
                address += -address % max(section.alignment, 1)
                name = elf.section_name(section)
                units.append(InputSection(address, section.size, name, elf.label, is_text(name)))
                starts[index] = address
                address += section.size
        functions += [
            function._replace(address=starts[function.section] + function.address)
            for function in read_functions(elf)
            if function.section in starts
        ]
    winners: dict[str, Function] = {}
    for function in sorted(functions, key=lambda function: function.binding != STB_GLOBAL):
        if function.binding:
            winners.setdefault(function.name, function)
    kept = [f for f in functions if not f.binding or winners[f.name] is f]
    return Program(units, kept, list(dict.fromkeys(elf.label for elf in objects)))


def is_text(section: str) -> bool:
    """Code in a section of another name is there for a reason, and stays."""
    if section.startswith(".text."):
        return not section.startswith(".text.sorted.")  # An order of the user's own.
    return section == ".text" or section.startswith(".gnu.linkonce.t.")


def _pull_members(paths: list[str]) -> list[ElfFile]:
    """The loose objects and the archive members that they need. Archives alone count whole."""
    objects = [elf for path in paths for elf in _require_objects(path)]
    loose = set(paths)
    if len({elf.label in loose for elf in objects}) < 2:
        return objects
    names = {elf: _global_names(elf) for elf in objects}
    linked: dict[ElfFile, None] = {}
    defined: set[str] = set()
    needed: set[str] = set()
    offered: dict[str, ElfFile] = {}
    for candidate in objects:
        definitions = names[candidate][0]
        if candidate.label not in loose and all(
            name in defined or name not in needed for name in definitions
        ):
            for name in definitions:
                offered.setdefault(name, candidate)
            continue
        pending = [candidate]
        while pending:
            elf = pending.pop()
            if elf not in linked:
                linked[elf] = None
                defined.update(names[elf][0])
                missing = [name for name in names[elf][1] if name not in defined]
                needed.update(missing)
                pending += [offered[name] for name in reversed(missing) if name in offered]
    return list(linked)


def _require_objects(path: str) -> list[ElfFile]:
    objects = list(read_objects(path))
    if not objects and not is_archive(map_file(Path(path))):
        raise InputError(path, "not an ELF object or archive; for LTO, give the linked binary")
    if any(elf.type != ET_REL for elf in objects):
        raise InputError(path, "a linked binary has to be the only input")
    return objects


def _global_names(elf: ElfFile) -> tuple[list[str], list[str]]:
    """The names that an object defines, and those that it can't do without."""
    defined, needed = [], []
    for name, info, _, section, _, _ in elf.symbols:
        if info >> 4 and section:
            defined.append(string_at(elf.symbol_names, name))
        elif info >> 4 == STB_GLOBAL:
            needed.append(string_at(elf.symbol_names, name))
    return defined, needed
