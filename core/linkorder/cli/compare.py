"""Measure what linkorder gains on a target, and whether another algorithm would gain more.

The workload is the target's train commands, or the command after `--`. While it runs, each binary
takes the target's place in turn; the build's own file is put back however the command ends.
"""

import argparse

from linkorder.cli.options import add_build_option, build_folder
from linkorder.support import messages

EXAMPLES = """
  linkorder compare app
  linkorder compare app -B out/release -- {target} --input unseen.txt
  linkorder compare app --cold -- {target} --version
  linkorder compare libcodec --algorithm affinity --algorithm cdsort --runs 50
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] TARGET [-- COMMAND]"
    add = parser.add_argument
    add("target", metavar="TARGET")
    add_build_option(parser)
    add(
        "--algorithm",
        action="append",
        default=[],
        metavar="NAME",
        help="may be repeated; default: all that the profile allows",
    )
    add("--cold", action="store_true", help="drop the binary from the page cache before each run")
    add(
        "--orders-only",
        action="store_true",
        help="compare with the plain link, and not with a build without pgo, lto and blocks",
    )
    length = parser.add_mutually_exclusive_group().add_argument
    length(
        "--runs", type=int, metavar="N", help="runs of each binary (default: until within 0.3%%)"
    )
    length(
        "--seconds",
        type=float,
        default=60,
        metavar="N",
        help="stop after about this long, even if it isn't precise (default: 60)",
    )


def run(arguments: argparse.Namespace) -> int:
    from linkorder.compare.terminal import print_comparison
    from linkorder.compare.trial import Method, compare_algorithms

    method = Method(arguments.runs, arguments.seconds, arguments.cold, arguments.orders_only)
    comparison = compare_algorithms(
        build_folder(arguments), arguments.target, arguments.command, arguments.algorithm, method
    )
    print_comparison(arguments.target, comparison, method)
    if comparison.recommended == comparison.configured:
        messages.say("next: linkorder.yaml already has this algorithm; commit it and the profile")
    else:
        messages.say(
            f"next: put that line in place of {comparison.configured} and its options, and build"
        )
    return 0
