"""Gives sections unique names in copies of a link's inputs, where a linker needs that."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from linkorder.elf.archive import REGULAR_MAGIC, THIN_MAGIC, read_members
from linkorder.elf.file import MAGIC, ElfFile
from linkorder.elf.functions import read_functions
from linkorder.elf.rewrite import archive_with, renamed, thin_archive_with
from linkorder.files import Bytes, map_file
from linkorder.linkers.command import LinkCommand
from linkorder.objects import container_of, source_key
from linkorder.program import Program, Unit

Rename = Callable[[ElfFile, dict[int, str]], tuple[bytes, set[int]]]
"""Gives an object's sections, by index, new names; returns the copy and the indices it named."""


def rename_sections(elf: ElfFile, names: dict[int, str]) -> tuple[bytes, set[int]]:
    return renamed(elf, names, {}), set(names)


class Copier:
    """Makes the copies, and the command that links them in place of the originals."""

    def __init__(self, program: Program, folder: Path, rename: Rename = rename_sections) -> None:
        self.copies: dict[str, str] = {}
        self.named: set[Unit] = set()
        self._program, self._folder, self._rename = program, folder / "copies", rename
        self._wanted: dict[str, dict[Unit, str]] = {}

    def apply(self, command: LinkCommand, names: Mapping[Unit, str]) -> LinkCommand:
        by_source: dict[str, dict[Unit, str]] = {}
        for unit, name in names.items():
            by_source.setdefault(unit.source, {})[unit] = name
        self._wanted = {source_key(source): units for source, units in by_source.items()}
        words: dict[str, list[str]] = {}
        for word in command.options() if names else ():
            if not word.startswith("-") and os.path.isfile(word):
                words.setdefault(os.path.realpath(word), []).append(word)
        replaced: dict[str, str] = {}
        for container in dict.fromkeys(filter(None, map(container_of, by_source))):
            spellings = words.get(os.path.realpath(container), [])
            # An archive that the command doesn't name was found by a library search.
            if spellings or container.endswith(".a"):
                copy = self._copy(container)
                replaced |= dict.fromkeys(spellings, str(copy))
                if not spellings:
                    command = command.with_options(f"-L{copy.parent}", first=True)
        return command.edited(lambda word, _: replaced.get(word, word))

    def _copy(self, container: str) -> Path:
        # The file name stays, because scripts and `--exclude-libs` go by it.
        copy = self._folder / str(len(self.copies)) / os.path.basename(container)
        copy.parent.mkdir(parents=True, exist_ok=True)
        self.copies[container] = str(copy)
        data = map_file(Path(container))
        pieces: list[bytes | memoryview]
        if data[:8] == REGULAR_MAGIC:
            changed = {
                member.start: content
                for member in read_members(Path(container), data)
                if (content := self._changed(f"{container}({member.name})", *member[1:]))
            }
            pieces = archive_with(data, changed)
        elif data[:8] == THIN_MAGIC:
            pieces = thin_archive_with(data, self._copy_thin_members(container, copy.parent))
        else:
            pieces = [self._changed(container, data, 0, len(data)) or memoryview(data)]
        with open(copy, "wb") as file:
            file.writelines(pieces)
        return copy

    def _copy_thin_members(self, container: str, folder: Path) -> list[str]:
        paths: list[str] = []
        for member in read_members(Path(container), map_file(Path(container))):
            path = original = Path(container).parent.absolute() / member.name
            if content := self._changed(f"{container}({member.name})", *member[1:]):
                path = folder / str(len(paths)) / original.name
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
                self.copies[str(original)] = str(path)
            paths.append(str(path))
        return paths

    def _changed(self, source: str, data: Bytes, start: int, end: int) -> bytes | None:
        wanted = self._wanted.get(source_key(source))
        if not wanted or data[start : start + 4] != MAGIC:
            return None
        elf = ElfFile(data, source, start, end)
        # A section's name may repeat in an object, so its functions identify it.
        sections = {(f.name, f.size): f.section for f in read_functions(elf)}
        units: dict[int, Unit] = {}
        for unit in wanted:
            for function in self._program.functions_in(unit):
                index = sections.get((function.name, function.size))
                if index and unit not in self.named and self._is(unit, elf, index):
                    units[index] = unit
                    break
        content, named = self._rename(elf, {index: wanted[unit] for index, unit in units.items()})
        self.named.update(units[index] for index in named)
        return content

    @staticmethod
    def _is(unit: Unit, elf: ElfFile, index: int) -> bool:
        return elf.section_name(elf.section(index)) == unit.section
