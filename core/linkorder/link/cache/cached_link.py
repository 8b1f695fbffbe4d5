"""What is kept of a target's last ordered link, and its file."""

import os
from dataclasses import dataclass
from pathlib import Path

from linkorder import __version__
from linkorder.config import Settings
from linkorder.link.cache.fingerprint import Fingerprint, digest
from linkorder.link.cache.inputs import InputFile
from linkorder.link.cache.signatures import Signature
from linkorder.link.command import LinkCommand
from linkorder.link.history import Outcome
from linkorder.link.recipe import Copy, NewName, Recipe, SectionKey
from linkorder.link.staging import Staging
from linkorder.link.trace import Input
from linkorder.support.files import encode
from linkorder.support.state import read_state, write_state

_FILE = "cached-link.json"


@dataclass
class CachedLink:
    key: str
    recipe: Recipe
    links_in_place: bool
    outcome: Outcome

    trace: list[Input]
    """What the probe link read, in its order."""
    linker_identity: list[str]
    """For GNU ld, whose built-in script is part of the recipe."""
    watched: dict[str, Signature]
    """Files that must not change, appear or disappear."""
    inputs: dict[str, InputFile]
    """Files that may change, if their profiled code keeps its shape."""
    copies: dict[str, Signature]
    """Our copies of inputs, which are written again if they change."""

    base_names: str | None
    """The base names of the symbols that the order depends on, joined by NULs. None means all."""
    selected_names: list[str]
    """The names by which the order selects sections that aren't named after their function."""
    uses_size_classes: bool
    fingerprint: Fingerprint
    hot: list[int]
    """The profiled functions, numbered as in the fingerprint."""

    def save(self, folder: Path) -> None:
        copies = [
            (c.original, c.path, list(c.names.items()), c.members) for c in self.recipe.copies
        ]
        recipe = self.recipe._asdict() | {"command": self.recipe.command.words, "copies": copies}
        fields = vars(self) | {"recipe": recipe, "outcome": vars(self.outcome)}
        write_state(folder / _FILE, __version__, fields)

    @classmethod
    def load(cls, folder: Path) -> "CachedLink | None":
        fields = read_state(folder / _FILE, __version__)
        if fields is None:
            return None
        recipe = fields["recipe"]
        recipe["command"] = LinkCommand(tuple(recipe["command"]))
        recipe["copies"] = [
            Copy(original, path, {SectionKey(*key): NewName(*new) for key, new in names}, members)
            for original, path, names, members in recipe["copies"]
        ]
        fields["recipe"] = Recipe(**recipe)
        fields["outcome"] = Outcome(**fields["outcome"])
        fields["trace"] = list(map(Input._make, fields["trace"]))
        fields["inputs"] = {path: InputFile(*row) for path, row in fields["inputs"].items()}
        fields["fingerprint"] = Fingerprint(*fields["fingerprint"])
        return cls(**fields)


def forget_link(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)


def cache_key(staging: Staging, settings: Settings, profiles: list[Path]) -> str:
    """A digest of everything that a link is asked, other than the content of its inputs."""
    # The driver's answer names the staging folder, which has a number if another is in use.
    linker_command = "\0".join(staging.linker_command.words).replace(staging.binary.parent.name, "")
    identity = repr((settings, staging.command.words, linker_command, os.getcwd()))
    return digest([encode(identity), *(path.read_bytes() for path in profiles)])
