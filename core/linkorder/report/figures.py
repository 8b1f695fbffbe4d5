"""Computes the figures and curves of one layout, and says what they mean for the program."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from linkorder.algorithms.graph import execution_counts
from linkorder.algorithms.prediction import TLB_ENTRIES
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.elf.functions import Function
from linkorder.ordering.binding import Binding
from linkorder.program.placement import pages_of
from linkorder.report.layout import Layout
from linkorder.report.model import LayoutReport
from linkorder.report.statistics import call_distances, layout_statistics
from linkorder.support.messages import count

SECOND_LEVEL_ENTRIES = 1536
"""The size of the second-level TLB in Intel's Skylake. Newer x86-64 processors have more."""

_CURVE_POINTS = 200
_DISTANCE_BUCKETS = [64 * 8**power for power in range(7)] + [1 << 48]

Executions = dict[Function, int]
"""How often each hot function ran."""


def executions_of(binding: Binding) -> Executions:
    """Every hot function gets at least 1, since some profiles only list their functions."""
    profile = binding.profile
    sizes = [0] * len(profile.functions)
    counts = execution_counts(Problem(sizes, profile.samples, profile.calls, [], profile.windows))
    executions: Counter[Function] = Counter()
    for functions, own_count in zip(binding.matches, counts, strict=True):
        for function in functions:
            executions[function] += max(round(own_count), 1)
    return executions


def describe_layout(
    binding: Binding, layout: Layout, executions: Executions, clusters: Clusters | None = None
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
    """Returns why no order can save much time with so few hot pages, or "" if one can."""
    pages = count(hot_pages, "page")
    if hot_pages <= TLB_ENTRIES:
        return f"The hot code is too small to gain time: it fits in the iTLB unordered ({pages})."
    if hot_pages <= SECOND_LEVEL_ENTRIES:
        return (
            "The hot code is too small to gain much time: it fits in the second-level TLB "
            f"unordered ({pages}), so its misses are cheap."
        )
    return ""


def verdict_on(before: LayoutReport | None, after: LayoutReport) -> str:
    """Returns the sentences that sum a report up."""
    if before is None:
        return too_small_to_gain(after.hot_pages).replace(" unordered", "")
    verdict = too_small_to_gain(before.hot_pages)
    verdict = verdict or "The hot code is large enough for its order to change the time."
    saved = before.hot_pages - after.hot_pages
    return f"{verdict} The order saves {count(saved, 'hot page')}." if saved > 0 else verdict


def _page_heat(layout: Layout, executions: Executions) -> list[int]:
    """Pages without code are left out, because code sections may lie gigabytes apart."""
    heat: dict[int, int] = {}
    for function, address in layout.addresses.items():
        own_count = executions.get(function, 0)
        for page in pages_of(address, function.size):
            heat[page] = max(own_count, heat.get(page, 0))
    return [heat[page] for page in sorted(heat)]


def _startup_curve(binding: Binding, layout: Layout) -> list[tuple[int, int]]:
    """Follows the profile's first run, and counts the pages touched as it calls new functions."""
    first_run = binding.profile.runs[0] if binding.profile.runs else []
    called = [binding.matches[index] for index in first_run if binding.matches[index]]
    step = len(called) // _CURVE_POINTS + 1
    pages: set[int] = set()
    curve = []
    for number, functions in enumerate(called, 1):
        for address, size in layout.extents(functions):
            pages.update(pages_of(address, size))
        if number % step == 0 or number == len(called):
            curve.append((number, len(pages)))
    return curve


def _calls_by_distance(problem: Problem, starts: Sequence[int]) -> list[tuple[int, int]]:
    calls = [0] * len(_DISTANCE_BUCKETS)
    for distance, weight in call_distances(problem, starts):
        calls[bisect_left(_DISTANCE_BUCKETS[:-1], distance)] += weight
    return list(zip(_DISTANCE_BUCKETS, calls, strict=True)) if any(calls) else []
