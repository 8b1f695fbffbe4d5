"""Link maps. They tell which linker ran, and where it put each input section."""

import re
from collections.abc import Callable
from typing import NamedTuple

from linkorder.elf.file import Section
from linkorder.errors import LinkOrderError
from linkorder.program.model import InputSection
from linkorder.support.files import Bytes, decode, encode


class _Format(NamedTuple):
    """Regular expressions for one linker's map."""

    signature: bytes
    heading: bytes
    """An output section's line, with `%(name)s` for its name."""
    row: bytes
    """An input section's line."""
    size_base: int = 16


# lld and mold print a table, in which an input section reads `main.o:(.text.main)`.
_TABLE_HEADING = rb" %(name)s\n(?<!  %(name)s\n)"  # A symbol's name would be indented further.
_TABLE_ROW = rb" +\d+ {9}(?P<source>[^\s:][^\n:]*(?::(?!\()[^\n:]*)*):\((?P<section>.*)\)"
# GNU ld and gold print the section's name first, on a line of its own if it is long.
_GNU_HEADING = rb"\n%(name)s\s+0x"
_GNU_ROW = (
    rb"\n (?P<section>[^\s*]\S*(?: \S+)*?)\s+0x(?P<address>\w+) +0x(?P<size>\w+) (?P<source>\S.*)"
)
_FIELDS = ("address", "size", "section", "source")
_FORMATS = {
    "lld": _Format(
        rb"\A +VMA +LMA +Size",
        _TABLE_HEADING,
        rb"\n *(?P<address>\w+) +\w+ +(?P<size>\w+)" + _TABLE_ROW,
    ),
    "mold": _Format(
        rb"\A +VMA +Size",
        _TABLE_HEADING,
        rb"\n *(?P<address>\w+) +(?P<size>\d+)" + _TABLE_ROW,
        size_base=10,
    ),
    "GNU ld": _Format(rb"\nLinker script and memory map\n", _GNU_HEADING, _GNU_ROW),
    "gold": _Format(rb"(?:\A|\n)Memory map\n", _GNU_HEADING, _GNU_ROW),
}


def identify_linker(text: Bytes) -> str:
    for linker, form in _FORMATS.items():
        is_at_start = form.signature.startswith(rb"\A")
        if re.search(form.signature, text[:100] if is_at_start else text):
            return linker
    raise LinkOrderError("the linker is none of lld, GNU ld, gold and mold")


def read_input_sections(
    text: Bytes, linker: str, outputs: dict[str, Section], source_for: Callable[[str], str]
) -> dict[str, list[InputSection]]:
    """The input sections of each of these output sections, empty ones included."""
    form = _FORMATS[linker]
    sources: dict[bytes, str] = {}
    contents: dict[str, list[InputSection]] = {}
    position = 0  # Maps list output sections by address, so one pass finds them all.
    for name, output in sorted(outputs.items(), key=lambda item: item[1].address):
        pattern = re.compile(form.heading % {b"name": re.escape(encode(name))})
        heading = pattern.search(text, position) or pattern.search(text)
        contents[name] = []
        if heading is None:
            continue
        position = heading.end() - 1
        start, end = output.address, output.address + output.size
        for row in re.compile(form.row).finditer(text, position):
            address_text, size_text, section, source = row.group(*_FIELDS)
            address, size = int(address_text, 16), int(size_text, form.size_base)
            if start <= address <= end - size:
                if source not in sources:
                    sources[source] = source_for(decode(source))
                contents[name].append(InputSection(address, size, decode(section), sources[source]))
            elif size:
                break
    return contents
