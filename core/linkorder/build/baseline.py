"""The binaries of a project as built without the stages, for `linkorder compare`.

They are built in the project's own build folder, since only there is every other setting certain to
be the same. The project is then built again as it was. The binaries are kept until the build's own
ones change.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Adapter, Project, find_adapter
from linkorder.build.flags import saved_flags, stages_folder, temporary_flags, temporary_flags_file
from linkorder.build.stages.sequence import TRAIN_LATER
from linkorder.build.stages.stage import digest_of
from linkorder.errors import LinkOrderError
from linkorder.link.history import read_history
from linkorder.link.launcher import TEMPORARY_VARIABLE
from linkorder.link.status import TEMPORARY
from linkorder.support import messages
from linkorder.support.state import read_state, write_state

_FORMAT = "0.3.0"


def remember_project(adapter: Adapter, project: Project) -> None:
    """Notes how `linkorder build` builds the project, if any stage is in use."""
    if saved_flags(project.build):
        # Arguments that the build system has stored may since have been changed there.
        kept = replace(project, arguments=()) if adapter.stores_arguments else project
        paths = {"source": str(project.source), "config": str(project.config), "build": ""}
        fields = {"system": adapter.name, "project": asdict(kept) | paths}
        write_state(_project_file(project.build), _FORMAT, fields)


def binaries_without_stages(build: Path) -> dict[Path, Path]:
    """For each output that the stages change, a file with that output as built without them."""
    stages = saved_flags(build)
    if not stages:
        return {}
    folder = stages_folder(build) / "baseline"
    index_file = folder / "index.json"
    if index := read_state(index_file, _FORMAT):
        copies = {Path(output): folder / name for output, name in index["copies"].items()}
        if index == _index_of(build, copies):
            return copies

    adapter, project = _remembered_project(build)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    messages.say(f"building once without {', '.join(stages)}; --orders-only skips this")
    try:
        copies = _build_without_stages(adapter, project, folder)
    except KeyboardInterrupt:
        messages.warn("the build is left unfinished; run `linkorder build` before you use it")
        raise
    except (LinkOrderError, OSError):
        _restore(adapter, project)
        raise
    _restore(adapter, project)
    write_state(index_file, _FORMAT, _index_of(build, copies))
    return copies


def _build_without_stages(adapter: Adapter, project: Project, folder: Path) -> dict[Path, Path]:
    """Builds, and copies the outputs that this links into `folder`."""
    copies: dict[Path, Path] = {}
    with temporary_flags(project.build, {}) as flags:
        _build(adapter, project, {TEMPORARY_VARIABLE: str(flags)})
        for link in read_history(project.build):
            if link.outcome.reason == TEMPORARY:
                copies[Path(link.output)] = folder / str(len(copies))
                shutil.copy(link.output, copies[Path(link.output)])
    return copies


def _restore(adapter: Adapter, project: Project) -> None:
    messages.say("building the project again as it was")
    _build(adapter, project, TRAIN_LATER)
    temporary_flags_file(project.build).unlink(missing_ok=True)


def _build(adapter: Adapter, project: Project, environment: Mapping[str, str]) -> None:
    with _output_to_standard_error():
        adapter.configure(project)
        adapter.build(project, environment)


@contextmanager
def _output_to_standard_error() -> Iterator[None]:
    """Keeps what build tools print out of the results."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _index_of(build: Path, copies: dict[Path, Path]) -> dict[str, Any]:
    """Lists the copies, with digests that change if one is damaged or the build moves on."""
    files = [*sorted(Path(link.output) for link in read_history(build)), *copies.values()]
    return {
        "copies": {str(output): copy.name for output, copy in copies.items()},
        "digests": list(map(digest_of, files)),
    }


def _project_file(build: Path) -> Path:
    return stages_folder(build) / "project.json"


def _remembered_project(build: Path) -> tuple[Adapter, Project]:
    fields = read_state(_project_file(build), _FORMAT)
    if not fields:
        raise LinkOrderError("run `linkorder build` first, or compare with --orders-only")
    project = Project(**fields["project"])
    project = replace(  # JSON has neither paths nor tuples.
        project,
        source=Path(project.source),
        build=build,
        config=Path(project.config),
        arguments=tuple(project.arguments),
        goals=tuple(project.goals),
    )
    return find_adapter(project.source, name=fields["system"]), project
