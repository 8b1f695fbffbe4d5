"""Finds the input sections that have to stay next to each other.

Compilers make every section stand alone. Assembly code may run off the end of one section into
the next, or count on the distance between two. So all the sections of an assembled object move
together. So does a section that doesn't end in a jump, call or return, with the next section of its
object; and if both are assembly code, even with the next section of another object.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from linkorder.elf.file import STT_FILE, ElfFile
from linkorder.elf.instructions import MAX_INSTRUCTION_SIZE, can_fall_through
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import open_sources

_COMPILERS_NAME = rb"GCC|clang|rustc|[Cc]ompiler"
# Distributions strip `.comment` and the file symbols from their archives. One of these section
# names, together with unwind tables, then has to do as the sign of a compiler.
_COMPILERS_SECTION = rb"llvm_addrsig|gcc_except_table|rodata\.str1\.|text\.(?:hot|unlikely|startup)"
_MANGLED_SECTION = r"\._[ZR]"
_ASSEMBLY_SUFFIXES = (".s", ".S", ".asm", ".sx")


def is_assembled(elf: ElfFile) -> bool:
    """Whether an object was written in assembly language, as far as it shows."""
    if re.search(_MANGLED_SECTION.encode(), elf.section_names):
        return False
    file = next((elf.symbol_name(s) for s in elf.symbols if s.info == STT_FILE), None)
    if file:
        return file.endswith(_ASSEMBLY_SUFFIXES)
    for section in elf.sections:
        if elf.section_name(section) == ".comment":
            return not re.search(_COMPILERS_NAME, elf.contents(section))
    return not (
        b".eh_frame" in elf.section_names and re.search(_COMPILERS_SECTION, elf.section_names)
    )


def falls_through(elf: ElfFile, offset: int, size: int) -> bool:
    """Whether the code at this file offset can fall through past its end."""
    length = min(size, MAX_INSTRUCTION_SIZE)
    return can_fall_through(elf.read(offset + size - length, length), elf.machine)


class Neighbours:
    """The groups of a plain link's input sections that move as one."""

    def __init__(self, program: Program, binary: ElfFile) -> None:
        self._sections, self._binary = program.sections, binary
        outputs = (binary.sections[index] for index in binary.code_sections)
        self._outputs = sorted((output.address, output.offset) for output in outputs if output.size)
        self._assembled: dict[str, bool] = {}

    def groups_of(self, sections: list[InputSection]) -> list[list[InputSection]]:
        """The group of each of these sections, by address. Most have one to themselves."""
        # Opening an object is slow, and a mangled name already shows that a compiler made it.
        is_mangled = re.compile(_MANGLED_SECTION).search
        self._assembled |= {s.source: False for s in sections if is_mangled(s.name)}
        self._examine([section.source for section in sections])
        groups: dict[InputSection, list[InputSection]] = {}
        for section in sections:
            if section not in groups:
                group = self._group_of(section)
                groups |= dict.fromkeys(group, group)
        return [groups[section] for section in sections]

    def _group_of(self, first: InputSection) -> list[InputSection]:
        group, pending = {first}, [first]
        sources_seen = set()
        while pending:
            section = pending.pop()
            index = bisect_left(self._sections, section)
            tied = [self._sections[index - 1]] if self._falls_into_next(index - 1) else []
            tied += [self._sections[index + 1]] if self._falls_into_next(index) else []
            if self._assembled[section.source] and section.source not in sources_seen:
                sources_seen.add(section.source)
                tied += self._movable_by_source[section.source]
            pending += set(tied) - group
            group.update(tied)
        return sorted(group)

    def _falls_into_next(self, index: int) -> bool:
        if not 0 <= index < len(self._sections) - 1:
            return False
        section, following = self._sections[index : index + 2]
        output = bisect_left(self._outputs, (section.address + 1,)) - 1
        if output != bisect_left(self._outputs, (following.address + 1,)) - 1:
            return False
        address, offset = self._outputs[output]
        if not falls_through(self._binary, offset + section.address - address, section.size):
            return False
        self._examine([section.source, following.source])
        both_assembled = self._assembled[section.source] and self._assembled[following.source]
        return section.source == following.source or both_assembled

    def _examine(self, sources: list[str]) -> None:
        unknown = dict.fromkeys((s for s in sources if s not in self._assembled), False)
        self._assembled |= unknown
        for source, elf in open_sources(unknown):
            self._assembled[source] |= is_assembled(elf)

    @cached_property
    def _movable_by_source(self) -> dict[str, list[InputSection]]:
        by_source: dict[str, list[InputSection]] = defaultdict(list)
        for section in self._sections:
            if section.movable:
                by_source[section.source].append(section)
        return by_source
