"""Finds the targets of a build that a command is about."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from linkorder.config import Settings, load_config
from linkorder.errors import LinkOrderError, UsageError, nearest
from linkorder.state import LinkRecord, find_records


def choose_targets(build: Path, names: Sequence[str]) -> list[tuple[LinkRecord, Settings]]:
    """The newest link of each named target, or of all that the YAML asks to order."""
    config_at = cache(load_config)
    targets = {
        record.target: (record, settings)
        for record in reversed(find_records(build))
        if (settings := config_at(Path(record.config)).settings_for(record.target))
    }
    if not targets:
        raise LinkOrderError(
            f"linkorder has linked nothing under {build}; build first, or name the folder with -B"
        )
    for name in names:
        if name not in targets:
            raise UsageError(f"no target '{name}' has been linked{nearest(name, targets)}")
    wanted = sorted(name for name, (_, settings) in targets.items() if settings.algorithm != "none")
    if not names and not wanted:
        raise LinkOrderError(f"every target under {build} has `algorithm: none`")
    return [targets[name] for name in dict.fromkeys(names or wanted)]


def unlinked_entries(records: Sequence[LinkRecord]) -> list[str]:
    """The entries that ask for an order, and that none of these links came from."""
    entries = []
    for path in dict.fromkeys(record.config for record in records):
        linked = (record.target for record in records if record.config == path)
        entries += load_config(Path(path)).unlinked_entries(linked)
    return entries
