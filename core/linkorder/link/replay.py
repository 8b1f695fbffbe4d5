"""Repeats a recorded link elsewhere. The build's output, plan and record are left alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.link.command import LinkCommand
from linkorder.link.history import LastLink, Outcome
from linkorder.link.launcher import profile_files
from linkorder.link.ordered import make_plan
from linkorder.link.probe import ProbeLink, probe_link
from linkorder.link.stage import Stage, open_stage
from linkorder.ordering.evidence import Evidence, gather_evidence


def replay_probe(record: LastLink, output: Path) -> ProbeLink:
    """Links plainly, with symbols, to `output`. Objects that LTO generates are kept beside it."""
    output = output.absolute()
    with _stage_for(record, output) as stage:
        probe = probe_link(stage)
        stage.publish()
        if generated := stage.lto.objects():
            kept = output.with_name(f"{output.name}.lto")
            kept.mkdir(exist_ok=True)
            moved = {path: str(kept / os.path.basename(path)) for path in generated}
            for path, place in moved.items():
                os.replace(path, place)
            probe.program.sources = [moved.get(path, path) for path in probe.program.sources]
    return probe._replace(binary=output)


def evidence_of(record: LastLink, probe: ProbeLink, settings: Settings | None = None) -> Evidence:
    """The profile that `settings` or else the YAML names, laid over the surveyed program."""
    files = profile_files(load_config(Path(record.config)), record.target, settings)
    with _working_in(record.folder):
        return gather_evidence(probe.program, files, probe.binary)


def replay_link(record: LastLink, settings: Settings, output: Path) -> Outcome:
    """Links to `output`, with symbols. Raises if the order can't be applied."""
    outcome = Outcome(reason="it was linked plainly")
    with _stage_for(record, output.absolute()) as stage:
        probe = probe_link(stage)
        if settings.algorithm != "none":
            evidence = evidence_of(record, probe, settings)
            outcome = make_plan(stage, probe, evidence, settings, stage.scratch / "plan").outcome
        stage.publish()
    return outcome


@contextmanager
def _stage_for(record: LastLink, output: Path) -> Iterator[Stage]:
    command = LinkCommand(tuple(record.command)).without("Map", "dependency-file")
    output.parent.mkdir(parents=True, exist_ok=True)
    with _working_in(record.folder), open_stage(command.with_output(output)) as stage:
        stage.lto.keep_objects()
        yield stage


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    previous = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)
