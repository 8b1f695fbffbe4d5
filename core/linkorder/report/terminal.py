"""Prints the summary of a report on the terminal."""

import os
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from linkorder.report.model import TargetReport
from linkorder.report.wording import facts_of, figures_of
from linkorder.support.messages import printable

TREND_STYLES = {1: "green", 0: "", -1: "red"}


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
    print_table(
        console,
        ["", *report.layouts, "change" if report.before else ""],
        (
            [figure.label, *figure.values, Text(figure.change, TREND_STYLES[figure.trend])]
            for figure in figures_of(report)
        ),
    )
    if report.verdict:
        console.print(f"\n  {report.verdict}")
    for warning in report.profile.warnings:
        console.print(f"  warning: {printable(warning)}", style="yellow")
