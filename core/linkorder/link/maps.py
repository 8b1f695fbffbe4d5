"""Link maps. They tell which linker ran, and where it put each input section."""

import re
from collections.abc import Callable
from typing import NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.support.files import Bytes, decode, encode

Row = tuple[int, int, str, str]
"""The address, size, name and object of an input section."""


class _Format(NamedTuple):
    signature: bytes
    heading: bytes
    """An output section's line, with %s for its name."""
    row: bytes
    size_base: int = 16


_TABLE_ROW = rb" +\d+ {9}(?P<source>[^\s:][^\n:]*(?::(?!\()[^\n:]*)*):\((?P<section>.*)\)"
_GNU_ROW = (
    rb"\n (?P<section>[^\s*]\S*(?: \S+)*?)\s+0x(?P<address>\w+) +0x(?P<size>\w+) (?P<source>\S.*)"
)
_GNU_HEADING = rb"\n%s\s+0x"
_TABLE_HEADING = rb" %s\n"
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
        if re.search(form.signature, text[:100] if form.signature[:2] == rb"\A" else text):
            return linker
    raise LinkOrderError("the linker is none of lld, GNU ld, gold and mold")


def input_sections(
    text: Bytes, linker: str, output: str, start: int, size: int, source_for: Callable[[str], str]
) -> list[Row]:
    """What fills the output section of this name, address and size."""
    form = _FORMATS[linker]
    headings = re.finditer(form.heading % re.escape(encode(output)), text)
    heading = next((h for h in headings if text[h.start() - 1 : h.start()] != b" "), None)
    if heading is None:
        return []
    rows = []
    sources: dict[bytes, str] = {}
    for row in re.compile(form.row).finditer(text, heading.end() - 1):
        address_text, size_text, section, source = row.group("address", "size", "section", "source")
        address, row_size = int(address_text, 16), int(size_text, form.size_base)
        if not row_size:
            continue
        if not start <= address < start + size:
            break
        if source not in sources:
            sources[source] = source_for(decode(source))
        rows.append((address, row_size, decode(section), sources[source]))
    return rows
