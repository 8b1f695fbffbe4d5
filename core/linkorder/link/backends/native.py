"""Links the objects that Clang's LTO generated, in place of the bitcode.

Only mold needs this, to be given renamed sections. It is another command than the user's, so its
result has to prove to be the same program.
"""

from pathlib import Path

from linkorder.elf.archive import is_archive, read_members
from linkorder.elf.file import SHT_DYNSYM, SHT_RELA, STB_WEAK, ElfFile, string_at
from linkorder.elf.functions import read_defined_symbols, read_functions
from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.command import LinkCommand
from linkorder.link.probe import ProbeLink
from linkorder.support.files import map_file

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_INITIALISERS = (".preinit_array", ".init_array", ".fini_array", ".ctors", ".dtors")


def link_generated_objects(arrangement: Arrangement, probe: ProbeLink) -> None:
    command = arrangement.command.edited(lambda word, _: None if _is_bitcode(word) else word)
    command = command.with_options(*(f"--undefined={name}" for name in _member_names(probe)))
    arrangement.command = LinkCommand((*command.words, *probe.lto.objects()))
    expected = _behaviour(probe.elf)

    def check(elf: ElfFile) -> None:
        for aspect, found in _behaviour(elf).items():
            if found != expected[aspect]:
                raise LinkOrderError(f"with mold and Clang's LTO, an order would change {aspect}")

    arrangement.check = check


def _is_bitcode(word: str) -> bool:
    path = Path(word)
    if word.startswith("-") or not path.is_file():
        return False
    data = map_file(path)
    if not is_archive(data):
        return data[:4] in _BITCODE
    return all(m.data[m.start : m.start + 4] in _BITCODE for m in read_members(path, data))


def _member_names(probe: ProbeLink) -> list[str]:
    """A name for each archive member, which may be there for a call that LTO removed."""
    names: dict[str, str] = {}
    for function in sorted(probe.program.functions, key=lambda function: not function.binding):
        unit = probe.program.section_at(function.address)
        if (
            unit
            and unit.source.endswith(")")
            and not function.file
            and function.binding != STB_WEAK
        ):
            names.setdefault(unit.source, function.name)
    return list(names.values())


def _behaviour(elf: ElfFile) -> dict[str, object]:
    functions = [f for f in read_functions(elf) if "$" not in f.name]
    names = {f.address: f[:2] for f in sorted(functions)}
    data = [symbol for symbol in read_defined_symbols(elf) if symbol.size]
    # `__start_NAME` and `__stop_NAME` make a section of such a name a table.
    tables = {
        n for n, section in enumerate(elf.sections) if elf.section_name(section).isidentifier()
    }
    entries = sorted((s for s in data if s.section in tables), key=lambda symbol: symbol.address)
    return {
        "its functions": sorted((f.name, f.size, f.binding) for f in functions),
        "its exports": _exports(elf),
        "the order of its initialisers": [names.get(address) for address in _initialisers(elf)],
        "its tables": [symbol[:2] for symbol in entries],
    }


def _exports(elf: ElfFile) -> list[tuple[str, int]]:
    for table in elf.sections:
        if table.type == SHT_DYNSYM:
            names = elf.contents(elf.section(table.link))
            rows = elf.table(table, "IBxH16x" if elf.is_64_bit else "I8xBxH")
            return sorted((string_at(names, name), info) for name, info, index in rows if index)
    return []


def _initialisers(elf: ElfFile) -> list[int]:
    relocations = [section for section in elf.sections if section.type == SHT_RELA]
    addends = {row[0]: row[2] for section in relocations for row in elf.table(section, "WWW")}
    size = elf.layout("W").size
    return [
        addends.get(section.address + number * size, address)
        for section in elf.sections
        if elf.section_name(section) in _INITIALISERS
        for number, (address,) in enumerate(elf.table(section, "W"))
    ]
