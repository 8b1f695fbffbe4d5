"""The steps of one ordered link.

A relink has to start quickly, so the modules that only a full link needs are imported late.
"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkorder.config import Settings
from linkorder.elf.file import ElfFile
from linkorder.errors import LinkOrderError
from linkorder.link.cache.cached_link import cache_key, forget_link
from linkorder.link.cache.reuse import reuse_link
from linkorder.link.history import Outcome
from linkorder.link.recipe import Recipe
from linkorder.link.side_files import restore_names
from linkorder.link.staging import Staging

if TYPE_CHECKING:
    from linkorder.link.probe import ProbeLink


class Request(NamedTuple):
    """What to order a link by, and where its files go."""

    settings: Settings
    profiles: list[Path]
    """Without any, the order comes from the objects' profile sections."""
    config: Path
    folder: Path
    """The target's own folder in the build tree."""
    symbols: Path
    """Where to keep the binary with its symbol table, if the command strips it."""


def link_in_order(staging: Staging, request: Request, probe: "ProbeLink | None" = None) -> Outcome:
    """Leaves the ordered binary in the staging folder, or raises an error that says why not.

    `probe` is the probe link, if training has needed one already.
    """
    key = cache_key(staging, request.settings, request.profiles)
    reused = None if probe else reuse_link(staging, request.folder, key)
    recipe, outcome = reused or _full_link(staging, request, key, probe)
    if staging.command.strips:
        _link_stripped(staging, recipe, request.symbols)
    # Where our generated files replace none of the user's, dependency files name the YAML.
    originals = {ours: own or str(request.config) for ours, own in recipe.originals.items()}
    restore_names(staging, originals | recipe.original_section_names)
    return outcome


def link_for_training(staging: Staging, symbols: Path) -> "ProbeLink":
    """Leaves the plain binary in the staging folder."""
    from linkorder.link.probe import probe_link

    probe = probe_link(staging)
    if staging.command.strips:
        shutil.copy(staging.binary, symbols)
    return probe


def _full_link(
    staging: Staging, request: Request, key: str, probe: "ProbeLink | None"
) -> tuple[Recipe, Outcome]:
    from linkorder.link.cache.save import save_link
    from linkorder.link.ordered import link_ordered
    from linkorder.link.probe import probe_link
    from linkorder.ordering.evidence import gather_evidence
    from linkorder.recorder.provenance import changed_commands

    forget_link(request.folder)
    if not request.profiles:
        staging.lto.keep_objects()  # They hold the profile sections.
    probe = probe or probe_link(staging)
    evidence = gather_evidence(probe.program, request.profiles, probe.binary)
    evidence.warnings += changed_commands(request.settings)
    link = link_ordered(staging, probe, evidence, request.settings, request.folder)
    save_link(staging, probe, evidence, link, request.settings, request.folder, key)
    return link.arrangement.recipe, link.outcome


def _link_stripped(staging: Staging, recipe: Recipe, symbols: Path) -> None:
    """Keeps the checked binary as `symbols`, and links the same code again without them."""
    shutil.move(staging.binary, symbols)
    recipe.run(staging, stripped=True)
    checked, stripped = ElfFile.open(symbols), ElfFile.open(staging.binary)
    for _, name, offset, size in checked.code_sections.values():
        if checked.read(offset, size) != stripped.read(offset, size):
            raise LinkOrderError(f"stripping changes {name}, so its order can't be checked")
