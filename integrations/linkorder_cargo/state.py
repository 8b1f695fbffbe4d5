"""What `linkorder build` leaves for the wrapper, which also runs in a plain `cargo build`."""

import json
import os
from pathlib import Path
from typing import NamedTuple

WRAPPER = "rustc.linkorder"
"""Older versions of sccache refuse any Rust compiler whose name, up to the dot, isn't `rustc`."""
ALL_CRATES_VARIABLE = "LINKORDER_CARGO_WRAPS_ALL"
"""Set while the wrapper runs for every crate. Its value is the user's own wrapper, if any."""

_FILE = ".linkorder/cargo.json"


class LastBuild(NamedTuple):
    config: str
    target_folder: str
    profile_folder: str
    """The stages' flags are for this profile alone. Others have other symbols."""
    flags: str
    """Those of all the stages, to tell when they change."""

    def save(self, intermediates: Path) -> None:
        from linkorder.support.files import write_atomically

        write_atomically(intermediates / _FILE, json.dumps(self))


def relink_trigger(state: Path) -> Path:
    """An empty file, created here if need be. Touching it makes Cargo link every target again."""
    trigger = state / "cargo-relink"
    if not trigger.exists():
        state.mkdir(parents=True, exist_ok=True)
        trigger.touch()
        os.utime(trigger, (0, 0))
    return trigger


def last_build(intermediates: Path) -> LastBuild | None:
    """None if there was none, or if its folder has been moved or damaged."""
    try:
        found = LastBuild(*json.loads((intermediates / _FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    is_here = Path(found.profile_folder).is_relative_to(intermediates)
    return found if is_here and Path(found.config).exists() else None
