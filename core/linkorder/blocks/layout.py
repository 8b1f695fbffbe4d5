"""Decides which blocks of each counted function stay in its hot part, and in what order."""

from collections import defaultdict
from collections.abc import Iterable

from linkorder.blocks.edges import FunctionCounts, add_counts
from linkorder.blocks.ext_tsp import order_blocks
from linkorder.blocks.layout_file import FunctionLayout, Layout, Summary

# The search's effort: a little for each edge, and a fixed sum that the hottest functions share.
_EFFORT_PER_EDGE = 20
_SHARED_EFFORT = 12_000_000
_MOST_EFFORT_PER_FUNCTION = 2_000_000


def lay_out(counted: Iterable[FunctionCounts]) -> Layout:
    copies: dict[tuple[str, str], list[FunctionCounts]] = defaultdict(list)
    for counts in counted:
        symbol = min(counts.function.symbols)
        copies[counts.function.fingerprint(symbol.name), symbol.file].append(counts)
    functions = [add_counts(copies[key]) for key in sorted(copies)]
    # The square root spreads the effort, since a few functions have nearly all the counts.
    heats = [sum(counts.edges.values()) ** 0.5 for counts in functions]
    effort_per_heat = _SHARED_EFFORT / (sum(heats) or 1)

    layouts = []
    bytes_before = bytes_after = 0
    for counts, heat in zip(functions, heats, strict=True):
        function = counts.function
        effort = _EFFORT_PER_EDGE * len(counts.edges)
        effort += min(int(heat * effort_per_heat), _MOST_EFFORT_PER_FUNCTION)
        order = _hot_order(counts, effort)
        bytes_before += sum(block.size for block in function.blocks)
        bytes_after += sum(function.blocks[index].size for index in order)
        if order != list(range(len(function.blocks))):
            ids = [function.blocks[index].id for index in order]
            layouts += [
                FunctionLayout(function.fingerprint(symbol.name), symbol.name, symbol.file, ids)
                for symbol in function.symbols
            ]
    return Layout(layouts, Summary(len(functions), bytes_before, bytes_after))


def _hot_order(counts: FunctionCounts, effort: int) -> list[int]:
    """The indices of the blocks that ran. The rest go to the function's cold part."""
    hot = sorted({0, *counts.runs}.union(*counts.edges))
    number_of = {index: number for number, index in enumerate(hot)}
    sizes = [counts.function.blocks[index].size for index in hot]
    edges = {
        (number_of[source], number_of[target]): count
        for (source, target), count in sorted(counts.edges.items())
    }
    return [hot[number] for number in order_blocks(sizes, edges, effort)]
