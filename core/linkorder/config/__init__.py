"""`linkorder.yaml`."""

from linkorder.config.load import FILE_NAME, find_config, load_config
from linkorder.config.model import Command, Config, Settings

__all__ = ["FILE_NAME", "Command", "Config", "Settings", "find_config", "load_config"]
