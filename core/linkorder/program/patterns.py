"""Patterns that select input sections in linker scripts and in gold's ordering files."""

import re
from collections.abc import Iterable

from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of
from linkorder.support.files import encode


def ambiguous_sections(sections: Iterable[InputSection], program: Program) -> list[InputSection]:
    """Those that their name alone can't select, because it is shared or has odd characters."""
    is_plain = re.compile(r"[\w.$]+", re.ASCII).fullmatch
    # Nearly every object has a `.text`, if only an empty one, which the counts leave out.
    return [
        section
        for section in sections
        if program.name_counts[section.name] != 1
        or section.name == ".text"
        or not (section.size and is_plain(section.name))
    ]


def file_pattern(source: str) -> str:
    """A pattern for an object file or an archive member, in GNU ld's syntax."""
    container = container_of(source) or source
    if container != source:
        return f"{literal(container)}:{literal(source[len(container) + 1 : -1])}"
    # GNU ld would load a file that is named without a wildcard, and so change the link order.
    return re.sub(r"\w(?=\W*$)", r"[\g<0>]", literal(source))


def literal(name: str) -> str:
    """A pattern for `name`, with a wildcard for each character that a script could misread."""
    return re.sub(r"[^\w.$/+-]+", _wildcard, name, flags=re.ASCII)


def _wildcard(characters: re.Match[str]) -> str:
    # Whether `?` matches a byte or a letter depends on the linker's locale.
    is_ascii = len(encode(characters[0])) == len(characters[0])
    return "?" * len(characters[0]) if is_ascii else "*"
