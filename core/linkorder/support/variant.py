"""The variant of a build: what makes one build of a target run different code from another."""

import os
from typing import NamedTuple

NO_CONFIGURATION = "default"
"""The name for the configuration of a build that has chosen none."""
THIS_ARCHITECTURE = os.uname().machine if hasattr(os, "uname") else "unknown"


class Variant(NamedTuple):
    configuration: str = NO_CONFIGURATION
    """As the build system names it, such as `Release`. Letter case doesn't count."""
    architecture: str = THIS_ARCHITECTURE
    """As the compiler names it, such as `x86_64`."""


def is_debug(configuration: str) -> bool:
    """True for names like `Debug` and `DebugAsan`, but not `debugoptimized` or `RelWithDebug`."""
    name = configuration.lower()
    return "debug" in name and "rel" not in name and "opt" not in name


def find_configuration(wanted: str, configurations: tuple[str, ...]) -> str | None:
    """The one of `configurations` that is called `wanted`, in any letter case."""
    return next((name for name in configurations if name.lower() == wanted.lower()), None)
