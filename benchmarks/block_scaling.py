"""Times the block layout on many hot functions, and on single huge ones.

The many are copies of CPython's counted functions, so their sizes and shapes are real.
"""

import argparse
import random
import resource
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from linkorder.blocks.address_map import Block, MappedFunction
from linkorder.blocks.edges import FunctionCounts
from linkorder.blocks.layout import lay_out
from linkorder.elf.functions import Function
from optimised import Builds

_HUGE = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/benchmark"))
    builds = Builds("cpython", parser.parse_args().work.absolute())
    real = builds.count_blocks(builds.binary("plain")).counted
    print("| Input | Hot blocks | CPU time | Peak memory |\n| --- | ---: | ---: | ---: |")
    _time("One switch of 10,000 cases", [_huge_function(_switch())])
    _time("One tangle of 10,000 blocks", [_huge_function(_tangle())])
    for count in (2_000, 20_000, 60_000):
        copies = enumerate(islice(cycle(real), count))
        _time(f"{count:,} functions", [_renamed(counts, f"f{n}") for n, counts in copies])


def _time(title: str, counted: list[FunctionCounts]) -> None:
    start = time.process_time()
    lay_out(counted)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    blocks = sum(len(counts.runs) for counts in counted)
    print(f"| {title} | {blocks:,} | {seconds:.1f} s | {peak:.0f} MB |", flush=True)


def _symbols(name: str) -> list[Function]:
    return [Function(name, file="", address=0, size=0, section=1, binding=1)]


def _renamed(counts: FunctionCounts, name: str) -> FunctionCounts:
    return counts._replace(function=MappedFunction(_symbols(name), counts.function.blocks))


def _switch() -> Counter[tuple[int, int]]:
    edges = Counter({(0, 1): 1})
    for case in range(2, _HUGE):
        edges[1, case] = edges[case, 1] = case
    return edges


def _tangle() -> Counter[tuple[int, int]]:
    chance = random.Random(0)
    edges: Counter[tuple[int, int]] = Counter()
    for block in range(_HUGE):
        for target in (min(block + 1, _HUGE - 1), chance.randrange(1, _HUGE)):
            edges[block, target] += chance.randrange(1, 1000)
    return edges


def _huge_function(edges: Counter[tuple[int, int]]) -> FunctionCounts:
    blocks = [Block(index, address=20 * index, size=20, flags=0) for index in range(_HUGE)]
    runs = dict.fromkeys(range(_HUGE), 1)
    return FunctionCounts(MappedFunction(_symbols("huge"), blocks), runs, edges)


if __name__ == "__main__":
    main()
