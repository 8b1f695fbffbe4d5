"""Apply linkorder.yaml to a Meson build. A project runs this as a postconf script."""

import argparse
import os
from pathlib import Path

from linkorder_meson.adapter import CONFIG_VARIABLE, DISABLE_VARIABLE
from linkorder_meson.enable import choose_config, enable

EXAMPLES = """
  linkorder = find_program('linkorder')
  meson.add_postconf_script(linkorder, 'meson-enable', meson.project_source_root())
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="order the targets defined under it; default: the top source folder",
    )
    # After `linkorder build`, Ninja runs this in the build folder whenever it has run Meson.
    parser.add_argument("--again", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="relative to FOLDER; default: the nearest linkorder.yaml, from FOLDER up",
    )


def run(arguments: argparse.Namespace) -> int:
    if os.environ.get(DISABLE_VARIABLE):
        return 0
    if arguments.again:
        enable(Path.cwd())
        return 0
    build = Path(os.environ.get("MESON_BUILD_ROOT", "."))
    if chosen := os.environ.get(CONFIG_VARIABLE):
        choose_config(build, Path(chosen))
    project = Path(os.path.abspath(os.environ.get("MESON_SOURCE_ROOT", ".") / arguments.project))
    enable(build, project, arguments.config and project / arguments.config)
    return 0
