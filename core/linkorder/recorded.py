"""Repeats a recorded link elsewhere. The build's output, plan and record are left alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from linkorder.config import Settings, load_config
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.survey import Survey, check_link, survey_link
from linkorder.ordering import Evidence, gather_evidence
from linkorder.pipeline import profile_files
from linkorder.planning import check_plan, make_plan
from linkorder.state import LinkRecord, Outcome


def survey_record(record: LinkRecord, output: Path) -> Survey:
    """Links plainly, with symbols, to `output`."""
    output = output.absolute()
    with _working_in(record.folder), TemporaryDirectory() as folder:
        return survey_link(LinkCommand(tuple(record.command)), output, Path(folder))


def evidence_of(record: LinkRecord, survey: Survey) -> Evidence:
    """The target's profile, laid over the surveyed program."""
    files = profile_files(load_config(Path(record.config)), record.target)
    with _working_in(record.folder):
        return gather_evidence(survey.program, files, survey.binary)


def link_record(record: LinkRecord, settings: Settings, output: Path) -> Outcome:
    """Links to `output`, with symbols. Raises if the order can't be applied."""
    output = output.absolute()
    survey = survey_record(record, output)
    if settings.algorithm == "none":
        return Outcome(reason="it was linked plainly")
    evidence = evidence_of(record, survey)
    with _working_in(record.folder), TemporaryDirectory() as name:
        command, folder = LinkCommand(tuple(record.command)), Path(name)
        plan = make_plan(command, survey, evidence, settings, folder)
        result = LinkCommand(tuple(plan.command)).with_symbols().with_output(output).run(folder)
        check_link(result.returncode, result.stderr, "the ordered link failed")
        check_plan(plan, evidence, output)
    return plan.outcome


@contextmanager
def _working_in(folder: str) -> Iterator[None]:
    previous = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)
