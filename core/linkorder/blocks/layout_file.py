"""The stored layout of a build, and the list that Clang reads.

The compile flags name the layout's file, so a new one rebuilds. The compiler launcher swaps in a
real list. If Clang does get this file, it sees only comments, and so no outdated block numbers.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from linkorder.blocks.notes import EMPTY_LAYOUT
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


def save_empty_layout(folder: Path) -> Path:
    """For the counting build, which is a plain build with an address map."""
    path = folder.absolute() / EMPTY_LAYOUT
    write_atomically(path, "v1\n")
    return path


def read_summary(path: Path) -> Summary:
    return _read(path)[0]


def find_layouts(path: Path, fingerprint: str) -> list[FunctionLayout]:
    """Those with this fingerprint. There are several if static functions are alike."""
    texts = _read(path)[1].get(fingerprint, [])
    return [FunctionLayout(fingerprint, *json.loads(text)) for text in texts]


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
    write_atomically(path, content)
    return path


@lru_cache(maxsize=1)
def _read(path: Path) -> tuple[Summary, dict[str, list[str]]]:
    """The functions' lines are left unparsed, because a compile needs only a few of them."""
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest()[:16] not in path.name:
        raise InputError(path, "this block layout is damaged; run `linkorder build --retrain`")
    summary, *lines = decode(content).removeprefix(_HEADER).splitlines()
    by_fingerprint = defaultdict(list)
    for line in lines:
        fingerprint, _, text = line[1:].partition(" ")
        by_fingerprint[fingerprint].append(text)
    return Summary(*json.loads(summary)), by_fingerprint
