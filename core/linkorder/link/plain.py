"""Links without an order."""

import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.link.cache.cached_link import stamp_of
from linkorder.link.command import LinkCommand
from linkorder.link.lto import Lto
from linkorder.link.stage import open_stage


def run_plain(words: Sequence[str], output: Path) -> int:
    """Runs the build's own command, and returns its exit status."""
    before = stamp_of(str(output))
    status = subprocess.call(words, close_fds=False)
    # A linker that dies leaves half a file, and training leaves one dated 1970.
    if status and (after := stamp_of(str(output))) and (after != before or after[1] == 0):
        output.unlink()
    return status if status >= 0 else 128 - status


def keep_symbols(command: LinkCommand, symbols: Path) -> None:
    """Links a command that strips its output once more, with a symbol table, to `symbols`."""
    with suppress(LinkOrderError), open_stage(command) as stage:
        stage.lto = Lto(stage.scratch)  # The same code as the build's own command generates.
        stage.run(command.with_symbols().without("Map", "dependency-file"), "")
        shutil.move(stage.binary, symbols)
