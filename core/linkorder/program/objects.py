"""Finds and opens the objects of a link, and lays them out as a link would."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.archive import is_archive, read_members
from linkorder.elf.file import ET_REL, MAGIC, STB_GLOBAL, ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError
from linkorder.program.model import InputSection, Program
from linkorder.support.files import map_file


def container_of(source: str) -> str | None:
    """The file that holds an object: the object itself, or its archive.

    Returns None if there is no such file, as for an object that was generated during the link.
    """
    cuts = [index for index, letter in enumerate(source) if letter == "("]
    return next(filter(os.path.isfile, [source, *(source[:cut] for cut in cuts)]), None)


def read_objects(path: str) -> Iterator[ElfFile]:
    """The ELF objects in an object file or archive, labelled as linkers name them."""
    data = map_file(Path(path))
    if is_archive(data):
        for member in read_members(Path(path), data):
            if member.is_elf:
                yield ElfFile(member.data, f"{path}({member.name})", member.start, member.end)
    elif data[:4] == MAGIC:
        yield ElfFile(data, path)


def member_of(source: str, container: str) -> str:
    """An archive member's name, or an empty one for a loose object.

    Folders are left off, since linkers differ in those that they give a thin archive's member.
    """
    return os.path.basename(source[len(container) + 1 : -1])


def open_sources(sources: Iterable[str]) -> Iterator[tuple[str, ElfFile]]:
    """Opens these objects, in the order given, and skips any that is gone or isn't ELF."""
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
    objects = _linked_objects(paths)
    sections: list[InputSection] = []
    functions: list[Function] = []
    address = 0
    for elf in objects:
        starts = {}
        for index, name, _, size in elf.code_sections.values():
            if size:
                address += -address % max(elf.sections[index].alignment, 1)
                sections.append(InputSection(address, size, name, elf.label, is_text(name)))
                starts[index] = address
                address += size
        functions += [
            function._replace(address=starts[function.section] + function.address)
            for function in read_functions(elf)
            if function.section in starts
        ]
    # The first strong definition of a name wins, or else the first weak one.
    winners: dict[str, Function] = {}
    for function in sorted(functions, key=lambda function: function.binding != STB_GLOBAL):
        if function.binding:
            winners.setdefault(function.name, function)
    kept = [f for f in functions if not f.binding or winners[f.name] is f]
    return Program(sections, kept, list(dict.fromkeys(elf.label for elf in objects)))


def is_text(section_name: str) -> bool:
    """Whether compilers put ordinary code there. Code in any other section is placed on purpose."""
    if section_name.startswith(".text."):
        return not section_name.startswith(".text.sorted.")  # That is an order of the user's own.
    is_usual = section_name == ".text" or section_name.startswith(".gnu.linkonce.t.")
    return is_usual or is_large_text(section_name)


def is_large_text(section_name: str) -> bool:
    """Whether it holds code that Clang compiled with `-mcmodel=large`."""
    return section_name == ".ltext" or section_name.startswith(".ltext.")


class _GlobalNames(NamedTuple):
    defined: list[str]
    needed: list[str]
    """The undefined symbols that aren't weak."""


def _linked_objects(paths: list[str]) -> list[ElfFile]:
    """The loose objects, and the archive members that they need. Archives alone count whole."""
    objects = [elf for path in paths for elf in _require_objects(path)]
    loose = set(paths)
    if len({elf.label in loose for elf in objects}) < 2:
        return objects
    names = {elf: _global_names(elf) for elf in objects}
    linked: dict[ElfFile, None] = {}
    defined: set[str] = set()
    needed: set[str] = set()
    offered: dict[str, ElfFile] = {}  # What the members that were passed over define.
    for candidate in objects:
        is_needed = any(name in needed and name not in defined for name in names[candidate].defined)
        if candidate.label not in loose and not is_needed:
            for name in names[candidate].defined:
                offered.setdefault(name, candidate)
            continue
        pending = [candidate]
        while pending:
            elf = pending.pop()
            if elf not in linked:
                linked[elf] = None
                defined.update(names[elf].defined)
                missing = [name for name in names[elf].needed if name not in defined]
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


def _global_names(elf: ElfFile) -> _GlobalNames:
    names = _GlobalNames([], [])
    for symbol in elf.symbols:
        if symbol.binding and symbol.section:
            names.defined.append(elf.symbol_name(symbol))
        elif symbol.binding == STB_GLOBAL:
            names.needed.append(elf.symbol_name(symbol))
    return names
