"""Edge counts from other tools: BOLT's fdata, and the branch stacks that perf samples.

Both name a place by its function and offset. The address map changes no code, so they may come
from any build of the same source with the same flags, as long as its blocks weren't laid out.
A function whose branches don't fit its blocks has changed since, and is left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from linkorder.blocks.address_map import HAS_RETURN
from linkorder.blocks.edges import BlockIndex, Counts, Edge, count_edges
from linkorder.errors import LinkOrderError
from linkorder.profile.file import ProfileFile
from linkorder.profile.formats.perf.data import has_branch_stacks, script_lines
from linkorder.profile.names import parse_listed_name
from linkorder.support import messages
from linkorder.support.files import decode

_BOLT_PLACE = r"[0-2] ((?:\\.|[^ \\])+) ([0-9a-fA-F]+)"
_BOLT_BRANCH = re.compile(rf"{_BOLT_PLACE} {_BOLT_PLACE} \d+ (\d{{1,20}}) *$")
_PERF_PLACE = r"(?:\[unknown\]|([^\s/]+)\+0x([0-9a-f]+))(?:\([^)]*\))?"
_PERF_BRANCH = re.compile(rf"(?<!\S){_PERF_PLACE}/{_PERF_PLACE}/[MP-]")


class _Place(NamedTuple):
    name: str
    offset: int


class _Branches(NamedTuple):
    taken: Counter[tuple[_Place, _Place]]
    straight: Counter[tuple[_Place, _Place]]
    """Stretches that ran from one branch's target to the next branch. Only perf gives them."""


def has_branches(path: Path) -> bool:
    """Whether a profile file is one that `read_branch_files` can use."""
    if _is_perf_data(path):
        return has_branch_stacks(ProfileFile(path, None, False, messages.warn))
    with open(path, "rb") as file:
        lines = decode(file.read(1 << 20)).removeprefix("\ufeff").splitlines()
    return any(_BOLT_BRANCH.match(line) or _PERF_BRANCH.search(line) for line in lines)


def read_branch_files(paths: Sequence[Path], binary: Path, symbols: Path | None = None) -> Counts:
    """The counts of all the files, for a `binary` that has an address map and no layout."""
    branches = _parse(line for path in paths for _, line in _lines(path))
    index = BlockIndex(binary, symbols)
    number_of = cache(_FunctionNames(index).number_of)
    changed = {
        number
        for source, target in branches.taken
        if source.name == target.name
        and (number := number_of(source.name)) is not None
        and not _fits(index, number, source.offset, target.offset)
    }
    if changed:
        messages.warn(
            f"{binary.name}: {messages.count(len(changed), 'function')} changed since "
            f"{paths[0].name} was recorded, and won't be laid out"
        )

    def address_of(place: _Place) -> int:
        number = number_of(place.name)
        if number is None or number in changed:
            return -1
        return index.functions[number].blocks[0].address + place.offset

    jumps: Counter[Edge] = Counter()
    for (source, target), count in branches.taken.items():
        if source.name == target.name or target.offset == 0:
            jumps[address_of(source), address_of(target)] += count
    executed: Counter[int] = Counter()
    for (start, end), count in branches.straight.items():
        if start.name == end.name:
            first, last = address_of(start), address_of(end)
            starts = index.starts_between(first, last)
            executed.update(dict.fromkeys(starts, count))
            for fall_through in pairwise(dict.fromkeys([first, *starts])):
                jumps[fall_through] += count
    counts = count_edges(index, executed, jumps)
    if not counts.counted:
        raise LinkOrderError(
            f"{', '.join(map(str, paths))} has no branches in {binary.name}; give BOLT's fdata, "
            "the perf.data of `perf record -b`, or `perf script --no-demangle -F brstacksym`"
        )
    return {binary: counts}


def _is_perf_data(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(8) in (b"PERFILE2", b"2ELIFREP")


def _lines(path: Path) -> Iterable[tuple[int, str]]:
    file = ProfileFile(path, None, False, messages.warn)
    return script_lines(file, "brstacksym") if _is_perf_data(path) else file.lines()


def _parse(lines: Iterable[str]) -> _Branches:
    @cache
    def place(name: str, offset: str) -> _Place:
        return _Place(name, int(offset or "0", 16))

    branches = _Branches(Counter(), Counter())
    for line in lines:
        if branch := _BOLT_BRANCH.match(line):
            ends = place(*branch.group(1, 2)), place(*branch.group(3, 4))
            branches.taken[ends] += int(branch[5])
            continue
        newest_first = [
            (place(name, offset), place(to_name, to_offset))
            for name, offset, to_name, to_offset in _PERF_BRANCH.findall(line)
        ]
        branches.taken.update(newest_first)
        for (source, _), (_, earlier_target) in pairwise(newest_first):
            branches.straight[earlier_target, source] += 1
    return branches


def _fits(index: BlockIndex, number: int, source: int, target: int) -> bool:
    """Whether a branch between two offsets of a function is one that its blocks allow."""
    blocks = index.functions[number].blocks
    entry = blocks[0].address
    start, end = index.find(entry + source), index.find(entry + target)
    if start is None:  # BOLT sees padding as code, which runs on into the next block.
        return end is not None and end[0] == number and source < target
    if start[0] != number or (end and end[0] != number):
        return False
    if end is None or end == start:  # BOLT also ends its blocks after some calls and branches.
        return source < target or (end is not None and entry + target == blocks[end[1]].address)
    is_return = bool(blocks[start[1]].flags & HAS_RETURN)
    return is_return or entry + target == blocks[end[1]].address


class _FunctionNames:
    def __init__(self, index: BlockIndex) -> None:
        self._by_name: dict[str, list[tuple[str, int]]] = defaultdict(list)
        by_address = sorted(enumerate(index.functions), key=lambda f: f[1].blocks[0].address)
        for number, function in by_address:
            for symbol in function.symbols:
                self._by_name[symbol.name].append((symbol.file, number))

    def number_of(self, name: str) -> int | None:
        """BOLT numbers statics of one name by address. perf can't tell them apart."""
        wanted = parse_listed_name(name.replace("\\ ", " "))
        named = self._by_name.get(wanted.name, [])
        found = [number for file, number in named if wanted.file in ("", file)]
        if len(found) == 1:
            return found[0]
        return found[wanted.duplicate - 1] if 0 < wanted.duplicate <= len(found) else None
