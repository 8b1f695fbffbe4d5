"""Writes the copy of an object or archive, with its new names. The original is only read."""

import os
from pathlib import Path

from linkorder.elf.archive import REGULAR_MAGIC, THIN_MAGIC, Member, read_members
from linkorder.elf.file import STT_SECTION, ElfFile
from linkorder.elf.functions import read_functions
from linkorder.elf.rewrite import Parts, archive_with, renamed, thin_archive_with
from linkorder.link.recipe import ANY_SIZE, Copy, NewName, SectionKey
from linkorder.support.files import map_file


def write_copy(copy: Copy) -> Copy:
    """Returns the copy as it was written: with the names whose sections were found."""
    renamer, path = _Renamer(copy), Path(copy.path)
    data = map_file(Path(copy.original))
    path.parent.mkdir(parents=True, exist_ok=True)
    member_copies: dict[str, str] = {}
    if data[: len(REGULAR_MAGIC)] == REGULAR_MAGIC:
        members = read_members(Path(copy.original), data)
        parts = archive_with(data, {m.start: new for m in members if (new := renamer.rename(m))})
    elif data[: len(THIN_MAGIC)] == THIN_MAGIC:
        paths, member_copies = _copy_thin_members(copy, renamer)
        parts = thin_archive_with(data, paths)
    else:
        parts = renamer.rename(Member("", data, 0, len(data))) or [memoryview(data)]
    _write(path, parts)
    return copy._replace(names=renamer.applied, members=member_copies)


class _Renamer:
    def __init__(self, copy: Copy) -> None:
        self.applied: dict[SectionKey, NewName] = {}
        self._copy = copy
        self._wanted: dict[str, set[SectionKey]] = {}
        for key in copy.names:
            self._wanted.setdefault(key.member, set()).add(key)

    def rename(self, member: Member) -> Parts | None:
        """The member's new content; None if it needs no change."""
        name = os.path.basename(member.name)
        if name not in self._wanted or not member.is_elf:
            return None
        elf = ElfFile(member.data, f"{self._copy.original}({name})", member.start, member.end)
        keys = _find_sections(elf, name, self._wanted[name])
        names = {index: self._copy.names[keys[index]] for index in sorted(keys)}
        symbol_rows = {}
        if any(new.symbol for new in names.values()):
            rows = enumerate(elf.symbols)
            symbol_rows = {
                symbol.section: row for row, symbol in rows if symbol.info == STT_SECTION
            }
        # An assembler leaves out the symbol of a section that nothing refers to.
        names = {i: new for i, new in names.items() if not new.symbol or i in symbol_rows}
        self.applied |= {keys[index]: new for index, new in names.items()}
        return renamed(
            elf,
            sections={index: new.section for index, new in names.items() if new.section},
            symbols={symbol_rows[index]: new.symbol for index, new in names.items() if new.symbol},
        )


def _find_sections(elf: ElfFile, member: str, wanted: set[SectionKey]) -> dict[int, SectionKey]:
    """The key of each wanted section, by its index in this object."""
    names = {key.name for key in wanted}
    named = {index: code for index, code in elf.code_sections.items() if code.name in names}
    found = {}
    for index, code in named.items():
        exact = SectionKey(member, code.name, code.size)
        if exact in wanted:
            found[index] = exact
        elif code.size and exact._replace(size=ANY_SIZE) in wanted:
            found[index] = exact._replace(size=ANY_SIZE)
    if any(key.function for key in wanted):
        for function in read_functions(elf):
            if own := named.get(function.section):
                key = SectionKey(member, own.name, own.size, function.name)
                found |= {function.section: key} if key in wanted else {}
    return found


def _copy_thin_members(copy: Copy, renamer: _Renamer) -> tuple[list[str], dict[str, str]]:
    """Returns the path to use for each member, and the copy of each one that changed."""
    archive = Path(copy.original)
    paths: list[str] = []
    copies = {}
    for member in read_members(archive, map_file(archive)):
        path = original = archive.parent / member.name
        if content := renamer.rename(member):
            path = Path(copy.path).parent / str(len(paths)) / original.name
            path.parent.mkdir(exist_ok=True)
            _write(path, content)
            copies[str(original)] = str(path)
        paths.append(str(path.absolute()))
    return paths, copies


def _write(path: Path, parts: Parts) -> None:
    path.unlink(missing_ok=True)  # Whoever has mapped the old file still sees it whole.
    with open(path, "wb") as file:
        file.writelines(parts)
