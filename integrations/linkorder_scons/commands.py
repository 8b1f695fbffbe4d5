"""Edits the construction variables that SCons makes its commands from.

An environment is shared by many targets. So we only add references to variables of our own, whose
values are functions: SCons calls them for each target, and for most they return nothing.
"""

import re
from collections.abc import Iterable
from typing import Any

FLAGS_VARIABLE = "LINKORDER_FLAGS"

# The link in a shell line is the command that mentions its sources, or another command variable.
# SCons itself reads a leading `@` or `-`.
_LINK = re.compile(
    r"(?:\A[\s@-]*|(?:&&|;|\n)\s*)(?P<link>[^;&\n]*\$\{?\w*(?:SOURCE|COM\b).*?)(?=&&|[;|\n]|\Z)"
)
_HAS_OUR_FLAGS = re.compile("_LIBDIRFLAGS|_CPPDEFFLAGS|_CCCOMCOM")


def add_flags_variable(env: Any) -> None:
    """Put our flags into every compile and link command of `env`.

    SCons's manual lists the two variables as parts of those commands. Projects often replace
    CCFLAGS or LINKFLAGS, but leave these alone.
    """
    for name in ("_CPPDEFFLAGS", "_LIBDIRFLAGS"):
        if FLAGS_VARIABLE not in env[name]:
            env[name] = f"{env[name]} ${FLAGS_VARIABLE}"


def add_launcher(command: Any, launcher_variable: str) -> tuple[Any, str]:
    """Puts a variable before the link or compile step. Returns the new command, and that step.

    `command` is a shell line or a list of actions. The step is empty if it has none.
    """
    if isinstance(command, list):
        for index, action in enumerate(command):
            launched, link = add_launcher(action, launcher_variable)
            if link:
                return [*command[:index], launched, *command[index + 1 :]], link
    match = _LINK.search(command) if isinstance(command, str) else None
    if match is None:
        return command, ""
    launcher = f"${launcher_variable} "
    if launcher in command:  # It was added for another target of the environment.
        return command, match["link"].removeprefix(launcher)
    flags = "" if _HAS_OUR_FLAGS.search(match["link"]) else f" ${FLAGS_VARIABLE} "
    start, end = match.span("link")
    return f"{command[:start]}{launcher}{match['link']}{flags}{command[end:]}", match["link"]


def quote(words: Iterable[str]) -> str:
    """Text for a command, from which the shell gets exactly these words.

    SCons's own quoting would let the shell run backticks. Backslashes also survive its splitting
    of a command at spaces, and work in response files.
    """
    escaped = (re.sub(r"[^\w./=,+-]", r"\\\g<0>", word) for word in words)
    return " ".join(escaped).replace("$", "$$")
