"""The files of the `blocks` stage, from its counting build to the build that applies the layout."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.blocks.edges import Counts
from linkorder.blocks.layout import lay_out
from linkorder.blocks.layout_file import lists_folder, save_layout
from linkorder.blocks.matching import definitions_of, note_definitions, notes_folder


class Stage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.empty_layout = save_layout(folder, lay_out([]))
        """For the counting build, which is a plain build with an address map."""
        self.layout: Path | None = None

    def write_layout(self, counts: Counts) -> Path:
        """Lays out the counted functions. The file is named after its content."""
        for path, binary in counts.items():
            note_definitions(self._folder, path, definitions_of(binary.functions))
        counted = (function for binary in counts.values() for function in binary.counted)
        self.layout = save_layout(self._folder, lay_out(counted))
        return self.layout


@contextmanager
def laying_out(folder: Path) -> Iterator[Stage]:
    """Both builds belong inside this, so that each compiles a file only once.

    Earlier layouts are removed only if it ends without an error, since they are the fallback.
    """
    notes = notes_folder(folder)
    shutil.rmtree(notes, ignore_errors=True)
    notes.mkdir(parents=True)
    try:
        stage = Stage(folder)
        yield stage
    finally:
        shutil.rmtree(notes, ignore_errors=True)
    if stage.layout:
        for path in folder.absolute().glob("layout-*.txt"):
            if path != stage.layout:
                path.unlink()
                shutil.rmtree(lists_folder(path), ignore_errors=True)
