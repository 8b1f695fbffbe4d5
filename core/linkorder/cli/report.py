"""Show what was ordered and what it gained, for a build's targets or for any binary."""

import argparse
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from linkorder.cli.options import add_build_option, build_folder, with_build_option
from linkorder.errors import UsageError
from linkorder.support import messages
from linkorder.support.files import check_not_an_input, write_atomically

if TYPE_CHECKING:
    from linkorder.report.model import TargetReport

EXAMPLES = """
  linkorder report
  linkorder report app -B out/release -o app.html
  linkorder report --min-match 90
  linkorder report --min-match 90 -B build/wheel --wheel dist/app.whl
  linkorder report --binary app --profile app.profile --order app.order --json
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="default: all that linkorder.yaml orders")
    add_build_option(parser)
    add("-o", "--output", type=Path, metavar="FILE.html", help="also write the report as a page")
    add("--json", action="store_true", help="print JSON instead of the summary")
    add(
        "--min-match",
        type=percentage,
        metavar="PERCENT",
        help="fail if a target is unordered, or less of its profile than this still matches",
    )
    add("--wheel", type=Path, metavar="FILE", help="judge the binaries in this wheel of the build")
    add = parser.add_argument_group("instead of a build").add_argument
    add("--binary", type=Path, metavar="FILE", help="an executable or library, with symbols")
    add("--profile", type=Path, action="append", metavar="FILE", help="may be repeated")
    add("--order", type=Path, metavar="FILE", help="predict the binary's layout under this list")


def percentage(text: str) -> float:
    number = float(text.removesuffix("%"))
    # Whoever writes 0.9 probably means 90%. Taken as 0.9%, it would let nearly any profile pass.
    if not (number == 0 or 1 <= number <= 100):
        raise argparse.ArgumentTypeError(f"expected 0, or a percentage from 1 to 100, not {text}")
    return number


def run(arguments: argparse.Namespace) -> int:
    from linkorder.report.analysis import report_binary, report_build
    from linkorder.report.as_json import render_json
    from linkorder.report.freshness import freshness_problems
    from linkorder.report.terminal import print_reports

    arguments.targets += arguments.command
    _check_arguments(arguments)
    gc.disable()  # The collector would scan a million rows again and again, and free nothing.
    if arguments.binary:
        reports = [report_binary(arguments.binary, arguments.profile, arguments.order)]
    else:
        reports = report_build(build_folder(arguments), arguments.targets, arguments.wheel)
    if arguments.json:
        sys.stdout.write(render_json(reports))
    else:
        print_reports(reports)
    if arguments.output:
        from linkorder.report.html import render_html

        with messages.progress("writing the page"):
            write_atomically(arguments.output, render_html(reports))
        messages.say(f"wrote {arguments.output}")
    if arguments.min_match is None:
        _name_next_step(arguments, reports)
        return 0
    problems = freshness_problems(reports, arguments.min_match)
    for problem in problems:
        messages.say(f"error: {problem}")
    if not problems:
        messages.say(f"every profile matches by at least {arguments.min_match:g}%")
    elif not arguments.binary and not arguments.wheel:
        step = "train" if all(report.profile for report in reports) else "build"
        messages.say(f"next: {with_build_option(arguments, step)}")
    return int(bool(problems))


def _check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.binary and (arguments.targets or arguments.build or arguments.wheel):
        raise UsageError("give either --binary, or the targets of a build")
    given = [arguments.binary, arguments.profile]
    if any([*given, arguments.order]) and not all(given):
        raise UsageError("--binary and --profile go together, and --order needs both")
    output = arguments.output
    # A slip such as `-o app` must not replace a program or a profile with a page.
    if output and output.is_file() and output.stat().st_size:
        with open(output, "rb") as file:
            is_page = file.read(14).lower() == b"<!doctype html"
        if not is_page and output.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"{output} exists and isn't a page; name a .html file")
    if output:
        check_not_an_input(output, _inputs(arguments))


def _inputs(arguments: argparse.Namespace) -> list[Path]:
    from linkorder.report.targets import choose_targets

    if arguments.binary:
        return [arguments.binary, arguments.order, *arguments.profile]
    inputs = [arguments.wheel]
    for link, settings in choose_targets(build_folder(arguments), arguments.targets):
        inputs += [Path(link.config), Path(link.output), *settings.files()]
    return inputs


def _name_next_step(arguments: argparse.Namespace, reports: list["TargetReport"]) -> None:
    if arguments.json or arguments.binary:
        return
    ordered = [(report.before.hot_pages, report.target) for report in reports if report.before]
    if not ordered:
        messages.say(f"next: {with_build_option(arguments, 'doctor')}")
        return
    page = "" if arguments.output else "add `-o report.html` for the charts, or "
    compare = with_build_option(arguments, "compare", max(ordered)[1])
    messages.say(f"next: {page}measure the time with `{compare}`")
