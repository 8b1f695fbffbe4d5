"""Repeats a target's last link to another output. The build's own files are left alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.errors import LinkOrderError
from linkorder.link.command import SIDE_FILE_OPTIONS, LinkCommand
from linkorder.link.constraints import make_safe
from linkorder.link.history import LastLink, Outcome
from linkorder.link.launcher import profile_files
from linkorder.link.ordered import link_ordered
from linkorder.link.pipes import reads_pipes
from linkorder.link.probe import ProbeLink, probe_link
from linkorder.link.staging import Staging, open_staging
from linkorder.ordering.evidence import Evidence, gather_evidence
from linkorder.program.model import InputSection


def replay_probe(link: LastLink, output: Path) -> ProbeLink:
    """Links plainly, with symbols, to `output`. Objects that LTO generates are kept beside it."""
    output = output.absolute()
    with _staging_for(link, output) as staging:
        probe = probe_link(staging)
        staging.publish()
        if generated := staging.lto.objects():
            kept = output.with_name(f"{output.name}.lto")
            kept.mkdir(exist_ok=True)
            moved = {path: str(kept / os.path.basename(path)) for path in generated}
            for path, place in moved.items():
                os.replace(path, place)
            probe.program.sources = [moved.get(path, path) for path in probe.program.sources]
    return probe._replace(binary=output)


def evidence_of(link: LastLink, probe: ProbeLink, settings: Settings | None = None) -> Evidence:
    """The profile that `settings` or else the YAML names, matched to the probe link's program."""
    config = load_config(Path(link.config))
    settings = settings or config.settings_for(link.target, link.variant)
    files = profile_files(config, link.target, settings)
    with _working_in(link.folder):
        return gather_evidence(probe.program, files, probe.binary)


def safe_order(link: LastLink, probe: ProbeLink, order: list[InputSection]) -> list[InputSection]:
    """What the link asks of the linker, when its algorithm gives this order."""
    with _working_in(link.folder):
        return make_safe(order, probe).sections


def replay_link(link: LastLink, settings: Settings, output: Path) -> Outcome:
    """Links to `output`, with symbols. Raises if the order can't be applied."""
    outcome = Outcome(reason="it was linked plainly")
    with _staging_for(link, output.absolute()) as staging:
        probe = probe_link(staging)
        if settings.algorithm != "none":
            evidence = evidence_of(link, probe, settings)
            outcome = link_ordered(
                staging, probe, evidence, settings, staging.scratch / "order"
            ).outcome
        staging.publish()
    return outcome


@contextmanager
def _staging_for(link: LastLink, output: Path) -> Iterator[Staging]:
    command = LinkCommand(tuple(link.command)).without(*SIDE_FILE_OPTIONS)
    if reads_pipes(command):
        raise LinkOrderError("it read a pipe or standard input, whose content wasn't kept")
    output.parent.mkdir(parents=True, exist_ok=True)
    with _working_in(link.folder), open_staging(command.with_output(output)) as staging:
        staging.lto.keep_objects()
        yield staging


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    previous = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)
