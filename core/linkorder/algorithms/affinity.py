"""affinity: put functions that run at the same time on the same pages.

A window of time needs one TLB entry for each page that it touches. So a cluster of functions costs
its size times the number of windows in which any of them ran, and the two clusters whose merge adds
the least cost are merged, until one is left. Blocks of the result are then reordered, and
last single functions, for the instruction cache.

A call graph can't say this: a function's callees may never run together, and functions that always
do may never call each other.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

if TYPE_CHECKING:
    from linkorder.algorithms.prediction import Trace

_SPAN = 3
_SMALLEST_TLB = 4
_ENOUGH_MISSES_AN_ENTRY = 256


@dataclass(frozen=True)
class Options:
    tlb_entries: int = setting(
        128,
        "Entries of the instruction TLB to order for. A program that fits is ordered for fewer.",
        minimum=_SMALLEST_TLB,
        maximum=4096,
    )
    all_pairs: int = setting(
        2000,
        "Once this few clusters are left, every pair is compared. Time grows with its square.",
        minimum=1,
        maximum=10_000,
    )
    tours: int = setting(
        4, "Times that the merged order is cut into blocks and reordered.", minimum=0, maximum=100
    )


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("windows")
    from linkorder.algorithms.prediction import Trace

    return order_by_trace(problem, Trace.of(problem), options)


def order_by_trace(problem: Problem, trace: "Trace", options: Options) -> Clusters:
    from linkorder.algorithms.block_tour import reorder_blocks
    from linkorder.algorithms.line_sharing import share_lines
    from linkorder.algorithms.page_sharing import PageSharing
    from linkorder.algorithms.prediction import addresses_of, find_misses, padded_sizes
    from linkorder.algorithms.window_clusters import chain_of
    from linkorder.algorithms.window_sets import window_sets

    first_calls = [node for run in problem.runs for node in run]
    nodes = list(dict.fromkeys([*first_calls, *range(len(problem.sizes))]))
    if not len(trace.sites):
        return [nodes]
    addresses = addresses_of(problem, nodes)
    entries = options.tlb_entries
    misses = find_misses(trace, addresses, entries)
    while len(misses) < entries * _ENOUGH_MISSES_AN_ENTRY and entries > _SMALLEST_TLB:
        entries //= 2
        misses = find_misses(trace, addresses, entries)
    sizes = padded_sizes(problem).tolist()
    rows = window_sets(trace, len(nodes), misses, entries // 2, _SPAN)
    chain = chain_of(nodes, PageSharing(rows, sizes), trace, options.all_pairs)
    if not options.tours:
        return [chain]
    # The better order misses less, so its pages stay longer, and the windows are cut anew.
    misses = find_misses(trace, addresses_of(problem, chain), entries)
    sharing = PageSharing(window_sets(trace, len(nodes), misses, entries // 3, _SPAN), sizes)
    for _ in range(options.tours):
        chain = reorder_blocks(chain, sharing)
    return [share_lines(chain, sizes, trace)]


ALGORITHM = Algorithm("Functions that run at the same time share pages.", order, Options)
