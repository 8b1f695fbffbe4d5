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

from linkorder.compare.sample import copy_for_timing
from linkorder.errors import LinkOrderError

# This shell puts the original back when its input closes, which happens however we end, SIGKILL
# included. If a build has replaced our stand-in meanwhile, it leaves that newer file alone.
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
        """Returns a copy to install later. It is dated 1970, so no build takes it for finished."""
        self._count += 1
        link = copy_for_timing(binary, self.folder / f"{self._count}.link")
        os.utime(link, (0, 0))
        return link

    def install(self, link: Path) -> None:
        """Puts a file from `adopt` in the output's place."""
        if not self._output.samefile(self._current):
            raise LinkOrderError(f"{self._output} was replaced meanwhile; is a build running?")
        if link != self._current:
            os.link(link, self.folder / "next")
            os.replace(self.folder / "next", self._output)
            self._current = link

    @contextmanager
    def expecting_use(self, link: Path) -> Iterator[None]:
        """Raises if nothing reads the file meanwhile, on file systems that keep access times."""
        os.utime(link, (0, 0))
        yield
        if not link.stat().st_atime:
            with open(link, "rb") as file:
                file.read(1)
            if link.stat().st_atime:
                raise LinkOrderError(f"the workload never ran {self._output}")


@contextmanager
def stand_ins_for(output: Path) -> Iterator[StandIns]:
    """When the context ends, `output` is again the file that it was, with its inode and date."""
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
