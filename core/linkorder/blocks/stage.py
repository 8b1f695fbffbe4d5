"""The files of the `blocks` stage, from its counting build to the build that applies the layout."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.blocks.edges import Counts
from linkorder.blocks.layout import lay_out
from linkorder.blocks.layout_file import (
    lists_folder,
    save_compiler_list,
    save_empty_layout,
    save_layout,
)
from linkorder.blocks.matching import definitions_in, definitions_of, matching_orders
from linkorder.blocks.notes import NO_LIST, note_for, notes_folder
from linkorder.support.files import write_atomically


class Stage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.empty_layout = save_empty_layout(folder)
        self.layout: Path | None = None

    def write_layout(self, counts: Counts) -> Path:
        """Lays out the counted functions. The file is named after its content."""
        counted = (function for binary in counts.values() for function in binary.counted)
        self.layout = save_layout(self._folder, lay_out(counted))
        self._answer_notes(self.layout)
        # An LTO link has no objects to read, so it is told what the counted binary holds.
        for path, binary in counts.items():
            note = Path(note_for(str(self._folder), str(path)))
            write_atomically(note, json.dumps(definitions_of(binary.functions)))
        return self.layout

    def _answer_notes(self, layout: Path) -> None:
        notes = Path(notes_folder(str(self._folder)))
        for note in list(filter(Path.is_file, notes.rglob("*"))):
            counted_object = "/" / note.relative_to(notes)
            if counted_object.is_file():
                orders = matching_orders(layout, definitions_in(counted_object))
                note.write_bytes(bytes(save_compiler_list(layout, orders)) if orders else NO_LIST)


@contextmanager
def laying_out(folder: Path) -> Iterator[Stage]:
    """Both builds belong inside this, so that each compiles a file only once.

    Earlier layouts are removed only if it ends without an error, since they are the fallback.
    """
    notes = Path(notes_folder(str(folder)))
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
