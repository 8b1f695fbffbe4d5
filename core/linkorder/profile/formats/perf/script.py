"""The text of `perf script`: plain samples, call chains and branch stacks.

All three become chains of functions, innermost first. A plain sample or a jump is a chain of one,
and a branch to a function's entry is a chain of two. The innermost function gets a sample, and
each pair of neighbours is a call. Lines that perf can't have printed are skipped and reported.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from linkorder.profile.builder import UNNAMED, ProfileBuilder
from linkorder.profile.file import ProfileFile, excerpt
from linkorder.profile.formats.perf.lines import (
    INLINED,
    TIME_AND_EVENT,
    UNKNOWN,
    Frame,
    has_branches,
    is_note,
    looks_like_heading,
    parse_branch,
    parse_line,
    split_branches,
)
from linkorder.profile.formats.perf.places import NO_SYMBOL, Mapping, Places
from linkorder.profile.formats.perf.style import Style, detail_of, study
from linkorder.profile.model import Profile
from linkorder.support.messages import count

_STUDIED_LINES = 2000
_CACHED_LINES = 1 << 18
_MAX_PENDING_CHAINS = 1 << 16
_MAX_DEPTH = 1024
"""More frames than this without a heading are plain samples. perf's own default is 127."""
_MAX_SHARE_WITHOUT_SYMBOL = 0.1

_MAPPING = re.compile(
    r"PERF_RECORD_MMAP2? \S+ \[(?P<start>0x[0-9a-f]+)\((?P<size>0x[0-9a-f]+)\) "
    r"@ (?P<offset>0|0x[0-9a-f]+)\b[^]]{0,200}\]: (?:..x.|x) (?P<path>.*)"
)

Chain = tuple[int, ...]
"""The numbers that `Places` gives to frames, innermost first."""
NumberedLine = tuple[int, str]


def read_perf_script(file: ProfileFile) -> Profile:
    return read_samples(file, file.lines())


def read_samples(
    file: ProfileFile, lines: Iterable[NumberedLine], modules: Collection[str] | None = None
) -> Profile:
    """With `modules`, the functions of all other modules are left out."""
    lines = iter(lines)
    first_lines = list(islice(lines, _STUDIED_LINES))
    places, chains = Places(file), _Chains()
    style = study([line for _, line in first_lines])
    if style.addresses:
        places.study_addresses(style.addresses)
    reader = _Reader(places, chains, style)
    reader.read(chain(first_lines, lines))
    profile = chains.profile(places, modules)
    if reader.first_skipped:
        number, line = reader.first_skipped
        file.warn(
            f"{file.path.name}: {count(reader.skipped, 'line')} couldn't be read as output of "
            f"`perf script`, such as line {number}: {excerpt(line)}"
        )
    if reader.lost_branches:
        file.warn(
            f"{file.path.name}: perf ran two names together in "
            f"{count(reader.lost_branches, 'sample')}, so each lost a branch; add the field dso"
        )
    own_samples = chains.samples.total() - chains.samples[UNNAMED]
    if chains.samples[NO_SYMBOL] > _MAX_SHARE_WITHOUT_SYMBOL * own_samples and profile.functions:
        without = count(chains.samples[NO_SYMBOL], "sample")
        file.warn(f"{file.path.name}: perf had no symbol for {without}; was a binary stripped?")
    return profile


class _Chains:
    """Adds up chains. Most repeat, so they are counted whole first, and taken apart later."""

    def __init__(self) -> None:
        self.pending: Counter[Chain] = Counter()
        self.samples: Counter[int] = Counter()
        self._calls: Counter[tuple[int, int]] = Counter()
        self._first_seen: dict[int, None] = {}

    def take_apart(self) -> None:
        samples, calls = self.samples, self._calls
        for places, times in self.pending.items():
            samples[places[0]] += times
            for call in pairwise(reversed(places)):
                calls[call] += times
            self._first_seen |= dict.fromkeys(reversed(places))
        self.pending.clear()

    def profile(self, places: Places, modules: Collection[str] | None) -> Profile:
        self.take_apart()
        functions = places.functions()
        builder = ProfileBuilder()
        numbers = {}
        for place in self._first_seen:
            if place in functions and (modules is None or functions[place].module in modules):
                numbers[place] = builder.number(functions[place])
                # A caller ran, even if no sample fell in it.
                builder.samples[numbers[place]] += self.samples[place] or 1
        for (caller, callee), times in self._calls.items():
            if caller in numbers and callee in numbers:
                builder.calls[numbers[caller], numbers[callee]] += times
        profile = builder.build()
        profile.runs = [list(builder.numbers.values())]
        return profile


class _Parsed(NamedTuple):
    has_heading: bool
    frame: Frame | None
    place: int | None
    is_understood: bool = True
    ends_chain: bool = False


