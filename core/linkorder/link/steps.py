"""The steps of one ordered link."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from linkorder import __version__
from linkorder.config import Settings
from linkorder.link.cache.cached_link import CachedLink, forget_plan, try_saved_plan
from linkorder.link.cache.fingerprint import digest
from linkorder.link.history import Outcome
from linkorder.link.stage import Stage
from linkorder.support.files import encode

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


def link_for_training(stage: Stage, symbols: Path) -> "ProbeLink":
    """Leaves the plain binary on the stage."""
    from linkorder.link.probe import probe_link

    probe = probe_link(stage)
    if stage.command.strips:
        shutil.copy(stage.binary, symbols)
    return probe


def link_in_order(stage: Stage, request: Request, probe: "ProbeLink | None" = None) -> Outcome:
    """Leaves the ordered binary on the stage, or raises an error that says why there is none."""
    if not request.profiles:
        stage.lto.keep_objects()  # They hold the profile sections.
    identity = repr((__version__, request.settings, stage.command, os.getcwd()))
    key = digest([encode(identity), *(path.read_bytes() for path in request.profiles)])
    plan = None if probe else try_saved_plan(stage, request.folder, key)
    plan = plan or _make_plan(stage, request, key, probe)
    if stage.command.strips:
        shutil.move(stage.binary, request.symbols)
        plan.run(stage, with_symbols=False)
    # An order file stands for the configuration, which the link depends on already.
    stage.restore_names({ours: own or str(request.config) for ours, own in plan.originals.items()})
    return plan.outcome


def _make_plan(stage: Stage, request: Request, key: str, probe: "ProbeLink | None") -> CachedLink:
    from linkorder.link.ordered import make_plan
    from linkorder.link.probe import probe_link
    from linkorder.ordering.evidence import gather_evidence

    probe = probe or probe_link(stage)
    evidence = gather_evidence(probe.program, request.profiles, probe.binary)
    forget_plan(request.folder)
    plan = make_plan(stage, probe, evidence, request.settings, request.folder)
    if plan.fingerprint:
        plan.key = key
        plan.save(request.folder)
    return plan
