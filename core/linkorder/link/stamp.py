"""The stamp: a file that a link depends on in place of the YAML and the profiles.

A build can't depend on a profile that doesn't exist yet. So the build configures again whenever one
of these inputs changes, appears or vanishes, and that rewrites the stamp, which lists their dates
and sizes.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from linkorder.support.files import write_atomically


def stamp_text(inputs: Iterable[Path]) -> str:
    return json.dumps({str(path): _date_and_size(path) for path in inputs})


def note_training(stamp: Path, profile: Path, state_root: Path) -> None:
    """Keep a link that trained `profile`, and was then ordered by it, from being repeated.

    The stamp gets the text that the next configure step would give it, but keeps its old date.
    """
    before = stamp.stat()
    inputs = json.loads(stamp.read_bytes())
    write_atomically(stamp, json.dumps(inputs | {str(profile): _date_and_size(profile)}))
    os.utime(stamp, ns=(before.st_atime_ns, before.st_mtime_ns))
    # The build doesn't know of the profile yet, and wouldn't notice if it were deleted.
    reconfigure_trigger(state_root).touch()


def reconfigure_trigger(state_root: Path) -> Path:
    """An empty file, created here if need be. Touching it makes the build configure again."""
    trigger = state_root / "reconfigure"
    if not trigger.exists():
        write_atomically(trigger, "")
    return trigger


def _date_and_size(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size
