"""Repeats a recorded link elsewhere. The build's output, plan and record are left alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.stage import Stage, open_stage
from linkorder.linkers.survey import Survey, survey_link
from linkorder.ordering import Evidence, gather_evidence
from linkorder.pipeline import profile_files
from linkorder.planning import make_plan
from linkorder.state import LinkRecord, Outcome


def survey_record(record: LinkRecord, output: Path) -> Survey:
    """Links plainly, with symbols, to `output`. Objects that LTO generates are kept beside it."""
    output = output.absolute()
    with _stage_for(record, output) as stage:
        survey = survey_link(stage)
        stage.publish()
        if generated := stage.lto.objects():
            kept = output.with_name(f"{output.name}.lto")
            kept.mkdir(exist_ok=True)
            moved = {path: str(kept / os.path.basename(path)) for path in generated}
            for path, place in moved.items():
                os.replace(path, place)
            survey.program.sources = [moved.get(path, path) for path in survey.program.sources]
    return survey._replace(binary=output)


def evidence_of(record: LinkRecord, survey: Survey, settings: Settings | None = None) -> Evidence:
    """The profile that `settings` or else the YAML names, laid over the surveyed program."""
    files = profile_files(load_config(Path(record.config)), record.target, settings)
    with _working_in(record.folder):
        return gather_evidence(survey.program, files, survey.binary)


def link_record(record: LinkRecord, settings: Settings, output: Path) -> Outcome:
    """Links to `output`, with symbols. Raises if the order can't be applied."""
    outcome = Outcome(reason="it was linked plainly")
    with _stage_for(record, output.absolute()) as stage:
        survey = survey_link(stage)
        if settings.algorithm != "none":
            evidence = evidence_of(record, survey, settings)
            outcome = make_plan(stage, survey, evidence, settings, stage.scratch / "plan").outcome
        stage.publish()
    return outcome


@contextmanager
def _stage_for(record: LinkRecord, output: Path) -> Iterator[Stage]:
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
