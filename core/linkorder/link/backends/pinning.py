"""For plans whose ordered code escapes `--gc-sections`, as it does in mold's sorted sections.

An edit may take away the last reference to such code, which a clean build would then drop. Some
edits visibly take none away. After the others, only a plain link can tell.
"""

import os
import re
from pathlib import Path

from linkorder.elf.archive import THIN_MAGIC
from linkorder.elf.file import ElfFile
from linkorder.elf.references import keeps_references
from linkorder.link.backends.arrangement import Copy
from linkorder.link.command import LinkCommand
from linkorder.program.objects import container_of, read_objects
from linkorder.support.files import map_file


def inputs_of(command: LinkCommand, log: str) -> list[str]:
    """The files that mold traced or that an option names, and the members of thin archives."""
    sources = {line: container_of(line) or line for line in re.findall(r"(?m)^trace: (.+)", log)}
    files = dict.fromkeys(sources.values())
    thin = {
        file for file in filter(os.path.isfile, files) if map_file(Path(file))[:8] == THIN_MAGIC
    }
    members = [source[len(file) + 1 : -1] for source, file in sources.items() if file in thin]
    options = command.without("Map", "dependency-file").with_output(Path(os.devnull)).options()
    named = filter(os.path.isfile, (option.rpartition("=")[2] for option in options))
    return [*files, *members, *named]


class Edits:
    """Made before the copies are renewed, since only they remember what their inputs were."""

    def __init__(self, changed: set[str], stale: list[Copy]) -> None:
        self._copies = stale
        is_remembered = changed <= {original for copy in stale for original in copy.files}
        self._before = self._objects() if is_remembered else None

    def keep_references(self) -> bool:
        if self._before is None or len(self._before) != len(after := self._objects()):
            return False
        return all(map(keeps_references, self._before, after))

    def _objects(self) -> list[ElfFile]:
        return [elf for copy in self._copies for elf in read_objects(copy.path)]
