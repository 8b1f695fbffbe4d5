"""A recipe is all that an ordered link needs: its command, and the files of ours that it reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkorder.link.command import LinkCommand
from linkorder.link.staging import Staging
from linkorder.support.files import write_atomically

ANY_SIZE = -1


class SectionKey(NamedTuple):
    """Finds an input section in the object or archive that it came from."""

    member: str
    name: str
    size: int = ANY_SIZE
    """Like `function`, it is given only where the name doesn't tell two sections apart."""
    function: str = ""


class NewName(NamedTuple):
    """What a section is called in a copy. An empty field stays as it was."""

    section: str = ""
    symbol: str = ""
    """The name of the section's own symbol, which is normally alone."""


class Copy(NamedTuple):
    """A copy of an object or archive, in which some sections have new names."""

    original: str
    path: str
    names: dict[SectionKey, NewName]
    """In the order in which the sections lie in the file."""
    members: dict[str, str]
    """For a thin archive: the copy of each member that had to change, by its original."""

    @property
    def files(self) -> dict[str, str]:
        return {self.original: self.path} | self.members


class Recipe(NamedTuple):
    command: LinkCommand
    copies: Sequence[Copy] = ()
    written: Mapping[str, str] = {}
    """Our other files, each with the user's file that it replaces, if it replaces one."""
    searched: Sequence[str] = ()
    """The copied libraries that the linker finds by searching, through a folder that we add."""
    joins: Mapping[str, str] = {}
    """Output sections to merge after the link: the prefix of their names, and what they join."""

    @property
    def originals(self) -> dict[str, str]:
        """The build's file for each of ours."""
        copied = {path: original for copy in self.copies for original, path in copy.files.items()}
        return {**self.written, **copied}

    @property
    def original_section_names(self) -> dict[str, str]:
        """The old name of each section that a copy has given a name of its own."""
        renamed = (
            (new.section, key.name) for copy in self.copies for key, new in copy.names.items()
        )
        return {new: old for new, old in renamed if ".linkorder." in new}

    def with_file(self, path: Path, text: str, replaces: str = "") -> "Recipe":
        write_atomically(path, text)
        return self._replace(written={**self.written, str(path): replaces})

    def with_options(self, *options: str) -> "Recipe":
        return self._replace(command=self.command.with_options(*options))

    def run(self, staging: Staging, *, stripped: bool = False) -> None:
        """Links to the staging folder. Options that strip count only if `stripped` is true."""
        staging.lto.use_copies({copy.original: copy.path for copy in self.copies})
        staging.run(
            self.command if stripped else self.command.with_symbols(), "the ordered link failed"
        )
        if self.joins:
            self._join_sections(staging, self.command.separate_debug_file if stripped else None)

    def _join_sections(self, staging: Staging, debug_file: Path | None) -> None:
        from linkorder.elf.merge_sections import merge_sections, update_debug_link

        for prefix, name in self.joins.items():
            merge_sections(staging.binary, prefix, name)
            if debug_file:  # Debuggers get addresses wrong unless both have the same sections.
                merge_sections(debug_file, prefix, name)
                update_debug_link(staging.binary, debug_file)
