"""Options that several commands share."""

import argparse
import shlex
from pathlib import Path

from linkorder.link.history import HISTORY_FILE, STATE_FOLDER


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-B", "--build", type=Path, help="default: ./build, or else this folder")


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    """For the command by which an adapter asks how the YAML applies to a build."""
    parser.add_argument("--build", type=Path, required=True)
    config = parser.add_mutually_exclusive_group(required=True)
    config.add_argument("--config", type=Path)
    config.add_argument("--near", type=Path, help="look for linkorder.yaml from this folder up")
    parser.add_argument("--cross", action="store_true")


def build_folder(arguments: argparse.Namespace, source: Path = Path()) -> Path:
    """A project that builds in place may have a `build` folder too."""
    builds_in_place = any((source / STATE_FOLDER).glob(f"*/{HISTORY_FILE}"))
    has_folder = (source / "build").is_dir() and not builds_in_place
    return arguments.build or (source / "build" if has_folder else source)


def with_build_option(arguments: argparse.Namespace, *words: str) -> str:
    """Another linkorder command for the same build, to paste into a shell."""
    option = ["-B", str(arguments.build)] if arguments.build else []
    return shlex.join(["linkorder", *words, *option])
