"""Run the targets' train commands under the recorder, and write their profiles."""

import argparse
from pathlib import Path

from linkorder import messages
from linkorder.training import train_targets

EXAMPLES = """
  linkorder train
  linkorder train app libcodec -B out/release
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help="default: all that have train commands"
    )
    parser.add_argument(
        "-B", "--build", type=Path, help="default: ./build if it exists, or else this folder"
    )


def run(arguments: argparse.Namespace) -> int:
    build = arguments.build or Path("build" if Path("build").is_dir() else ".")
    train_targets(build, arguments.targets + arguments.command)
    messages.say("next: build again, to relink in the new order")
    return 0
