"""Asks a compiler what it builds for, where the build system doesn't say."""

import functools
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Sequence
from typing import NamedTuple

from linkorder.support.tools import ToolError, run_tool

_NOT_ELF = re.compile("mingw|windows|win32|cygwin|msys|apple|darwin|wasm|emscripten|aix")


class Platform(NamedTuple):
    cross: bool
    elf: bool


def this_platform() -> Platform:
    return Platform(cross=False, elf=not _NOT_ELF.search(sys.platform))


def platform_of(compiler: Sequence[str], flags: Sequence[str], path: str | None = None) -> Platform:
    """`compiler` is a command, which is looked for in `path`."""
    choosing = [
        flag
        for previous, flag in zip(["", *flags], flags, strict=False)
        if flag.startswith("--target=") or "-target" in (previous, flag)
    ]
    return _ask((*compiler, *choosing), path or os.pathsep.join(os.get_exec_path()))


@functools.cache
def _ask(command: tuple[str, ...], path: str) -> Platform:
    try:
        # Through `env`, since the command may start with an assignment.
        words = ["env", f"PATH={path}", *command, "-dumpmachine"]
        triple = run_tool(words, capture=True).strip()
    except ToolError:
        return this_platform()
    here = sysconfig.get_config_var("HOST_GNU_TYPE") or ""
    runs_here = (
        triple.partition("-")[0] in (here.partition("-")[0], platform.machine())
        and platform.system().lower() in triple
        and ("android" in triple) == ("android" in here)
    )
    return Platform(cross=not runs_here, elf=not _NOT_ELF.search(triple))
