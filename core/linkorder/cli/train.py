"""Run the targets' train commands under the recorder, and write or check their profiles."""

import argparse
from pathlib import Path

from linkorder.cli.options import add_build_option, build_folder, with_build_option
from linkorder.cli.report import percentage
from linkorder.errors import UsageError
from linkorder.recorder.training import train_targets
from linkorder.support import messages

EXAMPLES = """
  linkorder train
  linkorder train app libcodec -B out/release
  linkorder train --check --min-coverage 95
"""

_DEFAULT_MIN_COVERAGE = 90.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="default: all that have train commands")
    add_build_option(parser)
    add(
        "--check",
        action="store_true",
        help="write nothing, and fail if too little of what runs is in the profile",
    )
    add(
        "--min-coverage",
        type=percentage,
        metavar="PERCENT",
        help=f"how much --check asks for (default: {_DEFAULT_MIN_COVERAGE:g})",
    )


def run(arguments: argparse.Namespace) -> int:
    build, targets = build_folder(arguments), arguments.targets + arguments.command
    if arguments.check:
        return _check(arguments, build, targets)
    if arguments.min_coverage is not None:
        raise UsageError("--min-coverage needs --check")
    train_targets(build, targets)
    messages.say("next: build again, to relink in the new order")
    return 0


def _check(arguments: argparse.Namespace, build: Path, targets: list[str]) -> int:
    from linkorder.report.coverage import coverage_problems, measure_coverage
    from linkorder.report.terminal import print_coverage

    least = _DEFAULT_MIN_COVERAGE if arguments.min_coverage is None else arguments.min_coverage
    results = measure_coverage(build, targets)
    print_coverage(results)
    problems = coverage_problems(results, least)
    for problem in problems:
        messages.say(f"error: {problem}")
    if problems:
        messages.say(f"next: renew the profiles with `{with_build_option(arguments, 'train')}`")
    else:
        messages.say(f"every profile covers at least {least:g}% of what runs")
    return int(bool(problems))
