"""affinity: put functions that run at the same time on the same pages.

Goal
    The fewest instruction-TLB misses. A call graph can't say which functions run together: a
    function's callees may never do so, and functions that always do may never call each other.

Definitions
    trace  The recorded windows, end to end.
    epoch  A stretch of the trace that lasts about as long as an unused page stays in the TLB. It
           needs one TLB entry for each page that it touches.
    cost   A cluster's size, times the number of epochs in which any of its functions ran.

Steps
    1. Replay the trace through a simulated TLB, and cut it into epochs (epochs.py).
    2. Merge the two clusters whose merge adds the least cost, until one is left (merging.py).
    3. Cut that chain into segments, and find a better order for them (segment_tour.py).
    4. Move busy functions a little, so that neighbours share cache lines (line_sharing.py).

The method is linkorder's own. It shares its premise with Gloy and Smith, "Procedure Placement Using
Temporal-Ordering Information" (TOPLAS, 1999).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

if TYPE_CHECKING:
    from linkorder.algorithms.prediction import Trace

_STEPS_PER_EPOCH = 3
_SMALLEST_TLB = 4
_ENOUGH_MISSES_PER_ENTRY = 256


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
        4, "Times that the merged order is cut into segments and reordered.", minimum=0, maximum=100
    )


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("windows")
    from linkorder.algorithms.prediction import Trace

    return order_by_trace(problem, Trace.of(problem), options)


def order_by_trace(problem: Problem, trace: "Trace", options: Options) -> Clusters:
    """Like `order`, from a trace that may be only a part of the problem's."""
    # These import NumPy, which reading `Options` mustn't.
    from linkorder.algorithms.affinity.epochs import find_epochs
    from linkorder.algorithms.affinity.line_sharing import share_lines
    from linkorder.algorithms.affinity.merging import merge_into_chain
    from linkorder.algorithms.affinity.segment_tour import reorder_segments
    from linkorder.algorithms.prediction import addresses_of, find_misses, padded_sizes

    first_calls = [node for run in problem.runs for node in run]
    nodes = list(dict.fromkeys([*first_calls, *range(len(problem.sizes))]))
    if not len(trace.sites):
        return [nodes]

    # A program that hardly misses gives too few epochs, so it is ordered for a smaller TLB.
    addresses = addresses_of(problem, nodes)
    entries = options.tlb_entries
    misses = find_misses(trace, addresses, entries)
    while len(misses) < entries * _ENOUGH_MISSES_PER_ENTRY and entries > _SMALLEST_TLB:
        entries //= 2
        misses = find_misses(trace, addresses, entries)

    sizes = padded_sizes(problem)
    epochs = find_epochs(trace, len(nodes), misses, entries // 2, _STEPS_PER_EPOCH)
    chain = merge_into_chain(nodes, epochs, sizes, trace, options.all_pairs)
    if not options.tours:
        return [chain]

    # The better order misses less, so its pages stay longer, and the epochs are cut again.
    misses = find_misses(trace, addresses_of(problem, chain), entries)
    epochs = find_epochs(trace, len(nodes), misses, entries // 3, _STEPS_PER_EPOCH)
    for _ in range(options.tours):
        chain = reorder_segments(chain, epochs, sizes)
    return [share_lines(chain, sizes.tolist(), trace)]


ALGORITHM = Algorithm("Functions that run at the same time share pages.", order, Options)
