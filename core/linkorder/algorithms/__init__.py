"""The registry of ordering algorithms.

Each is a module with an `ALGORITHM`, imported only when used. Another package adds one through
the `linkorder.algorithms` entry-point group.
"""

from importlib import import_module

from linkorder.algorithms.problem import Algorithm
from linkorder.errors import UsageError, nearest

ENTRY_POINT_GROUP = "linkorder.algorithms"

BUILT_IN = {
    "auto": "auto",
    "affinity": "affinity",
    "startup": "startup",
    "cdsort": "cdsort",
    "hfsort": "hfsort",
    "hfsort+": "hfsort_plus",
    "pettis-hansen": "pettis_hansen",
    "exec-count": "exec_count",
    "random": "shuffle",
    "user": "user",
    "none": "none",
}
ALIASES = {"c3": "hfsort"}


def names() -> list[str]:
    return [*BUILT_IN, *_plugins()]


def canonical_name(name: str) -> str:
    """The registered spelling of `name`, which may be an alias or in any letter case."""
    folded = name.strip().lower()
    folded = ALIASES.get(folded, folded)
    if folded not in BUILT_IN and folded not in _plugins():
        raise UsageError(f"unknown algorithm '{name}'{nearest(folded, names())}")
    return folded


def load(name: str) -> Algorithm:
    name = canonical_name(name)
    module, attribute = (
        (f"{__name__}.{BUILT_IN[name]}", "ALGORITHM") if name in BUILT_IN else _plugins()[name]
    )
    algorithm: Algorithm = getattr(import_module(module), attribute)
    return algorithm


def _plugins() -> dict[str, tuple[str, str]]:
    from importlib.metadata import entry_points

    points = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name.lower(): (point.module, point.attr or "ALGORITHM") for point in points}
