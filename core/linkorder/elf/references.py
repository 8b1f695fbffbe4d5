"""Tells whether an edit to an object could leave garbage for the linker to collect."""

from linkorder.elf.file import SHF_ALLOC, ElfFile, string_at
from linkorder.elf.relocations import RELOCATION_TYPES, relocated_symbols


def keeps_references(old: ElfFile, new: ElfFile) -> bool:
    """Whether `new` defines what `old` did, and each section still refers to all that it did."""
    if old.read(0, old.size) == new.read(0, new.size):
        return True
    before, after = _Object(old), _Object(new)
    return (
        before.has_unique_names
        and after.has_unique_names
        and before.definitions() == after.definitions()
        and before.sections() <= after.sections()
        and before.references() <= after.references()
    )


class _Object:
    """Goes by names, since an edit renumbers sections and symbols."""

    def __init__(self, elf: ElfFile) -> None:
        self._elf = elf
        self._names = {
            index: elf.section_name(section)
            for index, section in enumerate(elf.sections)
            if section.flags & SHF_ALLOC
        }
        self.has_unique_names = len(set(self._names.values())) == len(self._names)

    def definitions(self) -> set[tuple[str, int, int, str]]:
        return {
            (string_at(self._elf.symbol_names, name), info, other, self._names.get(section, ""))
            for name, info, other, section, _, _ in self._elf.symbols
            if info >> 4 and section
        }

    def sections(self) -> set[tuple[str, int, int]]:
        """Some types and flags keep a section alive."""
        return {(name, *self._elf.sections[index][1:3]) for index, name in self._names.items()}

    def references(self) -> set[tuple[str, str, int]]:
        """Each section's name with that of a global symbol, or of a local symbol's section."""
        elf = self._elf
        targets = [
            (
                string_at(elf.symbol_names, name) if info >> 4 else self._names.get(section, ""),
                info >> 4,
            )
            for name, info, _, section, _, _ in elf.symbols
        ]
        return {
            (self._names[section.info], *targets[symbol])
            for section in elf.sections
            if section.type in RELOCATION_TYPES and section.info in self._names
            for symbol in set(relocated_symbols(elf, section))
        }
