"""Runs build tools and compilers."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.support import messages
from linkorder.support.files import decode


class ToolError(LinkOrderError):
    """A tool is missing, or failed."""


def tool_path(environment: Mapping[str, str]) -> str:
    """PATH, followed by linkorder's own folder of programs, where pip puts build tools."""
    return os.pathsep.join([*os.get_exec_path(environment), sysconfig.get_path("scripts")])


def run_tool(
    command: Sequence[str | Path],
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    capture: bool = False,
) -> str:
    """Run a tool, with `environment` added to ours.

    With `capture`, its standard output is returned, and shown only if it fails.
    """
    words = [str(word) for word in command]
    messages.detail(shlex.join(words))
    pipe = subprocess.PIPE if capture else None
    variables = {**os.environ, **(environment or {})}
    variables["PATH"] = tool_path(variables)
    try:
        result = subprocess.run(words, cwd=folder, env=variables, stdout=pipe, stderr=pipe)
    except FileNotFoundError as error:
        raise ToolError(f"{error.filename} was not found; install it or add it to PATH") from None
    if result.returncode != 0:
        output = "\n" + decode(result.stdout + result.stderr).rstrip() if capture else ""
        raise ToolError(f"`{shlex.join(words)}` failed with status {result.returncode}{output}")
    return decode(result.stdout) if capture else ""
