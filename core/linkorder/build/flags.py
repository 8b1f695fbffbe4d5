"""The PGO flags that a build folder is compiled with, kept where every adapter finds them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from linkorder.link.history import STATE_FOLDER
from linkorder.support.files import write_atomically


@dataclass(frozen=True)
class PgoFlags:
    compile: list[str] = field(default_factory=list)
    """For the C and C++ of the `pgo` targets and of the libraries inside them, or of everything."""
    link: list[str] = field(default_factory=list)
    """For every link: a target without `pgo` may share an instrumented library."""
    compiler: str = ""
    """The version that can read the profile."""
    trained_for: str = ""
    """Identifies the compiler and the workloads, once the flags apply a finished profile."""

    @staticmethod
    def load(build: Path) -> "PgoFlags":
        try:
            return PgoFlags(**json.loads(flags_file(build).read_bytes()))
        except FileNotFoundError:
            return PgoFlags()

    def save(self, build: Path) -> None:
        if self.compile:
            write_atomically(flags_file(build), json.dumps(asdict(self)))
        else:
            flags_file(build).unlink(missing_ok=True)


def pgo_folder(build: Path) -> Path:
    return build / STATE_FOLDER / "pgo"


def flags_file(build: Path) -> Path:
    return pgo_folder(build) / "flags.json"
