"""Turns a report's numbers into the text that the terminal and the HTML page both show."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from linkorder.report.model import NOT_PLACED, REASONS, TargetReport
from linkorder.report.statistics import CALL_RANGES


class Figure(NamedTuple):
    """One row of the before-and-after table."""

    label: str
    values: list[str]
    """One for each layout."""
    change: str
    trend: int
    """1 if the order made the figure better, -1 if worse, and otherwise 0."""


class Fact(NamedTuple):
    label: str
    """Empty if the fact is a detail of the one before it."""
    text: str
    view: str = ""
    """The view of the page's function table that lists the functions which `text` counts."""


def size(number: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if number >= scale:
            return f"{number / scale:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{number:,.0f} B"


def percent(share: float) -> str:
    """Rounds down, so that 99.99% doesn't show as 100%."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def figures_of(report: TargetReport) -> list[Figure]:
    """Returns the rows of the before-and-after table that the profile has the data for."""
    layouts = report.layouts.values()
    statistics = [layout.statistics for layout in layouts]
    figures = [
        _cost("hot pages", [layout.hot_pages for layout in layouts]),
        _cost("predicted iTLB misses", [layout.predicted_misses for layout in layouts]),
        _cost("hot code", [layout.hot_code_bytes for layout in layouts], size),
        _cost("mean call distance", [one.mean_call_distance for one in statistics], size),
    ]
    for limit in CALL_RANGES:
        shares = [one.share_within[limit] for one in statistics if one.share_within]
        figures.append(_share(f"calls within {size(limit)}", shares))
    return [figure for figure in figures if figure.values]


def _cost(
    label: str, costs: list[float | None], show: Callable[[float], str] = "{:,}".format
) -> Figure:
    """A figure for which less is better. Its change is in percent."""
    known = [cost for cost in costs if cost is not None]
    rise = round((known[-1] / known[0] - 1) * 100) if known and known[0] else 0
    return Figure(label, list(map(show, known)), f"{rise:+}%" if rise else "", _sign(-rise))


def _share(label: str, shares: list[float]) -> Figure:
    """A figure for which more is better. Its change is in percentage points."""
    rise = round((shares[-1] - shares[0]) * 100) if shares else 0
    return Figure(label, list(map(percent, shares)), f"{rise:+} pp" if rise else "", _sign(rise))


def _sign(number: int) -> int:
    return max(-1, min(number, 1))


def facts_of(report: TargetReport) -> list[Fact]:
    """Returns what holds both before and after ordering."""
    if not report.after or not report.profile:
        return []
    statistics, profile = report.after.statistics, report.profile
    hot = sum(row.executions > 0 for row in report.functions)
    facts = [
        Fact("profile", f"{profile.source}, of which {percent(profile.match_share)} matches"),
        Fact("hot functions", f"{hot:,}"),
    ]
    if statistics.clusters:
        facts.append(Fact("clusters", f"{statistics.clusters:,}"))
    if statistics.total_calls:
        facts.append(Fact("total calls", f"{statistics.total_calls:,}"))
    unplaced = count_unplaced(report)
    if unplaced is None:
        return facts
    statuses = Counter(row.status for row in report.functions)
    placed = statuses["placed"]
    facts.append(Fact("placed", f"{placed:,}", "placed" if placed else ""))
    facts.append(Fact("ran but not placed", f"{unplaced:,}", "unplaced" if unplaced else ""))
    for status in NOT_PLACED:
        if statuses[status]:
            facts.append(Fact("", f"{statuses[status]:,}: {REASONS[status]}", status))
    return facts


def count_unplaced(report: TargetReport) -> int | None:
    """Returns how many functions ran but weren't placed, or None if the order isn't known."""
    statuses = Counter(row.status for row in report.functions)
    if not report.ordered or statuses["ran"]:
        return None
    return sum(statuses[status] for status in NOT_PLACED)
