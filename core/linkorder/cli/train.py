"""Run the targets' train commands under the recorder, and write their profiles."""

import argparse

from linkorder.cli.options import add_build_option, build_folder
from linkorder.recorder.training import train_targets
from linkorder.support import messages

EXAMPLES = """
  linkorder train
  linkorder train app libcodec -B out/release
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help="default: all that have train commands"
    )
    add_build_option(parser)


def run(arguments: argparse.Namespace) -> int:
    train_targets(build_folder(arguments), arguments.targets + arguments.command)
    messages.say("next: build again, to relink in the new order")
    return 0
