"""The figures and curves of one layout, and what they mean for the program."""

from collections import Counter
from collections.abc import Sequence

from linkorder.algorithms.graph import execution_counts
from linkorder.algorithms.prediction import TLB_ENTRIES
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.ordering.binding import Binding
from linkorder.program.placement import pages_of
from linkorder.report.layout import Layout
from linkorder.report.model import LayoutReport
from linkorder.report.statistics import call_distances, layout_statistics
from linkorder.support.messages import count

SECOND_LEVEL_ENTRIES = 1536
"""Of the TLB behind the iTLB, in x86-64 processors since Skylake; newer ones have more."""

_CURVE_POINTS = 200
_DISTANCES = [64 * 8**power for power in range(7)]


def executions_of(binding: Binding) -> dict[int, int]:
    """For each profiled function, by its address in the program. At least 1."""
    profile = binding.profile
    sizes = [0] * len(profile.functions)
    counts = execution_counts(Problem(sizes, profile.samples, profile.calls, [], profile.windows))
    executions: Counter[int] = Counter()
    for functions, own in zip(binding.matches, counts, strict=True):
        for address in {function.address for function in functions}:
            executions[address] += max(round(own), 1)
    return executions


def describe_layout(
    binding: Binding, layout: Layout, executions: dict[int, int], clusters: Clusters | None = None
) -> LayoutReport:
    starts = layout.node_starts(binding)
    return LayoutReport(
        hot_pages=layout.hot_pages(binding),
        predicted_misses=layout.predicted_misses(binding),
        statistics=layout_statistics(binding.problem, starts, clusters),
        page_heat=_page_heat(layout, executions),
        startup_curve=_startup_curve(binding, layout),
        call_distances=_calls_by_distance(binding.problem, starts),
    )


def too_small_to_gain(hot_pages: int) -> str:
    """Why no order will save much time on a program with this many hot pages; or nothing."""
    pages = count(hot_pages, "page")
    if hot_pages <= TLB_ENTRIES:
        return f"The hot code is too small to gain time: it fits in the iTLB unordered ({pages})."
    if hot_pages <= SECOND_LEVEL_ENTRIES:
        return (
            "The hot code is too small to gain much time: it fits in the second-level TLB "
            f"unordered ({pages}), so its misses are cheap."
        )
    return ""


def _page_heat(layout: Layout, executions: dict[int, int]) -> list[int]:
    """Pages without code are left out: sections may lie gigabytes apart."""
    heat: dict[int, int] = {}
    for function in layout.program.functions:
        if (address := layout.addresses.get(function.address)) is not None:
            own = executions.get(function.address, 0)
            for page in pages_of(address, function.size):
                if own > heat.get(page, -1):
                    heat[page] = own
    return [heat[page] for page in sorted(heat)]


def _startup_curve(binding: Binding, layout: Layout) -> list[tuple[int, int]]:
    """Of the profile's first run."""
    run = [found for f in next(iter(binding.profile.runs), []) if (found := binding.matches[f])]
    step = len(run) // _CURVE_POINTS + 1
    pages: set[int] = set()
    curve = []
    for number, functions in enumerate(run, 1):
        for extent in layout.extents(functions):
            pages.update(pages_of(*extent))
        if number % step == 0 or number == len(run):
            curve.append((number, len(pages)))
    return curve


def _calls_by_distance(problem: Problem, starts: Sequence[int]) -> list[tuple[int, int]]:
    limits = [*_DISTANCES, 1 << 48]
    calls: Counter[int] = Counter()
    for distance, weight in call_distances(problem, starts):
        calls[next((limit for limit in limits if distance <= limit), limits[-1])] += weight
    return [(limit, calls[limit]) for limit in limits] if calls.total() else []
