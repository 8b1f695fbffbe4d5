"""Chooses the stored layouts that fit the functions of one object or LTO link."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from linkorder.blocks.address_map import HAS_INDIRECT_BRANCH, MappedFunction, read_address_map
from linkorder.blocks.layout_file import FunctionLayout, find_layouts
from linkorder.elf.file import ElfFile, is_elf


class Definition(NamedTuple):
    """A function as the compiler makes it without a layout."""

    name: str
    file: str
    fingerprint: str
    block_ids: list[int]
    has_indirect_branch: bool


def definitions_of(functions: Iterable[MappedFunction]) -> list[Definition]:
    """One for each name. Clang knows a function by only one of its aliases, so all are listed."""
    definitions = []
    for function in functions:
        ids = [block.id for block in function.blocks]
        is_indirect = any(block.flags & HAS_INDIRECT_BRANCH for block in function.blocks)
        for symbol in function.symbols:
            fingerprint = function.fingerprint(symbol.name)
            definitions.append(Definition(symbol.name, symbol.file, fingerprint, ids, is_indirect))
    return definitions


def definitions_in(output: Path) -> list[Definition]:
    """Empty for what isn't machine code, such as bitcode or a precompiled header."""
    if not is_elf(output):
        return []
    return definitions_of(read_address_map(ElfFile.open(output)))


def matching_orders(
    layout: Path, definitions: list[Definition], *, split_all: bool = True
) -> dict[str, list[int]]:
    """The order of blocks for each function that is still as it was counted.

    Without `split_all`, a function with an indirect branch keeps its cold blocks, at its end.
    """
    by_name = defaultdict(list)
    for definition in definitions:
        by_name[definition.name].append(definition)
    orders = {}
    for name, duplicates in by_name.items():
        # An LTO link has one list for all source files, so statics of one name share an order.
        # That is only right if they have the same blocks.
        if len({definition.fingerprint for definition in duplicates}) > 1:
            continue
        candidates = find_layouts(layout, duplicates[0].fingerprint)
        if found := _from_same_file(candidates, {definition.file for definition in duplicates}):
            orders[name] = found.block_ids
            if duplicates[0].has_indirect_branch and not split_all:
                orders[name] = list(dict.fromkeys(found.block_ids + duplicates[0].block_ids))
    return orders


def _from_same_file(candidates: list[FunctionLayout], files: set[str]) -> FunctionLayout | None:
    """A global function has no file, but gets one if the linker makes it local."""
    exact = [layout for layout in candidates if layout.file in files]
    loose = [layout for layout in candidates if not layout.file or "" in files]
    return next(iter(exact + loose), None)
