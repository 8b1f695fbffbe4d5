"""Figures as the terminal and the page both show them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from linkorder.report.model import REASONS, LayoutReport, TargetReport
from linkorder.report.statistics import CALL_RANGES
from linkorder.support.messages import count


class Figure(NamedTuple):
    label: str
    values: list[str]
    """One for each layout."""
    change: str
    trend: int
    """1 for better, and -1 for worse."""


def size(number: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if number >= scale:
            return f"{number / scale:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{number:,.0f} B"


def percent(share: float) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def figures_of(report: TargetReport) -> list[Figure]:
    """Those that the profile holds enough for."""
    layouts = list(report.layouts.values())
    figures = []

    def add(
        label: str, value_of: Callable[[LayoutReport], float | None], show: Callable[[float], str]
    ) -> None:
        values = [value for value in map(value_of, layouts) if value is not None]
        if not values:
            return
        rise, change, trend = values[-1] - values[0], "", 0
        if values[1:] and show is percent:
            trend = round(rise * 100)
            change = f"{trend:+} pp"
        elif values[1:] and values[0]:
            trend = -round(rise / values[0] * 100)
            change = f"{-trend:+}%"
        shown = list(map(show, values))
        figures.append(Figure(label, shown, change if trend else "", max(-1, min(trend, 1))))

    def add_share(limit: int) -> None:
        label = f"calls within {size(limit)}"
        add(label, lambda layout: layout.statistics.share_within.get(limit), percent)

    add("hot pages", lambda layout: layout.hot_pages, "{:,}".format)
    add("predicted iTLB misses", lambda layout: layout.predicted_misses, "{:,}".format)
    add("mean call distance", lambda layout: layout.statistics.mean_call_distance, size)
    for limit in CALL_RANGES:
        add_share(limit)
    return figures


def facts_of(report: TargetReport) -> list[tuple[str, str]]:
    """What the layouts have in common."""
    if not report.after or not report.profile:
        return []
    statistics, profile = report.after.statistics, report.profile
    hot = sum(row.executions > 0 for row in report.functions)
    movable = f"{size(statistics.hot_bytes)} in {count(statistics.hot_functions, 'section')}"
    facts = [
        ("profile", f"{profile.source}, of which {percent(profile.match_share)} matches"),
        ("hot functions", f"{hot:,}; {movable} can move"),
    ]
    if statistics.clusters:
        facts.append(("clusters", f"{statistics.clusters:,}"))
    if statistics.total_calls:
        facts.append(("total calls", f"{statistics.total_calls:,}"))
    statuses = Counter(row.status for row in report.functions)
    if report.ordered and not statuses["ran"]:
        facts.append(("placed", f"{statuses['placed']:,}"))
        facts += [
            ("not placed", f"{statuses[status]:,}: {REASONS[status]}")
            for status in ("fixed", "skipped", "stayed", "gone")
            if statuses[status]
        ]
    return facts
