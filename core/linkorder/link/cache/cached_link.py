"""The last ordered link's command, kept so that a relink needs just one run of the linker.

A plan is tried first and judged afterwards: it holds if the new binary has the same profiled
functions, laid out as before. A fresh plan would then be the same, so the binary doesn't depend
on what was built earlier.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from linkorder.elf.file import ElfFile
from linkorder.elf.functions import Function, read_defined_symbols
from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Copy
from linkorder.link.backends.pieces import Piece, still_holds
from linkorder.link.cache.fingerprint import Fingerprint
from linkorder.link.command import LinkCommand
from linkorder.link.history import Outcome
from linkorder.link.stage import Stage
from linkorder.support.files import write_atomically

_FILE = "plan.json"

Stamp = list[int]


@dataclass
class CachedLink:
    command: list[str]
    copies: list[Copy]
    written: dict[str, str]
    """Our other files that the command reads, each with the user's file that it stands for."""
    joins_text: str
    """The prefix of the output sections that have to join `.text`, if any do."""
    stems: str | None
    """The names that the profile could match, joined by NULs; None if that can't be told."""
    outcome: Outcome
    key: str = ""
    """A digest of the command, the settings and the profile."""
    watched: dict[str, Stamp] = field(default_factory=dict)
    """Files that must not have changed."""
    inputs: dict[str, Stamp] = field(default_factory=dict)
    """Files that may change: those with profiled code, and our copies."""
    pieces: dict[str, str] = field(default_factory=dict)
    """Each input's sections of exact size, as JSON that is parsed only if the input changes."""
    pins: bool = False
    """The ordered code escapes garbage collection. Then `inputs` has every file of the link."""
    naming: str = ""
    """A digest of the last binary's symbol names. Many edits leave them as they were."""
    rows: list[int] = field(default_factory=list)
    """Where the namesakes were in that binary's symbol table."""
    fingerprint: Fingerprint | None = None
    """Without one, the plan can't be reused."""

    @property
    def originals(self) -> dict[str, str]:
        copied = {new: old for copy in self.copies for old, new in copy.files.items()}
        return self.written | copied

    def run(self, stage: Stage, with_symbols: bool = True) -> None:
        command = LinkCommand(tuple(self.command))
        stage.run(command.with_symbols() if with_symbols else command, "the ordered link failed")
        if self.joins_text:
            from linkorder.elf.merge_sections import merge_sections

            merge_sections(stage.binary, self.joins_text, ".text")

    def namesakes(self, elf: ElfFile) -> list[Function]:
        if self.stems is None:
            return read_defined_symbols(elf)
        names = set(self.stems.split("\0"))
        return [s for s in read_defined_symbols(elf) if s.name.partition(".")[0] in names]

    def holds_on(self, stage: Stage) -> bool:
        """Links by the plan, unless an input shows at once that it can't hold."""
        # A file that is missing was a temporary, and may have been anything.
        changed = {path for path, old in self.inputs.items() if not old or old != stamp_of(path)}
        for path in changed & self.pieces.keys():
            if not still_holds(path, map(Piece._make, json.loads(self.pieces[path]))):
                return False
        stale = [c for c in self.copies if not changed.isdisjoint([*c.files, *c.files.values()])]
        edits = None
        if self.pins and changed:
            from linkorder.link.backends.pinning import Edits

            edits = Edits(changed, stale)
        if stale:
            from linkorder.link.backends.copies import renew_copy

            if not all(map(renew_copy, stale)):
                return False
        self.stamp_inputs()
        alive = self._alive(stage) if edits and not edits.keep_references() else None
        self.run(stage)
        symbols = self.namesakes(ElfFile.open(stage.binary))
        if alive is not None and alive != _names(symbols):
            return False
        return bool(self.fingerprint and self.fingerprint.matches(symbols))

    def _alive(self, stage: Stage) -> list[tuple[str, str]]:
        """The profiled symbols that a plain link keeps."""
        stage.run(stage.command.with_symbols(), "the link failed")
        return _names(self.namesakes(ElfFile.open(stage.binary)))

    def stamp_inputs(self, others: Iterable[str] = ()) -> None:
        copied = [path for copy in self.copies for pair in copy.files.items() for path in pair]
        self.inputs = stamps_of([*self.inputs, *others, *copied])

    def save(self, folder: Path) -> None:
        write_atomically(folder / _FILE, json.dumps(vars(self), default=vars))


def _names(symbols: list[Function]) -> list[tuple[str, str]]:
    return sorted((symbol.name, symbol.file) for symbol in symbols)


def try_saved_plan(stage: Stage, folder: Path, key: str) -> CachedLink | None:
    """Links by the last plan, and returns it if it still holds."""
    try:
        plan = _load_plan(folder, key)
        if plan is None:
            return None
        saved = plan.inputs, plan.naming
        if not plan.holds_on(stage):
            return None
        if (plan.inputs, plan.naming) != saved:
            plan.save(folder)
    except (LinkOrderError, OSError, ValueError, KeyError, TypeError):  # The plan may be damaged.
        return None
    return plan


def _load_plan(folder: Path, key: str) -> CachedLink | None:
    fields = json.loads((folder / _FILE).read_bytes())
    if fields["key"] != key or fields["watched"] != stamps_of(fields["watched"]):
        return None
    fields["copies"] = list(map(Copy._make, fields["copies"]))
    fields["fingerprint"] = Fingerprint._make(fields["fingerprint"])
    return CachedLink(**fields | {"outcome": Outcome(**fields["outcome"])})


def forget_plan(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def stamps_of(paths: Iterable[str]) -> dict[str, Stamp]:
    return {path: stamp_of(path) for path in paths}
