"""Finds a target's binary by its name, in a build folder that has no link history for it."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from linkorder.elf.file import ElfFile, is_linked_elf
from linkorder.errors import InputError

_PROGRAM_OR_LIBRARY = re.compile(r"(?P<program>[^.]+)|(?:lib)?(?P<library>[^.]+)\.so[.\d]*")


def find_binary(build: Path, entry: str) -> Path | None:
    """A program or shared library under `build` whose name matches an entry of the YAML."""
    for folder, subfolders, names in os.walk(build):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            match = _PROGRAM_OR_LIBRARY.fullmatch(name)
            is_named = match and fnmatchcase(match["program"] or match["library"], entry)
            if is_named and _is_linked(Path(folder, name)):
                return Path(folder, name)
    return None


def has_debug_information(binary: Path) -> bool:
    elf = ElfFile.open(binary)
    return ".debug_info" in map(elf.section_name, elf.sections)


def _is_linked(path: Path) -> bool:
    try:
        return is_linked_elf(path) and bool(ElfFile.open(path).sections)
    except (InputError, OSError):  # It is damaged, or we may not read it.
        return False
