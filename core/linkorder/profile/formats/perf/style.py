"""Learns from the first lines of `perf script`'s output how the rest is to be read."""

from typing import NamedTuple

from linkorder.profile.formats.perf.lines import UNKNOWN, Frame, has_branches, is_note, parse_line


class Style(NamedTuple):
    detail: int
    """What `detail_of` gives for most frames. A line with less only happens to look like one."""
    has_chains: bool
    """Whether a series of frames without a heading is a call chain, and not plain samples."""
    addresses: list[Frame]
    """The frames that were seen, if they have addresses instead of names."""


def detail_of(frame: Frame) -> int:
    """How much perf printed: 0 for an address alone, 1 with a name or a module, 2 with more."""
    return bool(frame.name) + bool(frame.module or frame.offset is not None)


def study(lines: list[str]) -> Style:
    frames: list[Frame] = []
    series: list[list[Frame]] = [[]]  # Of frames without a heading, up to a line that ends a chain.
    for text in lines:
        if is_note(text):
            continue
        line = None if has_branches(text) else parse_line(text)
        if has_branches(text) or (line and line.is_trailer):
            series.append([])
        elif line and line.frame and line.frame.name != UNKNOWN:
            frames.append(line.frame)
            if not line.has_heading:
                series[-1].append(line.frame)

    # Headings and trailers have columns that look like addresses, so lean towards more detail.
    detail = sorted(map(detail_of, frames))[len(frames) * 3 // 4] if frames else 0
    ended = [[f.name or f.address for f in one if detail_of(f) >= detail] for one in series[:-1]]
    ended = list(filter(None, ended))
    # One series may be plain samples with a blank line after them. Those repeat functions.
    has_chains = len(ended) > 1 or any(len(set(one)) == len(one) for one in ended)
    usual = [frame for frame in frames if detail_of(frame) == detail]
    return Style(detail, has_chains, [] if any(frame.name for frame in usual) else usual)
