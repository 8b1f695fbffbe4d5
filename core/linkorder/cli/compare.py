"""Link a target with each algorithm, time a workload on each, and recommend one.

The workload is the target's train commands, or the command after `--`. While it runs, each link
takes the target's place in turn; the build's own file is put back however the command ends.
"""

import argparse
from typing import TYPE_CHECKING

from linkorder.cli.options import add_build_option, build_folder
from linkorder.support import messages

if TYPE_CHECKING:
    from linkorder.compare.ranking import Candidate, Comparison

EXAMPLES = """
  linkorder compare app
  linkorder compare app -B out/release -- {target} --input unseen.txt
  linkorder compare libcodec --algorithm affinity --algorithm cdsort --runs 50
"""

_HEADINGS = ("algorithm", "time", "against none", "faults", "memory", "misses", "pages")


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
    add("--runs", type=int, metavar="N", help="of each link; default: until precise, or a minute")


def run(arguments: argparse.Namespace) -> int:
    from linkorder.compare.trial import compare_algorithms

    comparison = compare_algorithms(
        build_folder(arguments),
        arguments.target,
        arguments.command,
        arguments.algorithm,
        arguments.runs,
    )
    _print(arguments.target, comparison)
    if comparison.recommended == comparison.configured:
        messages.say("next: commit linkorder.yaml, which says so already, and the profile")
    else:
        messages.say(
            f"next: put that line in place of {comparison.configured} and its options, and build"
        )
    return 0


def _print(target: str, comparison: "Comparison") -> None:
    from linkorder.build.starter import yaml_text
    from linkorder.compare.paired import CONFIDENCE
    from linkorder.report.terminal import open_console, print_table

    console, candidates = open_console(), comparison.candidates
    runs = len(candidates[0].samples)
    console.print(f"{messages.printable(target)}: {runs} runs each", style="bold")
    print_table(console, _HEADINGS, map(_row, candidates))
    console.print(
        f"  Medians, and {CONFIDENCE:.0%} intervals that hold together. "
        "iTLB misses and hot pages are\n  predicted from the profile.",
        style="dim",
    )
    for first, *others in (candidate.algorithms for candidate in candidates):
        if others:
            console.print(f"  The same binary as {first}: {', '.join(others)}")
    for reason in dict.fromkeys(comparison.skipped.values()):
        names = [name for name, own in comparison.skipped.items() if own == reason]
        console.print(f"  Left out: {', '.join(names)}: {messages.printable(reason)}")
    console.print(f"\n{comparison.verdict}\n\nRecommended:\n")
    console.print(f"  targets:\n    {yaml_text(comparison.entry)}:")
    console.print(f"      algorithm: {comparison.recommended}", style="bold green")


def _row(candidate: "Candidate") -> list[str]:
    from linkorder.report.wording import size

    median = candidate.median
    seconds, faults, peak = median.seconds, median.faults, median.peak_bytes
    change = ""
    if candidate.time_ratio and not candidate.time_ratio.low:
        change = f"{candidate.time_ratio.value - 1:+.1%} (too few runs)"
    elif candidate.time_ratio:
        change = "{:+.1%} ({:+.1%}, {:+.1%})".format(*(part - 1 for part in candidate.time_ratio))
    return [
        candidate.algorithms[0],
        f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms",
        change,
        f"{faults:,}",
        size(peak) if peak else "-",
        "-" if candidate.predicted_misses is None else f"{candidate.predicted_misses:,}",
        f"{candidate.hot_pages:,}",
    ]
