"""Links without an order."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from linkorder.link.cache.stamps import stamp_of
from linkorder.link.command import LinkCommand
from linkorder.link.lto import Lto
from linkorder.link.pipes import run_command
from linkorder.link.stage import open_stage


def run_plain(words: Sequence[str], output: Path) -> int:
    """Runs the build's own command, and returns its exit status."""
    before = stamp_of(str(output))
    status = run_command(words)
    # A linker that dies leaves half a file, and training leaves one dated 1970.
    if (
        status
        and output.exists()
        and (stamp_of(str(output)) != before or not output.stat().st_mtime)
    ):
        output.unlink()
    return status if status >= 0 else 128 - status


def keep_symbols(command: LinkCommand, symbols: Path) -> None:
    """Links a command that strips its output once more, with a symbol table, to `symbols`."""
    unstripped = command.with_symbols().without("Map", "dependency-file")
    with open_stage(unstripped.with_output(symbols.with_name(command.output.name))) as stage:
        stage.lto = Lto(stage.scratch)  # The same code as the build's own command generates.
        stage.run(stage.command, "the link failed without stripping")
        shutil.move(stage.binary, symbols)
