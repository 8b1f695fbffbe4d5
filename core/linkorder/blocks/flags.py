"""The flags that make a build carry an address map and apply a block layout."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from linkorder.blocks.notes import EMPTY_LAYOUT, LIST_OPTION

COMPILER_LAUNCHER = (sys.executable, "-IS", str(Path(__file__).with_name("launch.py")))
"""Has to come before each compile that has `compile_flags`, and before any compile cache."""

_LAYOUT_FLAG = re.compile(r"basic-block-sections=(?:list=)?(.*/layout-[0-9a-f]{16}\.txt)$", re.S)


def compile_flags(layout: Path) -> list[str]:
    """For C and C++ that is compiled without LTO."""
    flags = ["-ffunction-sections", "-fbasic-block-address-map", f"{LIST_OPTION}{layout}"]
    if layout.name == EMPTY_LAYOUT:  # Valgrind before 3.20 can't read Clang's DWARF 5.
        flags.append("-fdebug-default-version=4")
    return flags


def lto_link_flags(layout: Path, is_lld: bool) -> list[str]:
    """For a link with LTO, where code is generated. Other linkers use Clang's plugin."""
    prefix = "--lto-" if is_lld else "-plugin-opt=-"
    options = [f"{prefix}basic-block-address-map", f"{prefix}basic-block-sections={layout}"]
    if "," in str(layout):
        return [word for option in options for word in ("-Xlinker", option)]
    return [f"-Wl,{option}" for option in options]


def layout_named_in(options: Iterable[str]) -> Path | None:
    """The layout that our flags name. A project's own list isn't one."""
    matches = filter(None, map(_LAYOUT_FLAG.search, options))
    return next((Path(match[1]) for match in matches), None)
