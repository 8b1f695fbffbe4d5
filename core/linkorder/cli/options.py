"""Options that several commands share."""

import argparse
import os
import shlex
from pathlib import Path

from linkorder.link.history import CONFIGURATION_VARIABLE, HISTORY_FILE, STATE_FOLDER, history_files


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-B", "--build", type=Path, help="default: ./build, or else this folder")
    parser.add_argument(
        "--configuration",
        type=_choose_configuration,
        metavar="NAME",
        help="in a multi-config build (default: the one that was linked last)",
    )


def _choose_configuration(name: str) -> str:
    os.environ[CONFIGURATION_VARIABLE] = name
    return name


def build_folder(arguments: argparse.Namespace, source: Path = Path()) -> Path:
    """A project that builds elsewhere, or in place, may have a folder named `build` too."""
    folder = source / "build"
    builds_in_place = any((source / STATE_FOLDER).glob(f"*/{HISTORY_FILE}"))
    return arguments.build or (folder if history_files(folder) and not builds_in_place else source)


def with_build_option(arguments: argparse.Namespace, *words: str) -> str:
    """Another linkorder command for the same build, to paste into a shell."""
    option = ["-B", str(arguments.build)] if arguments.build else []
    return shlex.join(["linkorder", *words, *option])
