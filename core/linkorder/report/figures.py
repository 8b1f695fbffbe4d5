"""Computes the figures and curves of one layout, and says what they mean for the program."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from linkorder.algorithms.graph import execution_counts
from linkorder.algorithms.prediction import TLB_ENTRIES
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.elf.functions import Function
from linkorder.ordering.binding import Binding
from linkorder.program.model import Program
from linkorder.program.placement import pages_of
from linkorder.report.layout import Layout
from linkorder.report.model import LayoutReport
from linkorder.report.statistics import call_distances, layout_statistics
from linkorder.support.messages import count
from linkorder.support.sizes import PAGE_SIZE

SECOND_LEVEL_ENTRIES = 1536
"""The size of the second-level TLB in Intel's Skylake. Newer x86-64 processors have more."""

_PART_OF_FUNCTION = re.compile(r"(.+?)\.(?:cold|eh|__part)(?:\.\d+)?")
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
    heat = _page_heat(layout, executions)
    return LayoutReport(
        hot_pages=layout.hot_pages(binding),
        hot_code_bytes=_bytes_of(executions),
        predicted_misses=layout.predicted_misses(binding),
        statistics=layout_statistics(binding.problem, starts, clusters),
        page_heat=list(heat.values()),
        page_addresses=[page * PAGE_SIZE for page in heat],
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


def harm_done(before: LayoutReport, after: LayoutReport) -> str:
    """Returns what the order added, as "12 hot pages", or "" if the layout is no worse.

    Predicted misses decide where the profile allows, since spending pages can save misses. A rise
    of 1 is no harm: the same code may cross one more page border when it starts elsewhere.
    """
    if before.predicted_misses is None or after.predicted_misses is None:
        rise, what = after.hot_pages - before.hot_pages, "hot pages"
    else:
        rise, what = after.predicted_misses - before.predicted_misses, "predicted iTLB misses"
    return f"{rise:,} {what}" if rise > 1 else ""


def verdict_on(before: LayoutReport | None, after: LayoutReport) -> str:
    """Returns the sentences that sum a report up."""
    if before is None:
        return too_small_to_gain(after.hot_pages).replace(" unordered", "")
    verdict = too_small_to_gain(before.hot_pages)
    verdict = verdict or "The hot code is large enough for its order to change the time."
    if harm := harm_done(before, after):
        return (
            f"{verdict} The order made the layout worse: it adds {harm}. "
            "`linkorder compare` measures the other algorithms."
        )
    saved = before.hot_pages - after.hot_pages
    return f"{verdict} The order saves {count(saved, 'hot page')}." if saved > 0 else verdict


def first_calls(binding: Binding) -> list[list[Function]]:
    """Returns the program's functions in the order that the profile's first run reached them.

    An entry has several functions if the profile's name for it fits them all.
    """
    first_run = binding.profile.runs[0] if binding.profile.runs else []
    return [binding.matches[index] for index in first_run if binding.matches[index]]


def bytes_with_cold_parts(program: Program, executions: Executions) -> int:
    """Returns the size of the hot functions, counting the parts that were split off from them.

    A compiler names a part after its function, as `f.cold`, and makes it a local symbol.
    """
    parts = []
    for function in program.functions:
        if name := _PART_OF_FUNCTION.fullmatch(function.name):
            candidates = program.by_name.get(name[1], [])
            statics = [whole for whole in candidates if whole.file == function.file]
            wholes = statics or [whole for whole in candidates if not whole.file]
            if any(whole in executions for whole in wholes):
                parts.append(function)
    return _bytes_of([*executions, *parts])


def _bytes_of(functions: Iterable[Function]) -> int:
    """Code that has several names counts once."""
    return sum(size for _, size in {(f.address, f.size) for f in functions})


def _page_heat(layout: Layout, executions: Executions) -> dict[int, int]:
    """Returns the executions of each page's hottest function, by rising page number.

    Pages without code are left out, because code sections may lie gigabytes apart.
    """
    heat: dict[int, int] = {}
    for function, address in layout.addresses.items():
        own_count = executions.get(function, 0)
        for page in pages_of(address, function.size):
            heat[page] = max(own_count, heat.get(page, 0))
    return dict(sorted(heat.items()))


def _startup_curve(binding: Binding, layout: Layout) -> list[tuple[int, int]]:
    """Follows the profile's first run, and counts the pages touched as it calls new functions."""
    called = first_calls(binding)
    step = len(called) // _CURVE_POINTS + 1
    pages: set[int] = set()
    curve = []
    for number, functions in enumerate(called, 1):
        for function in layout.addresses.keys() & functions:
            pages.update(pages_of(layout.addresses[function], function.size))
        if number % step == 0 or number == len(called):
            curve.append((number, len(pages)))
    return curve


def _calls_by_distance(problem: Problem, starts: Sequence[int]) -> list[tuple[int, int]]:
    calls = [0] * len(_DISTANCE_BUCKETS)
    for distance, weight in call_distances(problem, starts):
        calls[bisect_left(_DISTANCE_BUCKETS[:-1], distance)] += weight
    return list(zip(_DISTANCE_BUCKETS, calls, strict=True)) if any(calls) else []
