"""The symbols that an object's relocations refer to."""

from collections.abc import Iterator

from linkorder.elf.file import EM_MIPS, SHT_REL, SHT_RELA, ElfFile, Section
from linkorder.errors import InputError

SHT_CREL = 0x40000014
RELOCATION_TYPES = (SHT_REL, SHT_RELA, SHT_CREL)


def relocated_symbols(elf: ElfFile, section: Section) -> list[int]:
    """An index into `elf.symbols` for each entry of a relocation section."""
    if section.type == SHT_CREL:
        return _compact_symbols(elf, section)
    rows = elf.table(section, "WW" if section.type == SHT_REL else "WWW")
    if elf.is_64_bit and elf.machine == EM_MIPS and elf.byte_order == "<":
        return [row[1] & 0xFFFFFFFF for row in rows]
    shift = 32 if elf.is_64_bit else 8
    return [row[1] >> shift for row in rows]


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
        raise InputError(elf.label, "its relocations are cut off") from None
    return symbols


def _leb128(data: Iterator[int], signed: bool) -> int:
    value = 0
    for shift, byte in zip(range(0, 70, 7), data, strict=False):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (1 << shift + 7) if signed and byte & 0x40 else value
    raise EOFError
