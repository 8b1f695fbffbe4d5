"""The files of the `blocks` stage, from its counting build to the build that applies the layout."""

import json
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
from linkorder.support.files import remove, write_atomically


class LayoutFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.empty_layout = save_empty_layout(folder)
        self.layout: Path | None = None

    def write_layout(self, counts: Counts) -> Path:
        """Lays out the counted functions. The file is named after its content."""
        counted = (function for binary in counts.values() for function in binary.counted)
        self.layout = save_layout(self._folder, lay_out(counted))
        self._fill_in_notes(self.layout)
        # An LTO link has no objects to read, so it is told what the counted binary holds.
        for path, binary in counts.items():
            note = Path(note_for(str(self._folder), str(path)))
            write_atomically(note, json.dumps(definitions_of(binary.functions)))
        return self.layout

    def _fill_in_notes(self, layout: Path) -> None:
        notes = Path(notes_folder(str(self._folder)))
        for note in list(filter(Path.is_file, notes.rglob("*"))):
            counted_object = "/" / note.relative_to(notes)
            if counted_object.is_file():
                orders = matching_orders(layout, definitions_in(counted_object))
                note.write_bytes(bytes(save_compiler_list(layout, orders)) if orders else NO_LIST)


@contextmanager
def laying_out(folder: Path) -> Iterator[LayoutFiles]:
    """Both builds belong inside this, so that each compiles a file only once.

    Earlier layouts are removed only if it ends without an error, since they are the fallback.
    """
    notes = Path(notes_folder(str(folder)))
    remove(notes)
    notes.mkdir(parents=True)
    try:
        files = LayoutFiles(folder)
        yield files
    finally:
        remove(notes)
    if files.layout:
        for path in folder.absolute().glob("layout-*.txt"):
            if path != files.layout:
                remove(path, lists_folder(path))
