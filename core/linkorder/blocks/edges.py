"""Turns counts of instructions and taken branches into counts of basic blocks and their edges."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkorder.blocks.address_map import (
    CAN_FALL_THROUGH,
    Block,
    MappedFunction,
    read_address_map,
)
from linkorder.elf.file import ElfFile
from linkorder.errors import InputError

Edge = tuple[int, int]


class FunctionCounts(NamedTuple):
    """A block is named by its index in `function.blocks`."""

    function: MappedFunction
    runs: dict[int, int]
    """How often each block ran. Those that never did are left out."""
    edges: dict[Edge, int]


class BinaryCounts(NamedTuple):
    functions: list[MappedFunction]
    """All that the binary has."""
    counted: list[FunctionCounts]
    """Those that ran."""


Counts = dict[Path, BinaryCounts]


class BlockIndex:
    """Finds the block at an address of a linked binary."""

    def __init__(self, binary: Path, symbols: Path | None = None) -> None:
        self.elf = ElfFile.open(binary)
        named = ElfFile.open(symbols) if symbols else self.elf
        if named.symbol_table is None:
            raise InputError(
                binary, "is stripped, so its functions can't be named; link without -s"
            )
        self.functions = read_address_map(self.elf, named)
        if not self.functions:
            raise InputError(
                binary, "has no address map; build it with Clang's -fbasic-block-address-map"
            )
        # Arrays, because a large program has millions of blocks.
        rows = (
            (block.address, number, index)
            for number, function in enumerate(self.functions)
            for index, block in enumerate(function.blocks)
            if block.size
        )
        table = np.fromiter(rows, np.dtype((np.int64, 3)))
        by_address = table[np.argsort(table[:, 0], kind="stable")]
        self._starts, self._numbers, self._indices = (
            array("q", column.tobytes()) for column in by_address.T
        )

    def find(self, address: int) -> tuple[int, int] | None:
        """The function's number and the block's index. None for padding and unmapped code."""
        before = bisect_right(self._starts, address) - 1
        if before < 0:
            return None
        number, index = self._numbers[before], self._indices[before]
        block = self.functions[number].blocks[index]
        return (number, index) if address < block.address + block.size else None

    def starts_between(self, low: int, high: int) -> Sequence[int]:
        """The addresses of the blocks that start at `low`, at `high` or in between."""
        return self._starts[bisect_left(self._starts, low) : bisect_right(self._starts, high)]


def count_edges(
    index: BlockIndex, executed: Mapping[int, int], jumps: Mapping[Edge, int]
) -> BinaryCounts:
    """`executed` counts the instruction at an address, and `jumps` the taken branches.

    Where `executed` knows nothing of a block, the block's count is what flows into it.
    """
    tallies: dict[int, _Tally] = defaultdict(_Tally)
    for address in sorted(executed):
        if place := index.find(address):
            number, block = place
            # A repeated string instruction is counted each time round, as a jump to itself.
            count = executed[address] - jumps.get((address, address), 0)
            if address == index.functions[number].blocks[block].address:
                tallies[number].entered[block] = count
            tallies[number].reached_end[block] = count
    for (source, target), count in jumps.items():
        start, end = index.find(source), index.find(target)
        if not end or source == target:
            continue
        number, block = end
        blocks = index.functions[number].blocks
        if target != blocks[block].address:
            continue  # A return.
        block = _first_at_same_address(blocks, block)
        if block == 0:
            tallies[number].calls += count
        elif start and start[0] == number:
            tallies[number].jumps[start[1], block] += count
    counted = [_with_fall_throughs(index.functions[n], tallies[n]) for n in sorted(tallies)]
    return BinaryCounts(index.functions, [counts for counts in counted if counts.runs])


def add_counts(all_counts: Iterable[FunctionCounts]) -> FunctionCounts:
    """Sums the counts of several copies of one function."""
    runs: Counter[int] = Counter()
    edges: Counter[Edge] = Counter()
    for counts in all_counts:
        runs.update(counts.runs)
        edges.update(counts.edges)
    return FunctionCounts(counts.function, runs, edges)


class _Tally:
    """What was seen of one function, by block."""

    def __init__(self) -> None:
        self.calls = 0
        self.entered: dict[int, int] = {}
        self.reached_end: dict[int, int] = {}
        self.jumps: Counter[Edge] = Counter()


def _first_at_same_address(blocks: list[Block], index: int) -> int:
    """Empty blocks share the address of the next one, and pass control on to it."""
    while index and blocks[index - 1].address == blocks[index].address:
        index -= 1
    return index


def _with_fall_throughs(function: MappedFunction, tally: _Tally) -> FunctionCounts:
    """Whatever reaches a block's end and doesn't jump goes on to the next block."""
    jumped_in, jumped_out = Counter({0: tally.calls}), Counter[int]()
    for (source, target), count in tally.jumps.items():
        jumped_out[source] += count
        jumped_in[target] += count
    runs, edges = {}, tally.jumps.copy()
    falling = 0
    for index, block in enumerate(function.blocks):
        if tally.entered:  # Some may have left by a conditional jump to another function.
            falling = max(0, min(falling, tally.entered.get(index, 0) - jumped_in[index]))
        if falling:
            edges[index - 1, index] += falling
        count = max(tally.entered.get(index, falling + jumped_in[index]), jumped_out[index])
        if count:
            runs[index] = count
        falling = max(0, tally.reached_end.get(index, count) - jumped_out[index])
        if not block.flags & CAN_FALL_THROUGH:
            falling = 0
    return FunctionCounts(function, runs, {edge: count for edge, count in edges.items() if count})
