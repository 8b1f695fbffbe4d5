"""Expands the wildcards of gold's section lists, such as `.text.parse*`, as gold does.

A function that the list names outright keeps that place. Any other goes to the first pattern that
matches its section, and one pattern's functions stay in link order.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import accumulate

from linkorder.elf.functions import Function
from linkorder.profile.names import SECTION_PREFIX
from linkorder.program.model import Program

_WILDCARD = re.compile(r"[*?]|\[.[^\]]*\]")


def expand_wildcards(
    patterns: list[str], program: Program, named: set[Function]
) -> dict[str, list[Function]]:
    """The functions of each pattern. Those in `named` have a place already."""
    by_section: dict[str, list[Function]] = {}
    for section in program.sections:
        functions = program.functions_in(section)
        if functions and named.isdisjoint(functions):
            # A linked binary doesn't show its input sections, so assume the usual name.
            name = section.name or f".text.{functions[0].name}"
            by_section.setdefault(name, []).append(functions[0])
    index = _NameIndex(sorted(by_section))
    has_section_names = any(section.name for section in program.sections)
    expanded = {}
    for pattern in patterns:
        wanted = pattern if pattern.startswith((".", "*")) else f".text.{pattern}"
        if not has_section_names and (rest := SECTION_PREFIX.sub("", wanted)) not in ("*", wanted):
            wanted = f".text.{rest}"
        found = [f for name in index.matching(wanted) for f in by_section.pop(name, [])]
        expanded[pattern] = sorted(found, key=lambda function: function.address)
    return expanded


class _NameIndex:
    """Finds the names that match a pattern without trying them all, which takes gold minutes."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._text = "".join(f"{name}\n" for name in names)
        self._starts = list(accumulate((len(name) + 1 for name in names), initial=0))

    def matching(self, pattern: str) -> Iterator[str]:
        """Only names that start as the pattern does, and have its longest literal, are tried."""
        literals = _WILDCARD.split(pattern)
        prefix, longest = literals[0], max(literals[1:], key=len, default="")
        position = self._starts[bisect_left(self._names, prefix)]
        end = self._starts[bisect_left(self._names, prefix + chr(0x10FFFF))]
        while position < end and (found := self._text.find(longest, position, end)) >= 0:
            number = bisect_right(self._starts, found) - 1
            if fnmatchcase(self._names[number], pattern):
                yield self._names[number]
            position = self._starts[number + 1]
