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
from linkorder.support.variant import Variant

_ALIASES = {"arm64": "aarch64", "amd64": "x86_64"}
_NOT_ELF = re.compile("mingw|windows|win32|cygwin|msys|apple|darwin|wasm|emscripten|aix")


class Platform(NamedTuple):
    cross: bool = False
    """Its programs are for another machine, so they can't be run here."""
    elf: bool = True
    variant: Variant = Variant()
    emulator: tuple[str, ...] = ()
    """The command that runs the programs of a cross build here, if the project has one."""

    @property
    def can_run(self) -> bool:
        return not self.cross or bool(self.emulator)

    def in_configuration(self, configuration: str) -> "Platform":
        return self._replace(variant=self.variant._replace(configuration=configuration))


def this_platform() -> Platform:
    return Platform(cross=False, elf=not _NOT_ELF.search(sys.platform))


def platform_of(compiler: Sequence[str], flags: Sequence[str], path: str | None = None) -> Platform:
    """What the `compiler` command builds for, given `flags`. It is looked for in `path`."""
    target_flags = [
        flag
        for previous, flag in zip(["", *flags], flags, strict=False)
        if flag.startswith("--target=") or "-target" in (previous, flag)
    ]
    return _ask(
        (*compiler, *target_flags), path or os.pathsep.join(os.get_exec_path()), "-m32" in flags
    )


@functools.cache
def _ask(command: tuple[str, ...], path: str, is_32_bit: bool) -> Platform:
    try:
        # `env` also accepts a command that starts with NAME=VALUE.
        words = ["env", f"PATH={path}", *command, "-dumpmachine"]
        triple = run_tool(words, capture=True).strip()
    except ToolError:
        return this_platform()
    return platform_of_triple(triple, is_32_bit=is_32_bit)


def platform_of_triple(triple: str, *, is_32_bit: bool = False) -> Platform:
    """What a target triple such as `aarch64-linux-gnu` stands for."""
    here = sysconfig.get_config_var("HOST_GNU_TYPE") or ""
    architecture = triple.partition("-")[0]
    architecture = _ALIASES.get(architecture, architecture)
    runs_here = (
        architecture in (here.partition("-")[0], platform.machine())
        and platform.system().lower() in triple
        and ("android" in triple) == ("android" in here)
    )
    if runs_here:  # A compiler and a kernel may have different names for one architecture.
        architecture = platform.machine()
    if architecture == "x86_64" and is_32_bit:
        architecture = "i686"
    return Platform(not runs_here, not _NOT_ELF.search(triple), Variant(architecture=architecture))
