"""Decides which profiles `linkorder build` records again after a stage has changed the code.

PGO inlines and splits functions, so a profile from before it describes a rather different program.
But a profile may be committed, or come from production. So the only ones that are replaced unasked
are those that `linkorder build` recorded in this very folder.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.build.flags import stages_folder
from linkorder.build.stages.sequence import Result
from linkorder.build.stages.stage import digest_of
from linkorder.config import Settings
from linkorder.support import messages
from linkorder.support.files import has_content
from linkorder.support.state import read_state, write_state

_FORMAT = "0.3.0"


class Recordings:
    def __init__(self, build: Path, stages: Result) -> None:
        self._stages = stages
        self._file = stages_folder(build) / "recordings.json"
        self._own = read_state(self._file, _FORMAT) or {}
        """For each profile recorded here: its digest, and the stages' results at the time."""

    def is_due(self, target: str, settings: Settings) -> bool:
        profile = settings.profile[0]
        if not has_content(profile):
            return True
        own = self._own.get(str(profile))
        if own and own["digest"] == digest_of(profile):
            return bool(own["stages"] != self._results_for(settings))
        if any(getattr(settings, name) for name in self._stages.repeated):
            messages.say(
                f"{target}: keeping {os.path.relpath(profile)}, which wasn't recorded in this "
                "build folder; --retrain would record it on the optimised code"
            )
        return False

    @contextmanager
    def noting(self, trained: Collection[Settings]) -> Iterator[None]:
        """Notes which of these targets get a new profile meanwhile, also if others fail."""
        dates = [_date_of(settings.profile[0]) for settings in trained]
        try:
            yield
        finally:
            for settings, date in zip(trained, dates, strict=True):
                if _date_of(profile := settings.profile[0]) != date:
                    results = self._results_for(settings)
                    self._own[str(profile)] = {"digest": digest_of(profile), "stages": results}
            write_state(self._file, _FORMAT, self._own)

    def _results_for(self, settings: Settings) -> dict[str, str]:
        flags = self._stages.flags
        return {name: flags[name].digest for name in flags if getattr(settings, name)}


def _date_of(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None
