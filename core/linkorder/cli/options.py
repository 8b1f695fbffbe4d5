"""Options that several commands share."""

import argparse
import os
import shlex
from pathlib import Path

from linkorder.link.history import CONFIGURATION_VARIABLE, HISTORY_FILE, STATE_FOLDER


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-B", "--build", type=Path, help="default: ./build, or else this folder")
    parser.add_argument(
        "--configuration",
        action=_ChooseConfiguration,
        metavar="NAME",
        help="in a multi-config build (default: the one that was linked last)",
    )


class _ChooseConfiguration(argparse.Action):
    def __call__(self, parser: object, namespace: object, value: object, *_: object) -> None:
        os.environ[CONFIGURATION_VARIABLE] = str(value)


def build_folder(arguments: argparse.Namespace, source: Path = Path()) -> Path:
    """A project that builds in place may have a `build` folder too."""
    builds_in_place = any((source / STATE_FOLDER).glob(f"*/{HISTORY_FILE}"))
    has_folder = (source / "build").is_dir() and not builds_in_place
    return arguments.build or (source / "build" if has_folder else source)


def with_build_option(arguments: argparse.Namespace, *words: str) -> str:
    """Another linkorder command for the same build, to paste into a shell."""
    option = ["-B", str(arguments.build)] if arguments.build else []
    return shlex.join(["linkorder", *words, *option])
