"""Combine profiles of many runs or machines, in any supported format, into one of our own."""

import argparse
import re
from pathlib import Path

from linkorder.errors import UsageError
from linkorder.profile.file import ProfileFile
from linkorder.profile.merge import merge_profiles
from linkorder.profile.read import read_profile
from linkorder.profile.store import save_profile
from linkorder.support import messages
from linkorder.support.files import check_not_an_input

EXAMPLES = """
  linkorder merge -o app.profile monday.profile tuesday.profile
  linkorder merge -o app.profile app.profile:0.5 fleet/*.profile
  linkorder merge --binary build/app -o app.profile gmon.out
"""

MIN_WEIGHT, MAX_WEIGHT = 1e-9, 1e9
_WEIGHTED = re.compile(r"(.+):([-+.,\d][-+.,\deE]*)", re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "profiles", nargs="+", metavar="PROFILE[:WEIGHT]", help="the default weight is 1"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PROFILE", help="may be an input"
    )
    parser.add_argument(
        "--binary",
        type=Path,
        metavar="FILE",
        help="the very file that was profiled, with symbols, for profiles that hold addresses",
    )


def run(arguments: argparse.Namespace) -> int:
    inputs = list(map(_weighted, arguments.profiles + arguments.command))
    binary, output = arguments.binary, arguments.output
    check_not_an_input(output, [binary])
    with messages.progress(f"merging {messages.count(len(inputs), 'profile')}"):
        merged = merge_profiles(
            (read_profile(ProfileFile(path, binary, True, messages.warn)), weight)
            for path, weight in inputs
        )
    save_profile(output, merged)
    messages.say(
        f"{output}: {messages.count(len(merged.functions), 'function')} "
        f"from {messages.count(len(inputs), 'profile')}; name it under `profile:` and build again"
    )
    return 0


def _weighted(word: str) -> tuple[Path, float]:
    match = _WEIGHTED.fullmatch(word)
    if not match or Path(word).exists():
        return Path(word), 1
    try:
        weight = float(match[2])
    except ValueError:
        weight = 0
    if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
        raise UsageError(f"{word}: a weight is a number from {MIN_WEIGHT:g} to {MAX_WEIGHT:g}")
    return Path(match[1]), int(weight) if weight.is_integer() else weight
