"""Parses single lines of `perf script`, whichever fields its option `-F` asked for.

The output doesn't say which fields it has, but they always come in the same order:

    heading                           frame                           trailer
    app 123 5.000001: 250 cycles:u:   55d0c1a4 parse+0x14 (/bin/app)  ABI:2 AX:0x1 insn: 7c e2

Any part may be missing. In a sample with a call chain, each frame has a line of its own between
the heading and the trailer. A branch stack is part of the trailer.
"""

import re
from typing import NamedTuple


class Frame(NamedTuple):
    """A place in the code, with as much as perf printed about it."""

    address: int | None
    name: str = ""
    offset: int | None = None
    """From the function's entry."""
    module: str = ""
    """The path of the executable or library, or `INLINED`."""


class Line(NamedTuple):
    has_heading: bool
    frame: Frame | None
    is_trailer: bool = False
    """A blank line counts as an empty trailer. Either one ends a call chain."""


INLINED = "inlined"
"""What perf prints as the module of a function that it knows from debug information alone."""
UNKNOWN = "[unknown]"

TIME_AND_EVENT = re.compile(r"(?:[^.]{1,100}|.{0,200}?\d)\.\d+:(?: +(?:\d+ +)?\S+:)?(?= |$)")
"""The usual end of a heading. What follows repeats from sample to sample, so it can be cached."""
_BRANCH_FLAGS = re.compile(r"/[MP-]N?/[X-]/[A-]/\S* *")

# A frame alone, with perf's default fields. Trying this first only saves time.
_DEFAULT_FRAME = re.compile(r"\s+([0-9a-f]{3,16}) ([^\s\d]\S*)\+0x([0-9a-f]{1,16}) \((/[^ +]+)\)")
# Whatever comes before a column: a run of spaces, or the end of a number, a time or an event.
_HEADING = r"(?P<heading>.{0,400}(?:\s\s|\t|[\d:\]] |N/A )| )"
# A heading may have hexadecimal columns too, so a frame's address is the last one that a name
# follows. No name starts with a digit, and an event, a CPU or a privilege level is no name.
_ADDRESS_AND_NAME = re.compile(
    _HEADING + r"(?P<address>[0-9a-f]{3,16}|[0-9a-f]{1,2}(?= \(?\[unknown)) "
    r"(?![\s\d|]|\S+:(?:\s|$)|\[\d+\]|[KU](?:$|\s\s))(?P<rest>.+)"
)
_ADDRESS_ALONE = re.compile(_HEADING + r"(?P<address>[0-9a-f]{1,16})$")
# A module is a path or ends the line, unlike the `(int)` in `f<void (int)>`.
_MODULE = re.compile(r"(?:^| )\((?=[/\[]|[\w.+-]+\)$)")
_OFFSET = re.compile(r"(.+)\+0x([0-9a-f]{1,16})")
_PHYSICAL_ADDRESS = re.compile(r"(?<=\S)  +[0-9a-f]+$")
_TRAILER = re.compile(
    r" (?:ABI:\d|ilen: \d|insn:|IPC: \d).*"  # registers and instructions
    r"|(?: (?:N/A|\d+[BKMG])){1,2}$"  # page sizes
)
# Lines that some fields add to a sample. We have no use for them.
_EXTRA_LINE = re.compile(
    r"""[ ](?:
      .{0,400}?(?::\d+|\S\[[0-9a-f]+\]|\+\d+)(?:[ ]\(inlined\))?$  # -F srcline
    | [0-9a-f]{16}\t | \S+\+\d+:$                                  # -F brstackinsn
    )""",
    re.VERBOSE,
)

_BRANCH_END = re.compile(r"(?:^0x[0-9a-f]+|^\[unknown\]|\+0x[0-9a-f]+)(?=[(/]|$)")
_FRAME_WITH_MODULE = re.compile(r".*? \([/\[][^)]{0,4096}\)+ *")
_ADDRESS_OR_SOURCE_LINE = re.compile(r"\s[ 0-9a-f]{13}[0-9a-f]{3}|^\s+\S*[^:\s]:\d")


