"""The targets of a build, as their links recorded them."""

from linkorder.build.adapter import Project
from linkorder.config import Config, Settings
from linkorder.pipeline import PLAIN_VARIABLE, RETRAIN_VARIABLE, TRAIN_LATER_VARIABLE
from linkorder.state import LinkRecord, find_records, newest_records

# Environments for the launcher. Programs are trained once everything that they may need is built.
TRAIN_LATER = {TRAIN_LATER_VARIABLE: "1"}
BEFORE_RETRAINING = TRAIN_LATER | {RETRAIN_VARIABLE: "1"}
INSTRUMENTED = {PLAIN_VARIABLE: "1"}


def linked_targets(project: Project, config: Config) -> list[tuple[LinkRecord, Settings]]:
    """The newest link of each target that has an entry, by name."""
    own = (record for record in find_records(project.build) if record.config == str(config.path))
    return [
        (record, settings)
        for name, record in newest_records(own).items()
        if (settings := config.settings_for(name))
    ]
