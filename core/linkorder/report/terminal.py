"""Prints the summary of a report on the terminal."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from linkorder.report.model import TargetReport
from linkorder.report.wording import facts_of, figures_of, percent, size
from linkorder.support.messages import printable

if TYPE_CHECKING:
    from linkorder.report.coverage import Coverage, FunctionRun

TREND_STYLES = {1: "green", 0: "", -1: "red"}

_SHOWN_NEWCOMERS = 10
_LONGEST_NAME = 80


def open_console() -> Console:
    """Returns a console that prints names exactly as they are, with no markup or wrapping.

    By itself, rich still prints bold text under NO_COLOR, so all styles are turned off here.
    """
    return Console(
        markup=False,
        emoji=False,
        highlight=False,
        soft_wrap=True,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if sys.stdout.isatty() else 1000,
    )


def print_table(
    console: Console, headings: Sequence[str], rows: Iterable[Sequence[str | Text]]
) -> None:
    """The first column holds names and is aligned left. The others are aligned right."""
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table)


def print_reports(reports: Sequence[TargetReport]) -> None:
    console = open_console()
    for number, report in enumerate(reports):
        if number:
            console.print()
        _print_report(console, report)


def print_coverage(results: Sequence["Coverage"]) -> None:
    """Prints the figures of `linkorder train --check`, for the targets that have them."""
    console = open_console()
    for number, result in enumerate(result for result in results if not result.problem):
        if number:
            console.print()
        shares = (
            f": the profile covers {percent(result.share_of_bytes)} of the code that ran, "
            f"and {percent(result.share_of_executions)} of the executions"
        )
        console.print(Text(printable(result.target), "bold") + Text(shares, "not bold"))
        for warning in result.warnings:
            console.print(f"  warning: {printable(warning)}", style="yellow")
        if result.newcomers:
            console.print()
            _print_newcomers(console, result.newcomers)
        console.print()
        rows = [
            [_shortened(one.command), f"{one.functions:,}", size(one.size), f"{one.newcomers:,}"]
            for one in result.contributions
        ]
        print_table(console, ["each command adds", "functions", "code", "not in the profile"], rows)


def _print_newcomers(console: Console, newcomers: Sequence["FunctionRun"]) -> None:
    rows = []
    for one in newcomers[:_SHOWN_NEWCOMERS]:
        name = f"{one.name} ({one.file})" if one.file else one.name
        rows.append([_shortened(name), size(one.size), f"{one.executions:,}"])
    if rest := newcomers[_SHOWN_NEWCOMERS:]:
        code, executions = sum(one.size for one in rest), sum(one.executions for one in rest)
        rows.append([f"and {len(rest):,} more", size(code), f"{executions:,}"])
    print_table(console, ["ran, but isn't in the profile", "code", "executions"], rows)


def _shortened(text: str) -> str:
    """Cuts the middle out, since both ends of a command or a template's name say the most."""
    half = _LONGEST_NAME // 2
    return printable(text if len(text) <= _LONGEST_NAME else f"{text[:half]}...{text[-half:]}")


def _print_report(console: Console, report: TargetReport) -> None:
    name = Text(printable(report.target), "bold")
    if not report.profile:
        problem = "\n".join(map(printable, report.problem.splitlines()))
        console.print(name + Text(f": {problem}", "not bold yellow"))
        return
    how = ", linked by ".join(filter(None, [report.algorithm, report.linker]))
    console.print(name + Text(f": {printable(how)}" if how else "", "not bold"))
    for fact in facts_of(report):
        console.print(f"  {fact.label:<20}{printable(fact.text)}")
    console.print()
    rows: Iterable[list[str | Text]] = (
        [figure.label, *figure.values, Text(figure.change, TREND_STYLES[figure.trend])]
        for figure in figures_of(report)
    )
    print_table(console, ["", *report.layouts, "change" if report.before else ""], rows)
    if report.verdict:
        console.print(f"\n  {report.verdict}")
    for warning in report.profile.warnings:
        console.print(f"  warning: {printable(warning)}", style="yellow")
