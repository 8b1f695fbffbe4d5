"""The text of `perf script`: plain samples, call chains and branch stacks.

All three become chains of functions, innermost first: a plain sample or a jump is a chain of
one, and a branch to a function's entry a chain of two. The innermost function gets a sample, and
each link is a call. Lines repeat, so each is parsed once.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import pairwise

from linkorder.profile.builder import UNNAMED, ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.formats.perf.places import Places
from linkorder.profile.model import Profile
from linkorder.profile.names import function_in

_CACHED_LINES = 1 << 18
_MAX_PENDING_CHAINS = 1 << 16

# What comes before the address. `perf script -F` may leave out any of it.
_TIME = r"(?:[^.]{1,100}|.{0,100}?\d)\.\d+:(?= |$)"
_EVENT = r" *(?:\d+ +)?\S+:(?= |$)"
_THREAD = r".{0,40}?\d(?: \[\d+\])?(?:" + _EVENT + r"| +(?= [ 0-9a-f]{15}[0-9a-f](?: |$)|$))"
_HEAD = re.compile(rf"{_TIME}(?:{_EVENT})?|{_THREAD}|{_EVENT}|")
_ADDRESS = re.compile(r"\s*([0-9a-f]{1,16})(?: +|$)")
_MODULE_START = re.compile(r" \((?=[/\[]|[\w.+-]+\)$)")
_BRANCH_FLAGS = re.compile(r"/[MP-]N?/[X-]/[A-]/\S* *")
_BRANCH_END = re.compile(r"(?:^0x[0-9a-f]+|^\[unknown\]|\+0x[0-9a-f]+)(?=[(/]|$)")
_FRAME_WITH_MODULE = re.compile(r".*? \([/\[][^)]{0,4096}\)+ *")
_MAPPING = re.compile(
    r"PERF_RECORD_MMAP2? \S+ \[(\w+)\((\w+)\) @ (\w+)[^]]{0,200}\]: (?:..x.|x) (.*)"
)

Chain = tuple[int, ...]


def read_perf_script(file: ProfileFile) -> Profile:
    return read_samples(file, file.lines())


def read_samples(
    file: ProfileFile, lines: Iterable[tuple[int, str]], modules: Collection[str] | None = None
) -> Profile:
    """With `modules`, the functions of all others are left out."""
    reader = _Reader(file)
    reader.read(lines)
    return reader.profile(modules)


class _Reader:
    def __init__(self, file: ProfileFile) -> None:
        self._file = file
        self._places = Places(file)
        self._pending: Counter[Chain] = Counter()
        self._samples: Counter[int] = Counter()
        self._calls: Counter[tuple[int, int]] = Counter()
        self._first_seen: dict[int, None] = {}
        self._function_in = lru_cache(_CACHED_LINES)(function_in)
        self._frame = lru_cache(_CACHED_LINES)(self._parse_frame)
        self._branch = lru_cache(_CACHED_LINES)(self._parse_branch)

    def read(self, lines: Iterable[tuple[int, str]]) -> None:
        chain: list[int] = []
        frame, pending = self._frame, self._pending
        number, line = 0, ""
        try:
            for number, line in lines:  # noqa: B007
                if line and line[0] == "\t":
                    if (function := frame(line)) is not None:
                        chain.append(function)
                    continue
                if chain:
                    pending[tuple(chain)] += 1
                    chain = []
                if line:
                    self._read_sample(line)
                if len(pending) > _MAX_PENDING_CHAINS:
                    self._settle()
        except ValueError:
            expected = "a sample, as `perf script` prints it by default"
            raise self._file.unexpected(expected, line, number) from None

    def profile(self, modules: Collection[str] | None) -> Profile:
        self._settle()
        names = {
            place: name
            for place, name in self._places.names().items()
            if modules is None or name.module in modules
        }
        builder = ProfileBuilder()
        numbers = {p: builder.number(name) for p in self._first_seen if (name := names.get(p))}
        for place, number in numbers.items():
            # A caller ran, even if no sample fell in it.
            builder.samples[number] += self._samples[place] or 1
        for (caller, callee), count in self._calls.items():
            if caller in numbers and callee in numbers:
                builder.calls[numbers[caller], numbers[callee]] += count
        profile = builder.build()
        profile.runs = [list(builder.numbers.values())]
        return profile

    def _read_sample(self, line: str) -> None:
        if line[0] == "#":
            return
        if "PERF_RECORD_" in line:
            if mapping := _MAPPING.search(line):
                start, size, offset = (int(number, 16) for number in mapping.groups()[:3])
                if self._places.note_mapping(start, size, offset, mapping[4]):
                    self._branch.cache_clear()
            return
        head = _HEAD.match(line)
        rest = line[head.end() :] if head else line
        if ("/-/" in rest or "/X/" in rest) and _BRANCH_FLAGS.search(rest):
            self._read_branches(rest)
        elif rest.strip() and (function := self._frame(rest)) is not None:
            self._pending[function,] += 1

    def _read_branches(self, text: str) -> None:
        *branches, rest = _BRANCH_FLAGS.split(text)
        if rest.strip() or not branches:
            raise ValueError(text)
        if frame := _FRAME_WITH_MODULE.match(branches[0]):
            branches[0] = branches[0][frame.end() :]
        elif (start := f" {branches[0]}".find(" 0x")) >= 0:
            branches[0] = branches[0][start:]
        elif branches[0].startswith(" "):
            del branches[0]  # Nothing parts its first name from the sample's own.
        self._pending.update(map(self._branch, reversed(branches)))  # The newest came first.

    def _parse_frame(self, text: str) -> int | None:
        """`address name+0xoffset (module)`. None for code that was inlined into the next frame."""
        address = _ADDRESS.match(text)
        if not address:
            if not text.strip():
                return None
            raise ValueError(text)
        name, module = " " + text[address.end() :].rstrip(), ""
        if name.endswith(")") and (start := _MODULE_START.search(name)):
            name, module = name[: start.start()], name[start.end() : -1]
        if module == "inlined":
            return None
        if len(address[1]) == 16 and address[1].startswith("ffff"):
            return UNNAMED  # The kernel, whose modules have paths like any library.
        name, offset = _split_offset(name[1:])
        entry = None if offset is None else int(address[1], 16) - offset
        return self._places.number(self._function_in(module, name), entry)

    def _parse_branch(self, text: str) -> Chain:
        """`FROM/TO`, where each is an address or `name+0xoffset`, and may end with `(module)`."""
        caller, _, rest = self._parse_branch_end(text)
        callee, offset, _ = self._parse_branch_end(rest)
        if text.startswith("0x") and UNNAMED not in (caller, callee) and caller != callee:
            self._places.note_crossing(offset == 0)
        return (callee, caller) if offset == 0 else (callee,)

    def _parse_branch_end(self, text: str) -> tuple[int, int | None, str]:
        end = _BRANCH_END.search(text)
        if not end:
            raise ValueError(text)
        place, module, rest = text[: end.end()], "", text[end.end() + 1 :]
        if text.startswith("(", end.end()):
            module, _, rest = f"{rest}/".partition(")/")
            rest = rest.removesuffix("/")
        if place.startswith("0x"):
            return *self._places.at_address(int(place, 16), module), rest
        name, offset = _split_offset(place)
        return self._places.number(self._function_in(module, name), None), offset, rest

    def _settle(self) -> None:
        samples, calls = self._samples, self._calls
        for chain, count in self._pending.items():
            samples[chain[0]] += count
            for call in pairwise(reversed(chain)):
                calls[call] += count
            self._first_seen |= dict.fromkeys(reversed(chain))
        self._pending.clear()


def _split_offset(name: str) -> tuple[str, int | None]:
    base, found, offset = name.rpartition("+0x")
    return (base, int(offset, 16)) if found else (name, None)
