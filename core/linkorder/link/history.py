"""What each link leaves in the build tree, for `train`, `report` and `compare` to find."""

import json
import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from linkorder.errors import LinkOrderError, UsageError, nearest
from linkorder.support.files import encode, write_atomically
from linkorder.support.messages import count

STATE_FOLDER = ".linkorder"
HISTORY_FILE = "link.json"

_RECORD_FORMAT = "0.1.0"
"""The release that last changed a record's fields. Other records wait for their next link."""


@dataclass
class Outcome:
    """What one link achieved."""

    ordered: bool = False
    reason: str = ""
    """Why the link wasn't ordered."""
    algorithm: str = ""
    linker: str = ""
    source: str = ""
    """Where the profile came from."""
    functions_placed: int = 0
    functions_left: int = 0
    """Profiled functions that the linker, its script or their section keeps where they are."""
    pages_before: int = 0
    pages_after: int = 0
    match_share: float = 0.0
    """The share of the profile's functions that the program still has."""
    warnings: list[str] = field(default_factory=list)

    def summary(self) -> str:
        if not self.ordered:
            return f"not ordered: {self.reason}"
        left = f" ({self.functions_left:,} more can't move)" if self.functions_left else ""
        return (
            f"{self.algorithm}, {count(self.functions_placed, 'function')} placed{left}, "
            f"hot pages {self.pages_before:,} -> {self.pages_after:,}"
        )


@dataclass
class LastLink:
    """One target's last link. Paths are absolute."""

    target: str
    config: str
    output: str
    command: list[str]
    """The build's own link command, with response files expanded."""
    folder: str
    """Where the command runs."""
    symbols: str
    """The output, or its twin with a symbol table when the link strips it."""
    state_root: str
    cross: bool = False
    """The output is for another machine, and must not be run."""
    outcome: Outcome = field(default_factory=Outcome)

    def save(self) -> None:
        path = state_folder(Path(self.state_root), Path(self.output)) / HISTORY_FILE
        write_atomically(path, json.dumps({"version": _RECORD_FORMAT, **asdict(self)}))


def state_folder(root: Path, output: Path) -> Path:
    """The folder of one output. Outputs of one name, as in multi-config builds, don't share."""
    return root / f"{output.name}-{zlib.crc32(encode(os.path.relpath(output, root))):08x}"


def read_history(build: Path) -> list[LastLink]:
    """The links under `build` whose outputs exist, by target name, and then newest first."""
    records: list[LastLink | None] = []
    for folder, subfolders, _ in os.walk(build):
        if STATE_FOLDER in subfolders:
            subfolders.remove(STATE_FOLDER)
            records += map(_load, Path(folder, STATE_FOLDER).glob(f"*/{HISTORY_FILE}"))
    current = [record for record in records if record and os.path.exists(record.output)]
    return sorted(current, key=lambda record: (record.target, -os.path.getmtime(record.output)))


def newest_links(records: Iterable[LastLink]) -> dict[str, LastLink]:
    """Each target's newest link, of records in the order of `read_history`."""
    newest: dict[str, LastLink] = {}
    for record in records:
        newest.setdefault(record.target, record)
    return newest


def choose_links(build: Path, records: Iterable[LastLink], names: Sequence[str]) -> list[LastLink]:
    """The newest link of each target that the user named, or else of every target."""
    newest = newest_links(records)
    if not newest:
        raise LinkOrderError(
            f"linkorder has linked nothing under {build}; build first, or name the folder with -B"
        )
    for name in names:
        if name not in newest:
            raise UsageError(f"no target '{name}' has been linked{nearest(name, newest)}")
    return [newest[name] for name in dict.fromkeys(names or newest)]


def _load(path: Path) -> LastLink | None:
    try:
        fields = json.loads(path.read_bytes())
    except ValueError:  # The next link writes it again.
        return None
    if fields.pop("version") != _RECORD_FORMAT:
        return None
    return LastLink(**fields | {"outcome": Outcome(**fields["outcome"])})
