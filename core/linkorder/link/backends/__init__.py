"""One back end for each linker, which turns an order into a recipe that this linker follows.

To add a linker, write a module with an `arrange` function like those here, list it below, and
describe its map in `link/maps.py`.
"""

import shutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from linkorder.errors import LinkOrderError
from linkorder.link.recipe import Recipe

if TYPE_CHECKING:  # A relink imports this package only for the copies.
    from linkorder.link.backends.arrangement import Arrangement
    from linkorder.link.command import LinkCommand
    from linkorder.link.probe import ProbeLink
    from linkorder.program.model import InputSection

_MODULES = {"lld": "lld", "GNU ld": "gnu_ld", "gold": "gold", "mold": "mold"}


def arrange(
    order: list["InputSection"], command: "LinkCommand", probe: "ProbeLink", folder: Path
) -> "Arrangement":
    """The back end writes its files into `folder`."""
    if not order:
        raise LinkOrderError("the algorithm found no code that can move")
    shutil.rmtree(folder / "copies", ignore_errors=True)
    backend = import_module(f"{__name__}.{_MODULES[probe.linker]}")
    arrangement: Arrangement = backend.arrange(order, Recipe(command), probe, folder)
    if not arrangement.placed:
        raise LinkOrderError(
            f"{probe.linker} can't move any of the profiled code; "
            "compile it before the link, with -ffunction-sections"
        )
    return arrangement
