"""Reads profile files, recognising each format by its content.

The launcher comes this way, so a reader is imported only when a file needs it.
"""

import re
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from linkorder.profile.formats.source import Source, without_comment
from linkorder.profile.model import Profile
from linkorder.profile.store import MAGIC, load_profile
from linkorder.support import messages

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 20

_BINARY_FORMATS = {
    b"PERFILE2": "perf_data.read_perf_data",
    b"2ELIFREP": "perf_data.read_perf_data",
    b"gmon\1\0\0\0": "gmon.read_gmon",
    b"gmon\0\0\0\1": "gmon.read_gmon",
}
# The first pattern that one of the first lines starts with decides. The rest are order lists.
_TEXT_FORMATS = {
    r"(?:events|creator): |fn=": "callgrind.read_callgrind",
    r"no_lbr(?: \S+)?$|boltedcollection$|[0-2] \S+ [0-9a-f]+ [0-2] \S+ [0-9a-f]+ \d": (
        "fdata.read_fdata"
    ),
    r"\s*\S+\s+\S+\s+(?:0[xX][0-9a-fA-F]+|\d+)\s*$": "lists.read_call_graph_text",
    r".*(?:\d\.\d+: |/[MP-]N?/[X-]/[A-]/)|.{0,60}\s[ 0-9a-f]{13}[0-9a-f]{3} \S": (
        "perf_script.read_perf_script"
    ),
}
_MISTAKES = {
    (b"\xff\xfe", b"\xfe\xff"): "it is UTF-16; save it as UTF-8",
    (b"\x7fELF", b"!<arch>", b"!<thin>"): "it is compiled code, not a profile",
    (b"\xfflprof", b"\x81rforpl", b"adcg"): (
        "it is a compiler's PGO profile; compile with it, or give `llvm-profdata order`'s list"
    ),
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\3\4"): "it is compressed; unpack it first",
    (b"version https://git-lfs",): "it is a Git LFS pointer; run `git lfs pull`",
}


def read_profiles(
    paths: Sequence[Path],
    binary: Path | None = None,
    *,
    is_profiled: bool = False,
    warn: Callable[[str], None] = messages.warn,
) -> Profile:
    """The files as one profile. `Source` says what the other arguments mean."""
    profiles = (read_profile(Source(path, binary, is_profiled, warn)) for path in paths)
    if len(paths) == 1:
        return next(profiles)
    from linkorder.profile.merge import merge_profiles

    return merge_profiles((profile, 1) for profile in profiles)


def read_profile(source: Source) -> Profile:
    if source.path.exists() and not source.path.is_file():
        raise source.error("a profile has to be a regular file")
    with open(source.path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(MAGIC):
        return load_profile(source.path)
    module, _, reader = _recognise(source, head).partition(".")
    profile: Profile = getattr(import_module(f"linkorder.profile.formats.{module}"), reader)(source)
    if not profile.functions:
        hint = "" if module == "lists" else "; was the binary stripped, or the run too short?"
        raise source.error(f"it names no functions{hint}")
    return profile


def _recognise(source: Source, head: bytes) -> str:
    if head[:8] in _BINARY_FORMATS:
        return _BINARY_FORMATS[head[:8]]
    for starts, problem in _MISTAKES.items():
        if head.startswith(starts):
            raise source.error(problem)
    if b"\0" in head:
        raise source.error("not a profile in any format that linkorder reads")
    lines = []
    for _, line in source.lines(by_hand=True):
        if (text := without_comment(line[:_HEAD_BYTES])).strip():
            lines.append(text)
        if len(lines) == _HEAD_LINES:
            break
    for pattern, reader in _TEXT_FORMATS.items():
        if any(map(re.compile(pattern).match, lines)):
            return reader
    return "lists.read_order_list"
