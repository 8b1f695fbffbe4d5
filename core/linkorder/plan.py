"""The last ordered link's command, kept so that a relink needs just one run of the linker.

A plan is tried first and judged afterwards: it holds if the new binary has the same profiled
functions, laid out as before. A fresh plan would then be the same, so the binary doesn't depend
on what was built earlier.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_functions
from linkorder.files import encode, write_atomically
from linkorder.state import Outcome
from linkorder.verify import Marker, locate, marker_of

_FILE = "plan.json"


@dataclass
class Plan:
    key: str
    """A digest of the command, the settings and the profile."""
    command: list[str]
    copies: dict[str, str]
    stamps: dict[str, list[int]]
    """The files that must not have changed: copied inputs, and those with profile sections."""
    stems: list[str] | None
    """The names that the profile could match; None if that can't be told."""
    markers: list[Marker]
    """A function of each placed unit, in order."""
    outcome: Outcome
    layout: str = ""

    def functions_in(self, binary: Path) -> list[Function]:
        stems = None if self.stems is None else set(map(encode, self.stems))
        return read_functions(ElfFile.open(binary), stems)

    def layout_of(self, functions: list[Function]) -> str:
        addresses = [address or 0 for address in locate(self.markers, functions)]
        offsets = [address - addresses[0] for address in addresses]
        return digest([json.dumps([sorted(map(marker_of, functions)), offsets]).encode()])

    def save(self, folder: Path) -> None:
        write_atomically(folder / _FILE, json.dumps(vars(self), default=vars))


def load_plan(folder: Path, key: str) -> Plan | None:
    try:
        fields = json.loads((folder / _FILE).read_bytes())
        if fields["key"] != key or fields["stamps"] != stamps_of(fields["stamps"]):
            return None
    except (OSError, ValueError):
        return None
    markers = list(map(tuple, fields["markers"]))
    return Plan(**fields | {"markers": markers, "outcome": Outcome(**fields["outcome"])})


def forget_plan(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def stamps_of(paths: Iterable[str]) -> dict[str, list[int]]:
    stats = {path: os.stat(path) for path in paths}
    return {path: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in stats.items()}


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
