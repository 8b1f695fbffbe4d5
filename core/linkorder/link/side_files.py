"""Makes the linker's messages, maps and dependency files name the build's files, and not ours."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from linkorder.link.command import SIDE_FILE_OPTIONS, LinkCommand
from linkorder.link.staging import Printed, Staging
from linkorder.support.files import encode, write_atomically

_PREFIX_LENGTH = 12
"""Every path of ours is at least this long, because it holds `.linkorder`."""


def restore_names(staging: Staging, originals: Mapping[str, str]) -> None:
    """`originals` has the build's file for each file of ours that the last link read."""
    output = staging.command.output
    staging_folder = {f"{staging.binary.parent}/": str(output).removesuffix(output.name)}
    originals = {**originals, **staging.lto.original_names(), **staging_folder}
    staging.printed = Printed(*(_replaced(text, originals) for text in staging.printed))
    for path in _text_files(staging.command):
        escaped = {_for_make(ours): _for_make(theirs) for ours, theirs in originals.items()}
        write_atomically(path, _replaced(path.read_bytes(), escaped | originals))


def _text_files(command: LinkCommand) -> Iterator[Path]:
    for option in SIDE_FILE_OPTIONS:
        for value in command.values_of(option):
            if value in command.inputs or value.startswith(("/dev/", "/proc/")):
                continue
            # GNU ld takes a folder for its map, and replaces `%` with the output's path.
            expanded = value.replace("%", str(command.output), 1) + ".map" * value.endswith("%")
            in_folder = os.path.join(value, f"{command.output.name}.map")
            yield from map(Path, filter(os.path.isfile, {value, expanded, in_folder}))


def _for_make(path: str) -> str:
    return path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")


def _replaced(text: bytes, replacements: Mapping[str, str]) -> bytes:
    """Replaces the longest match at each place.

    One regular expression of all the paths would be quadratic, as there may be thousands.
    """
    if not text:
        return text
    table = {encode(old): encode(new) for old, new in replacements.items()}
    lengths = sorted(set(map(len, table)), reverse=True)
    prefixes = b"|".join(map(re.escape, {old[:_PREFIX_LENGTH] for old in table}))
    parts, end = [], 0
    for match in re.finditer(b"(?=%s)" % prefixes, text):
        start = match.start()
        candidates = (text[start : start + length] for length in lengths)
        if start >= end and (old := next(filter(table.__contains__, candidates), None)):
            parts += [text[end:start], table[old]]
            end = start + len(old)
    return b"".join([*parts, text[end:]])