def is_note(line: str) -> bool:
    """A line of `--header`, of `-F srccode`, or of an option such as `--show-mmap-events`."""
    return line.lstrip().startswith(("#", "|")) or "PERF_RECORD_" in line


def has_branches(line: str) -> bool:
    return ("/-/" in line or "/X/" in line) and bool(_BRANCH_FLAGS.search(line))


def parse_line(line: str) -> Line | None:
    """Parses a line that has no branches. None if it has neither a frame nor a known field."""
    if usual := _DEFAULT_FRAME.fullmatch(line):
        address, name, offset, module = usual.groups()
        return Line(False, Frame(int(address, 16), name, int(offset, 16), module))
    text = _TRAILER.sub("", f" {line.strip()}").rstrip()
    if not text or _EXTRA_LINE.match(text):
        return Line(False, None, is_trailer=not text)
    if found := _ADDRESS_AND_NAME.match(text):
        frame = _parse_frame(int(found["address"], 16), found["rest"])
        return Line(bool(found["heading"].strip()), frame)
    if found := _ADDRESS_ALONE.match(text):
        has_heading = bool(found["heading"].strip()) or looks_like_heading(line)
        return Line(has_heading, Frame(int(found["address"], 16)))
    return None


def looks_like_heading(line: str) -> bool:
    """perf ends each field of a heading with a space, and indents a call chain with a tab."""
    return line.endswith(" ") and "\t" not in line


def _parse_frame(address: int, text: str) -> Frame:
    """`text` is `name+0xoffset (module)`, of which any part may be missing."""
    name, module = _PHYSICAL_ADDRESS.sub("", text), ""
    if name.endswith(")") and (start := _MODULE.search(name)):
        name, module = name[: start.start()], name[start.end() : -1]
    if in_module := _OFFSET.fullmatch(module):  # -F dsoff
        module = in_module[1]
        address = address if name else int(in_module[2], 16)
    return _named(address, name, module)


def _named(address: int | None, name: str, module: str) -> Frame:
    if found := _OFFSET.fullmatch(name):
        return Frame(address, found[1], int(found[2], 16), module)
    return Frame(address, name, None, module)


def split_branches(line: str) -> tuple[list[str], bool]:
    """The `FROM/TO` of each branch in a line, newest first, and whether none had to be left out.

    A malformed line is a ValueError.
    """
    *branches, rest = _BRANCH_FLAGS.split(line)
    if "/" in _TRAILER.sub("", f" {rest.rstrip()}"):
        raise ValueError(line)
    # The first branch still has the sample's other fields before it.
    first = f" {branches[0]}"
    if " 0x" in first:
        branches[0] = first[first.index(" 0x") + 1 :]
    elif frame := _FRAME_WITH_MODULE.match(first):
        branches[0] = first[frame.end() :]
    elif not _ADDRESS_OR_SOURCE_LINE.search(first):
        branches[0] = re.sub(_HEADING, "", first, count=1)
    else:
        # Some versions of perf print no space before the first name. But a branch starts in the
        # function where the one before it ended, unless perf was told to record only calls.
        name = parse_branch(branches[1])[1].name if branches[1:] else UNKNOWN
        start = re.search(rf"{re.escape(name)}\+0x[0-9a-f]+[(/]", first)
        if not start:
            return branches[1:], False
        branches[0] = first[start.start() :]
    return branches, True


def parse_branch(text: str) -> tuple[Frame, Frame]:
    """`FROM/TO`, where each is an address or `name+0xoffset`, and may end with `(module)`."""
    origin, rest = _parse_branch_end(text)
    destination, _ = _parse_branch_end(rest)
    return origin, destination


def _parse_branch_end(text: str) -> tuple[Frame, str]:
    end = _BRANCH_END.search(text)
    if not end:
        raise ValueError(text)
    place, module, rest = text[: end.end()], "", text[end.end() + 1 :]
    if text.startswith("(", end.end()):
        module, _, rest = f"{rest}/".partition(")/")
        rest = rest.removesuffix("/")
    if place.startswith("0x"):
        return Frame(int(place, 16), module=module), rest
    return _named(None, place, module), rest
