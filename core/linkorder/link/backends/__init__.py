"""One back end for each linker, which turns an order into a recipe that this linker follows.

A back end's `arrange(order, recipe, probe, folder)` gets the input sections in their order, and a
recipe with the build's own command. It returns an `Arrangement`, and writes its files in `folder`.
Its key in `_MODULES` is the name that `link/maps.py` gives the linker.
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


def arrange_for_linker(
    order: list["InputSection"], command: "LinkCommand", probe: "ProbeLink", folder: Path
) -> "Arrangement":
    """Calls the back end of the linker that the probe link ran."""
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
