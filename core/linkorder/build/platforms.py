"""The platform that a target is built for, and how to ask a compiler for it."""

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
    cross: bool = False
    """Its programs are for another machine, so they can't be run here."""
    elf: bool = True


def this_platform() -> Platform:
    return Platform(cross=False, elf=not _NOT_ELF.search(sys.platform))


def platform_of(compiler: Sequence[str], flags: Sequence[str], path: str | None = None) -> Platform:
    """What the `compiler` command builds for, given `flags`. It is looked for in `path`."""
    target_flags = [
        flag
        for previous, flag in zip(["", *flags], flags, strict=False)
        if flag.startswith("--target=") or "-target" in (previous, flag)
    ]
    return _ask((*compiler, *target_flags), path or os.pathsep.join(os.get_exec_path()))


@functools.cache
def _ask(command: tuple[str, ...], path: str) -> Platform:
    try:
        # `env` also accepts a command that starts with NAME=VALUE.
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
