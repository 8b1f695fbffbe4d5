"""The `.llvm.call-graph-profile` sections that Clang's PGO leaves in objects."""

from linkorder.elf.file import ElfFile
from linkorder.elf.relocations import RELOCATION_TYPES, relocated_symbols
from linkorder.errors import InputError

SHT_CALL_GRAPH = 0x6FFF4C09
SHT_OLD_CALL_GRAPH = 0x6FFF4C02


def read_call_graph(elf: ElfFile) -> list[tuple[int, ...]]:
    """Caller, callee and weight of each edge. The ends are indices into `elf.symbols`."""
    types = (SHT_CALL_GRAPH, SHT_OLD_CALL_GRAPH)
    found = [index for index, section in enumerate(elf.sections) if section.type in types]
    if not found:
        return []
    section = elf.sections[found[-1]]
    if section.type == SHT_OLD_CALL_GRAPH:
        edges = elf.table(section, "IIQ")
    else:
        weights = [weight for (weight,) in elf.table(section, "Q")]
        ends = _ends(elf, found[-1])
        if len(ends) != 2 * len(weights):
            problem = f"its profile section has {len(weights)} edges but {len(ends)} relocations"
            raise InputError(elf.label, problem)
        edges = list(zip(ends[::2], ends[1::2], weights, strict=True))
    if any(not 0 <= end < len(elf.symbols) for edge in edges for end in edge[:2]):
        raise InputError(elf.label, "its profile section names a symbol that doesn't exist")
    return edges


def _ends(elf: ElfFile, target: int) -> list[int]:
    for section in elf.sections:
        if section.info == target and section.type in RELOCATION_TYPES:
            return relocated_symbols(elf, section)
    return []
