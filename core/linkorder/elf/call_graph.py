"""The `.llvm.call-graph-profile` sections that Clang's PGO leaves in objects."""

from collections.abc import Iterator

from linkorder.elf.file import SHT_REL, SHT_RELA, ElfFile, Section
from linkorder.errors import InputError

SHT_CALL_GRAPH = 0x6FFF4C09
SHT_OLD_CALL_GRAPH = 0x6FFF4C02
SHT_CREL = 0x40000014
EM_MIPS = 8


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
        ends = _relocated_symbols(elf, found[-1])
        if len(ends) != 2 * len(weights):
            problem = f"its profile section has {len(weights)} edges but {len(ends)} relocations"
            raise InputError(elf.label, problem)
        edges = list(zip(ends[::2], ends[1::2], weights, strict=True))
    if any(not 0 <= end < len(elf.symbols) for edge in edges for end in edge[:2]):
        raise InputError(elf.label, "its profile section names a symbol that doesn't exist")
    return edges


def _relocated_symbols(elf: ElfFile, target: int) -> list[int]:
    for section in elf.sections:
        if section.info == target and section.type == SHT_CREL:
            return _compact_symbols(elf, section)
        if section.info == target and section.type in (SHT_REL, SHT_RELA):
            rows = elf.table(section, "WW" if section.type == SHT_REL else "WWW")
            if elf.is_64_bit and elf.machine == EM_MIPS and elf.byte_order == "<":
                return [row[1] & 0xFFFFFFFF for row in rows]
            return [row[1] >> (32 if elf.is_64_bit else 8) for row in rows]
    return []


def _compact_symbols(elf: ElfFile, section: Section) -> list[int]:
    """In CREL, an entry's low bits say which of symbol, type and addend follow as deltas."""
    data = iter(elf.contents(section))
    try:
        header = _leb128(data, signed=False)
        flag_mask = 7 if header & 4 else 3
        symbols = []
        symbol = 0
        for _ in range(header >> 3):
            flags = _leb128(data, signed=False) & flag_mask
            deltas = [_leb128(data, signed=True) for _ in range(flags.bit_count())]
            symbol += deltas[0] if flags & 1 else 0
            symbols.append(symbol)
    except EOFError:
        raise InputError(elf.label, "its profile section's relocations are cut off") from None
    return symbols


def _leb128(data: Iterator[int], signed: bool) -> int:
    value = 0
    for shift, byte in zip(range(0, 70, 7), data, strict=False):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (1 << shift + 7) if signed and byte & 0x40 else value
    raise EOFError
