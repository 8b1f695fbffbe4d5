"""Puts other links of a target in its place for a while.

Only there does every workload find them: scripts and host programs name the file, and programs
look for their libraries and data beside themselves.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.errors import LinkOrderError

# The pipe to this shell closes however we end, SIGKILL included. It keeps a newer build's output.
_RESTORE = """
trap '' HUP INT TERM
read -r line
for link in "$1"/*.link; do
  if [ "$link" -ef "$2" ]; then mv -f "$1/original" "$2" || exit; fi
done
rm -rf "$1"
"""


class StandIns:
    def __init__(self, output: Path, folder: Path) -> None:
        self.folder = folder
        """On the output's file system, and removed at the end."""
        self._output = output
        self._current = folder / "original"
        os.link(output, self._current)
        self._count = 0

    def adopt(self, binary: Path) -> Path:
        """Takes the file over. Dated 1970, no build would take it for finished."""
        self._count += 1
        link = binary.replace(self.folder / f"{self._count}.link")
        os.utime(link, (0, 0))
        return link

    def install(self, link: Path) -> None:
        if not self._output.samefile(self._current):
            raise LinkOrderError(f"{self._output} was replaced meanwhile; is a build running?")
        if link != self._current:
            os.link(link, self.folder / "next")
            os.replace(self.folder / "next", self._output)
            self._current = link

    @contextmanager
    def expecting_use(self, link: Path) -> Iterator[None]:
        """Raises if nothing opens the file meanwhile, on file systems that note such things."""
        os.utime(link, (0, 0))
        yield
        if not link.stat().st_atime:
            with open(link, "rb") as file:
                file.read(1)
            if link.stat().st_atime:
                raise LinkOrderError(f"the workload never ran {self._output}")


@contextmanager
def stand_ins_for(output: Path) -> Iterator[StandIns]:
    """Afterwards `output` is the very file that it was."""
    output = output.resolve()
    if not output.stat().st_mtime:
        raise LinkOrderError(f"{output} is unfinished, or another command is using it; build first")
    folder = tempfile.mkdtemp(prefix=".linkorder-compare-", dir=output.parent)
    with subprocess.Popen(
        ["/bin/sh", "-c", _RESTORE, "linkorder", folder, output],
        stdin=subprocess.PIPE,
        start_new_session=True,
    ):
        yield StandIns(output, Path(folder))
