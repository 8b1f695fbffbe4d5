"""Runs the build's own link command."""

from collections.abc import Sequence
from pathlib import Path

from linkorder.link.cache.signatures import signature_of
from linkorder.link.pipes import run_command


def run_plain(words: Sequence[str], output: Path) -> int:
    """Runs the build's own command, and returns its exit status."""
    before = signature_of(str(output))
    status = run_command(words)
    # A linker that dies leaves half a file, and training leaves one dated 1970.
    if (
        status
        and output.exists()
        and (signature_of(str(output)) != before or not output.stat().st_mtime)
    ):
        output.unlink()
    return status if status >= 0 else 128 - status
