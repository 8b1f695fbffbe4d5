"""Asks the compiler driver which linker command it would run.

That command shows what the build's command doesn't: the search folders that come from the
environment, the start-up objects, and the LTO plugin.
"""

import re
import subprocess

from linkorder.link.command import LinkCommand
from linkorder.support.files import decode

_MAX_INPUTS = 100
"""A few inputs tell as much as all of them, which might not fit on a command line."""

_QUOTED_WORD = r'"((?:\\.|[^"\\])*)"|(\S+)'
_GCC_TEMPORARY = r"(?<=/cc)\w{6}(?=\.|$)"


def linker_command(command: LinkCommand) -> LinkCommand:
    """The linker's command, with fixed names for GCC's temporary files.

    If the driver doesn't say, the build's own command is the best guess.
    """
    if command.is_bare_linker:
        return command
    dropped = {path for path in command.inputs if path.endswith((".o", ".a"))}
    dropped = set(sorted(dropped)[_MAX_INPUTS:])
    short = command.edited(
        lambda each: None if each.is_input and each.text in dropped else each.text
    )
    answer = subprocess.run(
        [*short.words, "-###"], stdin=subprocess.DEVNULL, capture_output=True, close_fds=False
    )
    # Drivers indent the commands that they would run, and the link comes last.
    lines = re.findall(r'(?m)^ [^\s(](?:"(?:\\.|[^"\\])*"|[^"\n])*', decode(answer.stderr))
    if answer.returncode or not lines:
        return command
    words = [
        bare or re.sub(r"\\(.)", r"\1", quoted)
        for quoted, bare in re.findall(_QUOTED_WORD, lines[-1])
    ]
    return LinkCommand(tuple(re.sub(_GCC_TEMPORARY, "", word) for word in words))
