"""One reader for each tool's profile format, and the rules that recognise a format by its content.

A reader is a function from a `ProfileFile` to a `Profile`. To add a format, write its module here
and add a row to one of the two tables. Every link reads its profile, so the tables name the
readers as text, and only the one that is needed gets imported.
"""

import re
from collections.abc import Callable
from importlib import import_module

from linkorder.profile.file import ProfileFile, without_comment
from linkorder.profile.model import Profile

Reader = Callable[[ProfileFile], Profile]

HEAD_BYTES = 1 << 16
_LINE_START = 4096
_HEAD_LINES = 1000
"""The output of other programs may come before perf's, so one line isn't enough."""

# By the first eight bytes, in both byte orders.
_BINARY_FORMATS = {
    b"PERFILE2": "perf.data:read_perf_data",
    b"2ELIFREP": "perf.data:read_perf_data",
    b"gmon\1\0\0\0": "gprof:read_gmon",
    b"gmon\0\0\0\1": "gprof:read_gmon",
}
# The first pattern that matches the start of one of the file's first lines decides.
_TEXT_FORMATS = {
    r"(?:events|creator): |fn=": "callgrind:read_callgrind",
    r"\s+profile-version:": "bolt.yaml_profile:read_yaml_profile",
    r"no_lbr(?: \S+)?$|boltedcollection$|[0-2] \S+ [0-9a-f]+ [0-2] \S+ [0-9a-f]+ \d": (
        "bolt.fdata:read_fdata"
    ),
    # A time, the flags of a branch, or an address before a name.
    r".*(?:\d\.\d+: |/[MP-]N?/[X-]/[A-]/|PERF_RECORD_)"
    r"|(?:\s*\d|.{0,200}\s[ 0-9a-f]{13})[0-9a-f]{3,15} [^\s\d]": "perf.script:read_perf_script",
    r"\s*\S+\s+[^\s\d]\S*(?<!:)\s+(?:0[xX][0-9a-fA-F]+|\d+)\s*$": (
        "call_graph_text:read_call_graph_text"
    ),
    # An address alone. No symbol starts with a digit.
    r"(?:\s*\d|.{0,200}\s[ 0-9a-f]{13})[0-9a-f]{3,15}\s*$": "perf.script:read_perf_script",
}
_ANY_OTHER_TEXT = "order_list:read_order_list"

# Files that people give by mistake, by their first bytes.
_MISTAKES = {
    (b"\xff\xfe", b"\xfe\xff"): "it is UTF-16; save it as UTF-8",
    (b"\x7fELF", b"!<arch>", b"!<thin>"): "it is compiled code, not a profile",
    (b"\xfflprof", b"\x81rforpl", b"adcg"): (
        "it is a compiler's PGO profile; compile with it, or give `llvm-profdata order`'s list"
    ),
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\3\4"): "it is compressed; unpack it first",
    (b"version https://git-lfs",): "it is a Git LFS pointer; run `git lfs pull`",
}


def reader_for(file: ProfileFile, head: bytes) -> Reader:
    """The reader for a file that starts with the bytes `head`."""
    module, _, function = _recognise(file, head).partition(":")
    reader: Reader = getattr(import_module(f"{__name__}.{module}"), function)
    return reader


def _recognise(file: ProfileFile, head: bytes) -> str:
    if head[:8] in _BINARY_FORMATS:
        return _BINARY_FORMATS[head[:8]]
    for starts, problem in _MISTAKES.items():
        if head.startswith(starts):
            raise file.error(problem)
    if b"\0" in head:
        raise file.error("not a profile in any format that linkorder reads")
    lines = []
    for _, line in file.lines(by_hand=True):
        if (text := without_comment(line[:_LINE_START])).strip():
            lines.append(text)
        if len(lines) == _HEAD_LINES:
            break
    for pattern, reader in _TEXT_FORMATS.items():
        if any(map(re.compile(pattern).match, lines)):
            return reader
    return _ANY_OTHER_TEXT
