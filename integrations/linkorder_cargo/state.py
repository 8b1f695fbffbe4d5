"""What `linkorder build` leaves for the wrapper, which also runs in a plain `cargo build`."""

import os
from pathlib import Path
from typing import NamedTuple

from linkorder.support.files import write_atomically
from linkorder.support.state import read_state, write_state

WRAPPER = "rustc.linkorder"
"""Older versions of sccache refuse any Rust compiler whose name, up to the dot, isn't `rustc`."""
ALL_CRATES_VARIABLE = "LINKORDER_CARGO_WRAPS_ALL"
"""Set while the wrapper runs for every crate. Its value is the user's own wrapper, if any."""

_FILE = ".linkorder/cargo.json"
_FORMAT = "0.3.0"


class LastBuild(NamedTuple):
    config: str
    target_folder: str
    profile_folder: str
    """The stages' flags are for this profile alone. Others have other symbols."""
    flags: str
    """Those of all the stages, to tell when they change."""

    def save(self, intermediates: Path) -> None:
        write_state(intermediates / _FILE, _FORMAT, self._asdict())


def relink_trigger(state: Path) -> Path:
    """An empty file, created here if need be. Touching it makes Cargo link every target again."""
    trigger = state / "cargo-relink"
    if not trigger.exists():
        write_atomically(trigger, "")
        os.utime(trigger, (0, 0))
    return trigger


def last_build(intermediates: Path) -> LastBuild | None:
    """None if there was none, or if its folder has been moved or damaged."""
    fields = read_state(intermediates / _FILE, _FORMAT)
    is_here = fields and Path(fields["profile_folder"]).is_relative_to(intermediates)
    return LastBuild(**fields) if fields and is_here and Path(fields["config"]).exists() else None
