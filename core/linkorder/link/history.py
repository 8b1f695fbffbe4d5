"""The link history: what each target's last link did, kept in the build tree.

`train`, `report` and `compare` find a build's targets through it. To learn whether a binary is
ordered now, ask `status.status_of`, which also looks at the binary.
"""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import LinkOrderError, UsageError, nearest
from linkorder.support.files import encode, write_atomically
from linkorder.support.messages import count
from linkorder.support.state import read_state, write_state
from linkorder.support.variant import Variant

STATE_FOLDER = ".linkorder"
HISTORY_FILE = "link.json"
CONFIGURATION_VARIABLE = "LINKORDER_CONFIGURATION"
"""In a folder with several configurations, the only one whose links commands work on."""

_TRAINING_FILE = "training.json"
_FORMAT = "0.3.0"
"""The release that last changed the fields. Files of another format are ignored."""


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


class CodeDigest(NamedTuple):
    """Identifies the machine code of a binary."""

    ranges: list[tuple[int, int]]
    """The address and size of each stretch of code."""
    checksum: int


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
    """A copy of the output that still has its symbol table if the build strips it."""
    state_root: str
    cross: bool = False
    """The output is for another machine, and must not be run without `emulator`."""
    outcome: Outcome = field(default_factory=Outcome)

    code: CodeDigest | None = None
    """The code that the link produced. None if the output isn't an ELF file."""
    variant: Variant = field(default_factory=Variant)
    emulator: list[str] = field(default_factory=list)
    """The command that runs the programs of a cross build here, if the project has one."""

    @property
    def state_folder(self) -> Path:
        return state_folder(Path(self.state_root), Path(self.output))

    def save(self) -> None:
        write_state(self.state_folder / HISTORY_FILE, _FORMAT, asdict(self))

    def note_training(self, failure: str | None) -> None:
        """Remembers why training failed, also over later links. None says that it succeeded."""
        if failure is None:
            (self.state_folder / _TRAINING_FILE).unlink(missing_ok=True)
        else:
            write_state(self.state_folder / _TRAINING_FILE, _FORMAT, {"failure": failure})

    def training_failure(self) -> str | None:
        fields = read_state(self.state_folder / _TRAINING_FILE, _FORMAT)
        return fields["failure"] if fields else None


def create_state_root(root: Path) -> None:
    """Creates a `.linkorder` folder that Git ignores, since it may lie among the sources."""
    if root.name == STATE_FOLDER and not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", "*\n")


def state_folder(root: Path, output: Path) -> Path:
    """The folder for one output's files. Outputs that have the same name get different folders."""
    return root / f"{output.name}-{zlib.crc32(encode(os.path.relpath(output, root))):08x}"


def history_files(build: Path) -> list[Path]:
    """The history file of each link under `build`, whether or not it can be read."""
    files: list[Path] = []
    for folder, subfolders, _ in os.walk(build):
        if STATE_FOLDER in subfolders:
            subfolders.remove(STATE_FOLDER)
            files += Path(folder, STATE_FOLDER).glob(f"*/{HISTORY_FILE}")
    return files


def read_link(path: Path) -> LastLink | None:
    """The link in a history file. None if it is damaged, or describes another build folder."""
    fields = read_state(path, _FORMAT)
    if fields is None:
        return None
    fields["outcome"] = Outcome(**fields["outcome"])
    fields["code"] = CodeDigest(*fields["code"]) if fields["code"] else None
    fields["variant"] = Variant(*fields["variant"])
    link = LastLink(**fields)
    # In a copy of a build folder, the paths still lead to the binaries of the original.
    return link if os.path.realpath(link.state_folder) == os.path.realpath(path.parent) else None


def read_history(build: Path) -> list[LastLink]:
    """The links under `build` whose outputs exist, by target name, and then newest first."""
    links = map(read_link, history_files(build))
    current = [link for link in links if link and os.path.exists(link.output)]
    if chosen := os.environ.get(CONFIGURATION_VARIABLE, "").lower():
        current = [link for link in current if link.variant.configuration.lower() == chosen]
    return sorted(current, key=lambda link: (link.target, -os.path.getmtime(link.output)))


def newest_links(links: Iterable[LastLink]) -> dict[str, LastLink]:
    """Each target's newest link. `links` must be in the order that `read_history` gives."""
    newest: dict[str, LastLink] = {}
    for link in links:
        newest.setdefault(link.target, link)
    return newest


def choose_links(build: Path, links: Iterable[LastLink], names: Sequence[str]) -> list[LastLink]:
    """The newest link of each target that the user named, or else of every target."""
    newest = newest_links(links)
    if not newest:
        chosen = os.environ.get(CONFIGURATION_VARIABLE)
        where = f"{build} in the configuration {chosen}" if chosen else build
        raise LinkOrderError(
            f"linkorder has linked nothing under {where}; "
            "run `linkorder build`, or name the folder with -B"
        )
    for name in names:
        if name not in newest:
            raise UsageError(f"no target '{name}' has been linked{nearest(name, newest)}")
    return [newest[name] for name in dict.fromkeys(names or newest)]
