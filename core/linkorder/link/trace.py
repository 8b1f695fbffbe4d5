"""The linker's own account of the files that it read."""

import re
from typing import NamedTuple

from linkorder.program.objects import container_of, member_of
from linkorder.support.files import decode

TRACE_OPTIONS = ("--trace", "--trace")
"""GNU ld lists archive members only if it is asked twice."""

# With `--verbose`, GNU ld also prints its version, its script and its own path.
_SCRIPT = r"(?s)\nusing (?P<origin>\w+) linker script[^\n]*\n=+\n(?P<text>.*?)\n=+\n"
_IDENTITY = r"(?m)^GNU ld .*|^.*: mode \w+$"


class Input(NamedTuple):
    file: str
    member: str
    """Empty unless the file is an archive."""


def read_inputs(stdout: bytes) -> list[Input]:
    """The files and archive members that a traced link read, in its order.

    Temporary files are gone by now, and are left out.
    """
    inputs = []
    for line in re.sub(_SCRIPT, "\n", decode(stdout), count=1).splitlines():
        source = line.removeprefix("trace: ")  # mold's form
        source = re.sub(r"^\((.+)\)(.+)", r"\1(\2)", source) if source[:1] == "(" else source
        if file := container_of(source):
            inputs.append(Input(file, member_of(source, file)))
    return list(dict.fromkeys(inputs))


def gnu_ld_identity(stdout: bytes) -> list[str]:
    """The lines that give GNU ld's version, path and emulation, which decide its script."""
    return re.findall(_IDENTITY, re.sub(_SCRIPT, "\n", decode(stdout), count=1))


def built_in_script(stdout: bytes) -> str | None:
    """GNU ld's own script, if the link used it."""
    script = re.search(_SCRIPT, decode(stdout))
    return script["text"] if script and script["origin"] == "internal" else None


def failed_searches(log: bytes) -> list[str]:
    """The paths at which GNU ld or gold looked for a library in vain."""
    return re.findall(r"[Aa]ttempt to open (.+) failed\n", decode(log))
