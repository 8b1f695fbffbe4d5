"""Gives the flags of `pgo`, `lto` and `blocks` to the crates that end up in the program.

RUSTFLAGS can't carry them. They would displace the user's own, reach build scripts and macros, and
be gone in the next plain `cargo build`. So the wrapper adds them. Cargo doesn't know of that, and
each library's dependency file therefore gets a note of the flags that it was compiled with.
"""

import os
import zlib
from pathlib import Path

from linkorder.build.flags import Flags, current_flags, saved_flags
from linkorder.config import Settings
from linkorder_cargo.invocation import Invocation, compiled_libraries
from linkorder_cargo.state import ALL_CRATES_VARIABLE, LastBuild

_NOTE = "# linkorder-flags:"
ANY_FLAGS = f"{_NOTE} any"
"""The note for a crate that never gets the flags."""


def stages_for(invocation: Invocation, build: LastBuild | None) -> Flags:
    if not build or Path(build.profile_folder) != invocation.profile_folder:
        return {}
    # Unless we wrap every crate, sccache may be calling this wrapper. It can't see the flags that
    # we add, so it must never get instrumented code.
    read = current_flags if ALL_CRATES_VARIABLE in os.environ else saved_flags
    return read(Path(build.target_folder))


def flags_for(invocation: Invocation, stages: Flags, target: Settings | None = None) -> list[str]:
    """The flags for a library, or for the linked crate that has the settings `target`."""
    flags: list[str] = []
    for name, stage in stages.items():
        if not _has_own(invocation, name) and (target is None or getattr(target, name)):
            flags += dict.fromkeys(stage.compile + (stage.link if target else []))
    return flags


def note_for(stages: Flags) -> str:
    flags = [flag for stage in stages.values() for flag in stage.compile]
    return f"{_NOTE} {zlib.crc32(os.fsencode(repr(flags))):08x}" if flags else ""


def discard_outdated_libraries(profile_folder: Path, stages: Flags) -> None:
    """Deletes those that have other flags, which makes Cargo compile them again."""
    for library, lines in compiled_libraries(profile_folder, "lib*.rlib"):
        note = next((line for line in reversed(lines) if line.startswith(_NOTE)), "")
        if note not in (note_for(stages), ANY_FLAGS):
            library.unlink()


def _has_own(invocation: Invocation, stage: str) -> bool:
    """Whether the project asks for PGO or LTO by itself, in its profile or its RUSTFLAGS."""
    if stage == "pgo":
        return any(f"profile-{step}" in invocation.codegen for step in ("generate", "use"))
    has_lto = invocation.codegen.get("lto", "off") != "off"
    return stage == "lto" and (has_lto or "linker-plugin-lto" in invocation.codegen)
