"""The targets of a build, as their links recorded them."""

from linkorder.build.adapter import Project
from linkorder.config import Config, Settings
from linkorder.link.history import LastLink, newest_links, read_history
from linkorder.link.launcher import PLAIN_VARIABLE, RETRAIN_VARIABLE, TRAIN_LATER_VARIABLE

# Environments for the launcher. Programs are trained once everything that they may need is built.
TRAIN_LATER = {TRAIN_LATER_VARIABLE: "1"}
BEFORE_RETRAINING = TRAIN_LATER | {RETRAIN_VARIABLE: "1"}
INSTRUMENTED = {PLAIN_VARIABLE: "1"}


def linked_targets(project: Project, config: Config) -> list[tuple[LastLink, Settings]]:
    """The newest link of each target that has an entry, by name."""
    own = (record for record in read_history(project.build) if record.config == str(config.path))
    return [
        (record, settings)
        for name, record in newest_links(own).items()
        if (settings := config.settings_for(name))
    ]
