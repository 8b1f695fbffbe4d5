"""The stored layout of a build, and the list that Clang reads.

The layout's file is named in the compile flags as if it were Clang's list, so that build systems
notice a new one. But to Clang it holds only comments: were it ever handed to the compiler
unchecked, no function would be laid out by numbers that may be out of date.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import InputError
from linkorder.support.files import decode, encode, write_atomically

_HEADER = "v1\n# linkorder block layout 1 "


class FunctionLayout(NamedTuple):
    fingerprint: str
    name: str
    file: str
    """A static function's source file, without folders; otherwise empty."""
    block_ids: list[int]
    """The hot blocks, in order."""


class Summary(NamedTuple):
    functions: int
    """Those that ran."""
    bytes_before: int
    """Their whole size."""
    bytes_after: int
    """The size of their hot parts."""


class Layout(NamedTuple):
    functions: list[FunctionLayout]
    summary: Summary


def save_layout(folder: Path, layout: Layout) -> Path:
    lines = [_HEADER + json.dumps(layout.summary)]
    lines += [f"#{fingerprint} {json.dumps(rest)}" for fingerprint, *rest in layout.functions]
    return _save_by_content(folder, "layout", lines)


def read_summary(path: Path) -> Summary:
    return Summary(*json.loads(_read_lines(path)[0]))


def find_layouts(path: Path, fingerprints: Collection[str]) -> dict[str, list[FunctionLayout]]:
    """Only the wanted lines are parsed, because every compile waits for this."""
    found = defaultdict(list)
    for line in _read_lines(path)[1:]:
        fingerprint, _, rest = line[1:].partition(" ")
        if fingerprint in fingerprints:
            found[fingerprint].append(FunctionLayout(fingerprint, *json.loads(rest)))
    return found


def save_compiler_list(layout: Path, orders: Mapping[str, Sequence[int]]) -> Path:
    """Writes each named function's order of block ids, for `-fbasic-block-sections=list=`."""
    lines = ["v1"]
    for name, block_ids in sorted(orders.items()):
        if name.split() == [name]:  # The format can't quote a name, and a mistake in it is fatal.
            lines += [f"f {name}", f"c {' '.join(map(str, block_ids))}"]
    return _save_by_content(lists_folder(layout), "list", lines)


def lists_folder(layout: Path) -> Path:
    return layout.with_suffix(".lists")


def _save_by_content(folder: Path, kind: str, lines: list[str]) -> Path:
    """Compile caches see a file's name but not its content, so the name is a hash of it."""
    content = encode("".join(f"{line}\n" for line in lines))
    path = folder.absolute() / f"{kind}-{hashlib.sha256(content).hexdigest()[:16]}.txt"
    if not path.exists():
        write_atomically(path, content)
    return path


def _read_lines(path: Path) -> list[str]:
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest()[:16] not in path.name:
        raise InputError(path, "this block layout is damaged; run `linkorder build --retrain`")
    return decode(content).removeprefix(_HEADER).splitlines()