class _Reader:
    """Groups lines into samples. A blank line, a branch stack or the next heading ends a sample."""

    def __init__(self, places: Places, chains: _Chains, style: Style) -> None:
        self._places, self._chains, self._style = places, chains, style
        self._parse = lru_cache(_CACHED_LINES)(self._parse_line)
        self._branch = lru_cache(_CACHED_LINES)(self._parse_branch)
        self._known_frames: dict[str, int] = {}
        self.skipped = self.lost_branches = 0
        self.first_skipped: NumberedLine | None = None

        # The sample that is being read.
        self._frames: list[int] = []
        self._inlined: list[Frame] = []
        """Frames that are waiting for the next one to show whether they were really inlined."""
        self._has_heading = False
        self._own_place: int | None = None
        """The frame on the heading's line, which is the whole sample unless a chain follows."""
        self._doubtful: NumberedLine | None = None
        """A line that we don't understand, unless it turns out to be a chain's heading."""

    def read(self, lines: Iterable[NumberedLine]) -> None:
        known_frames, frames, inlined = self._known_frames, self._frames, self._inlined
        previous = ""
        for number, line in lines:
            place = known_frames.get(line)
            if place is not None and frames and not inlined:
                frames.append(place)
                if len(frames) > _MAX_DEPTH and not self._has_heading:
                    self._end_sample()
            else:
                self._read_line(number, line, previous)
            previous = line
        self._end_sample()

    def _read_line(self, number: int, line: str, previous: str) -> None:
        if not line or line.isspace():
            self._end_sample()
        elif is_note(line):
            self._read_mapping(line)
        elif time := TIME_AND_EVENT.match(line):
            self._end_sample()
            self._read_rest_of_heading(number, line, line[time.end() :])
        elif has_branches(line):
            self._read_branches(number, line, line)
        elif (parsed := self._parse(line)).has_heading:
            self._end_sample()
            self._has_heading, self._own_place = True, parsed.place
        elif parsed.frame:
            self._add_frame(line, parsed)
        elif parsed.ends_chain:
            self._end_sample()
        elif not parsed.is_understood:
            self._read_unknown_line(number, line)
        elif line.rstrip().endswith(" (inlined)") and (frame := self._parse(previous).frame):
            # With `-F srcline`, this mark follows the frame's source line and not the frame.
            del self._frames[-1:]
            self._inlined.append(frame)

    def _read_rest_of_heading(self, number: int, line: str, rest: str) -> None:
        if has_branches(rest):
            self._read_branches(number, line, rest)
            return
        parsed = self._parse(rest)
        self._has_heading, self._own_place = True, parsed.place
        if not parsed.is_understood:
            self._doubtful = number, line

    def _add_frame(self, line: str, parsed: _Parsed) -> None:
        assert parsed.frame and parsed.place is not None
        if parsed.frame.module == INLINED:
            self._inlined.append(parsed.frame)
            return
        # perf also calls a frame inlined whose symbol differs from its name in the source, as a
        # clone's does. No frame of the same address follows then, and the last one is real.
        outermost = {frame.address: frame for frame in self._inlined}
        outermost.pop(parsed.frame.address, None)
        for frame in outermost.values():
            self._frames.append(self._places.locate(frame._replace(module=parsed.frame.module))[0])
        self._inlined.clear()
        self._frames.append(parsed.place)
        if len(self._known_frames) > _CACHED_LINES:
            self._known_frames.clear()
        self._known_frames[line] = parsed.place

    def _read_unknown_line(self, number: int, line: str) -> None:
        if self._frames or (self._has_heading and self._own_place is None):
            self._skip((number, line))
            if line[0].isspace():  # A damaged frame's neighbours didn't call each other.
                self._frames.append(UNNAMED)
        else:
            self._end_sample()
            self._doubtful = number, line

    def _end_sample(self) -> None:
        frames, pending = self._frames, self._chains.pending
        may_be_chain = self._style.has_chains and len(frames) <= _MAX_DEPTH
        if frames and (self._has_heading or may_be_chain):
            pending[tuple(frames)] += 1
        else:
            for place in frames:
                pending[place,] += 1
            if self._own_place is not None:
                pending[self._own_place,] += 1
            if self._doubtful:
                self._skip(self._doubtful)
        if len(pending) > _MAX_PENDING_CHAINS:
            self._chains.take_apart()
        frames.clear()
        self._inlined.clear()
        self._has_heading = False
        self._own_place = self._doubtful = None

    def _read_branches(self, number: int, line: str, text: str) -> None:
        self._end_sample()
        try:
            branches, is_whole = split_branches(text)
            self._chains.pending.update(list(map(self._branch, reversed(branches))))
            self.lost_branches += not is_whole
        except ValueError:
            self._skip((number, line))

    def _read_mapping(self, line: str) -> None:
        if (found := _MAPPING.search(line)) and self._places.is_binary(found["path"].rstrip()):
            self._places.note_mapping(Mapping(*(int(found[key], 16) for key in Mapping._fields)))
            # The same addresses may mean other functions from now on.
            self._branch.cache_clear()
            if self._style.addresses:
                self._parse.cache_clear()
                self._known_frames.clear()

    def _skip(self, line: NumberedLine) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or line

    def _parse_line(self, text: str) -> _Parsed:
        line = parse_line(text)
        if line:
            frame = line.frame
            if not frame:
                return _Parsed(False, None, None, ends_chain=line.is_trailer)
            if detail_of(frame) >= self._style.detail or frame.name == UNKNOWN:
                return _Parsed(line.has_heading, frame, self._places.locate(frame)[0])
            if not detail_of(frame):  # A number in a heading, or in a trailer.
                return _Parsed(line.has_heading, None, None, ends_chain=True)
        # A heading without a time may be any word, such as the command's name.
        return _Parsed(looks_like_heading(text), None, None, is_understood=False)

    def _parse_branch(self, text: str) -> Chain:
        origin, destination = parse_branch(text)
        caller, _ = self._places.locate(origin)
        callee, offset = self._places.locate(destination)
        if not origin.name and min(caller, callee) >= 0 and caller != callee:
            self._places.note_crossing(offset == 0)
        return (callee, caller) if offset == 0 else (callee,)
