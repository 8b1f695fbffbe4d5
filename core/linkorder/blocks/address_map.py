"""Reads `.llvm_bb_addr_map`, in which Clang says where each function's basic blocks lie.

Versions 2 to 5 are read, which are those of Clang 19 to 22. Most numbers in it are ULEB128.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from linkorder.elf.file import ET_REL, ElfFile, Section
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import InputError
from linkorder.support.files import encode

SHT_LLVM_BB_ADDR_MAP = 0x6FFF4C0A
HAS_RETURN, HAS_TAIL_CALL, IS_LANDING_PAD, CAN_FALL_THROUGH, HAS_INDIRECT_BRANCH = 1, 2, 4, 8, 16

_VERSIONS = range(2, 6)
_FIRST_VERSION_WITH_WIDE_FEATURES = 5
# Each feature bit says that a function's record has some optional fields.
_ENTRY_COUNT, _FREQUENCIES, _SUCCESSORS, _SEVERAL_RANGES = 1, 2, 4, 8
_NO_BLOCKS, _CALL_SITES, _BLOCK_HASHES, _POST_LINK_COUNTS = 16, 32, 64, 128


class Block(NamedTuple):
    id: int
    """Clang's number for it, which holds only for this very compilation of the function."""
    address: int
    size: int
    flags: int


class MappedFunction(NamedTuple):
    symbols: list[Function]
    """Its name and its aliases."""
    blocks: list[Block]
    """In the compiler's order, with the entry first. Addresses are real only in a linked file."""

    def fingerprint(self, name: str) -> str:
        """Changes whenever a block is added, removed, moved or resized.

        It is the same in an object and in the program that is linked from it.
        """
        shape = [(block.id, block.size, block.flags) for block in self.blocks]
        # ThinLTO's suffix is a hash of the whole source file, which other edits change too.
        lasting_name = name.partition(".llvm.")[0]
        return hashlib.sha256(encode(f"{lasting_name} {shape}")).hexdigest()[:16]


def read_address_map(elf: ElfFile, symbols: ElfFile | None = None) -> list[MappedFunction]:
    """The mapped functions of an object or a linked file. `symbols` is an unstripped twin."""
    is_object = elf.header.type == ET_REL
    symbols_at: dict[int, dict[int, list[Function]]] = defaultdict(lambda: defaultdict(list))
    for symbol in read_functions(symbols or elf):
        symbols_at[symbol.section if is_object else 0][symbol.address].append(symbol)

    functions: list[MappedFunction] = []
    for section in elf.sections:
        if section.type != SHT_LLVM_BB_ADDR_MAP:
            continue
        records = _Reader(elf, section).records()
        if is_object:
            # An object's addresses aren't filled in yet. But each code section has its own map,
            # which lists the functions in the order in which they lie.
            named = [group for _, group in sorted(symbols_at[section.link].items())]
            if len(named) == len(records):
                functions += map(MappedFunction, named, records)
        else:
            # A function that the linker dropped keeps its record, at an address without a symbol.
            for blocks in filter(None, records):
                if group := symbols_at[0].get(blocks[0].address):
                    functions.append(MappedFunction(group, blocks))
    return [function for function in functions if function.blocks]


class _Reader:
    def __init__(self, elf: ElfFile, section: Section) -> None:
        self._label = elf.label
        self._bytes: Iterator[int] = iter(elf.contents(section))
        self._address_size = elf.layout("W").size
        self._is_big_endian = elf.byte_order == ">"

    def records(self) -> list[list[Block]]:
        """Each function's blocks."""
        try:
            return [self._function(version) for version in self._bytes]
        except EOFError:
            raise InputError(self._label, "its basic-block address map is cut off") from None

    def _function(self, version: int) -> list[Block]:
        features = self._fixed(2 if version >= _FIRST_VERSION_WITH_WIDE_FEATURES else 1)
        if version not in _VERSIONS or features >= 2 * _POST_LINK_COUNTS:
            raise InputError(
                self._label,
                f"its basic-block address map has version {version} and features {features:#x}; "
                "linkorder reads those of Clang 19 to 22",
            )
        blocks = []
        for _ in range(self._number() if features & _SEVERAL_RANGES else 1):
            blocks += self._range(features)
        self._skip_frequencies(features, len(blocks))
        return blocks

    def _range(self, features: int) -> list[Block]:
        """The blocks of one unbroken stretch of code. A split function has several."""
        number = self._number
        end = self._fixed(self._address_size)
        count = number()
        blocks = []
        for _ in range(0 if features & _NO_BLOCKS else count):
            block_id = number()
            start = end = end + number()
            if features & _CALL_SITES:  # The size then counts from the end of the last call.
                for _ in range(number()):
                    end += number()
            end += number()
            blocks.append(Block(block_id, start, end - start, number()))
            if features & _BLOCK_HASHES:
                self._fixed(8)
        return blocks

    def _skip_frequencies(self, features: int, block_count: int) -> None:
        extra = 1 if features & _POST_LINK_COUNTS else 0
        if features & _ENTRY_COUNT:
            self._number()
        if features & (_FREQUENCIES | _SUCCESSORS):
            for _ in range(block_count):
                self._skip(extra + (1 if features & _FREQUENCIES else 0))
                if features & _SUCCESSORS:
                    self._skip(self._number() * (2 + extra))

    def _skip(self, numbers: int) -> None:
        for _ in range(numbers):
            self._number()

    def _number(self) -> int:
        value = shift = 0
        for byte in self._bytes:
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value
            if shift > 64:
                break
        raise EOFError

    def _fixed(self, size: int) -> int:
        data = bytes(islice(self._bytes, size))
        if len(data) < size:
            raise EOFError
        return int.from_bytes(data, "big" if self._is_big_endian else "little")
