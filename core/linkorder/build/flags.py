"""The flags that the stages of `linkorder build` add to a build, kept where adapters find them.

Saved flags apply to every later build of the folder. Temporary flags, such as those that
instrument a program, apply only while the `linkorder build` that set them is running.

No clean-up code can promise that, since a process may be killed at any moment. So the file of
temporary flags is reached through a symbolic link into `/proc/PID/fd`. When the process ends, for
whatever reason, the link dangles. A build system then sees that one of its inputs has vanished,
and configures again with the saved flags before it builds anything.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from linkorder.config import Config
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support.state import read_state, write_state

STAGE_SETTINGS = ("pgo", "lto", "blocks")

_FORMAT = "0.3.0"
_FAILURES_FILE = "failures.json"


@dataclass(frozen=True)
class StageFlags:
    """What one stage adds for the targets that have its setting."""

    compile: list[str] = field(default_factory=list)
    """For the C and C++ of those targets, and of the static libraries inside them."""
    link: list[str] = field(default_factory=list)
    """For every link of the build, because other targets may use the same static libraries."""
    lto_link: list[str] = field(default_factory=list)
    """For a target with LTO, whose link generates its code: link flags in place of `compile`."""
    result: str = ""
    """The file or folder that the stage made, and that the flags name."""
    digest: str = ""
    """Of the result, to tell if it has been damaged."""
    tools: str = ""
    """The tools that the flags are for. With any others they might break the build."""
    inputs: str = ""
    """A digest of what the stage depended on. It is repeated when that changes."""


Flags = dict[str, StageFlags]
"""By the name of each stage's setting, in the order of the stages."""


def wanted_stages(config: Config) -> list[str]:
    """The settings of the stages that some entry asks for."""
    entries = config.targets.values()
    return [name for name in STAGE_SETTINGS if any(getattr(entry, name) for entry in entries)]


def stages_folder(build: Path) -> Path:
    return build / STATE_FOLDER / "stages"


def saved_flags_file(build: Path) -> Path:
    return stages_folder(build) / "flags.json"


def temporary_flags_file(build: Path) -> Path:
    """The symbolic link. While it dangles, the build folder may hold instrumented code."""
    return stages_folder(build) / "temporary-flags"


def current_flags(build: Path) -> Flags:
    """The flags to configure the build with now."""
    temporary = _read(temporary_flags_file(build))
    return saved_flags(build) if temporary is None else temporary


def flag_sources(build: Path) -> list[Path]:
    """The files behind `current_flags`. Configure again when one changes or vanishes."""
    files = [saved_flags_file(build), temporary_flags_file(build)]
    files += [Path(flags.result) for flags in current_flags(build).values() if flags.result]
    return list(filter(os.path.exists, files))


def saved_flags(build: Path) -> Flags:
    return _read(saved_flags_file(build)) or {}


def save_flags(build: Path, flags: Flags) -> None:
    if not flags:
        saved_flags_file(build).unlink(missing_ok=True)
    elif flags != saved_flags(build):
        _write(saved_flags_file(build), flags)


def stage_failures(build: Path) -> dict[str, str]:
    """Why each stage that failed in the last `linkorder build` did so, by its setting."""
    return read_state(stages_folder(build) / _FAILURES_FILE, _FORMAT) or {}


def save_stage_failures(build: Path, failures: dict[str, str]) -> None:
    if failures != stage_failures(build):
        write_state(stages_folder(build) / _FAILURES_FILE, _FORMAT, failures)


@contextmanager
def temporary_flags(build: Path, flags: Flags) -> Iterator[Path]:
    """Puts `flags` in place of the saved ones. Yields a path that exists for just as long."""
    folder, link = stages_folder(build), temporary_flags_file(build)
    name = f"{link.name}.json"
    _write(folder / name, flags)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # If our PID is reused, the link still dangles: that process won't have this file open.
        path = Path(os.path.realpath("/proc/self"), "fd", str(descriptor), name)
        if not path.exists():
            raise LinkOrderError("this stage needs Linux's /proc")
        new_link = link.with_suffix(".new")
        new_link.unlink(missing_ok=True)
        new_link.symlink_to(path)
        new_link.replace(link)
        yield path
    finally:
        os.close(descriptor)
        (folder / name).unlink(missing_ok=True)


def _read(path: Path) -> Flags | None:
    fields = read_state(path, _FORMAT)
    if fields is None:
        return None
    stages = {name: StageFlags(**own) for name, own in fields.items()}
    return {name: own for name, own in stages.items() if _has_result_in(path.parent, own)}


def _has_result_in(folder: Path, flags: StageFlags) -> bool:
    """False if the result has been deleted, or if `folder` is in a copy of the build folder."""
    result = Path(flags.result).resolve()
    return not flags.result or (result.exists() and result.is_relative_to(folder.resolve()))


def _write(path: Path, flags: Flags) -> None:
    write_state(path, _FORMAT, {name: asdict(own) for name, own in flags.items()})
