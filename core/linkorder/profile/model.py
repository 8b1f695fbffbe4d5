"""What a profile holds, whichever tool made it.

The tables are plain lists and arrays, because importing NumPy takes longer than a small link.
Code that wants NumPy can view an array without a copy, through `numpy.asarray`.
"""

from array import array
from dataclasses import dataclass, field
from typing import NamedTuple

LAST_DUPLICATE = -1


class FunctionId(NamedTuple):
    """Names a function in a way that outlives one build."""

    name: str
    """The symbol, or the demangled name where a tool gave no more."""
    file: str = ""
    """A static function's source file, without folders. Profile sections give its object's path."""
    duplicate: int = 0
    """Which of several duplicate local symbols this is, from 1, as `identify` numbers them.

    0 means all of them, and `LAST_DUPLICATE` the last one in link order.
    """
    module: str = ""
    """The executable or library, without folders, where a tool profiled a whole process."""


class Call(NamedTuple):
    caller: int
    callee: int
    weight: int


def integers() -> "array[int]":
    return array("I")


@dataclass
class Windows:
    """The recorder's windows in time order: short stretches of a run, with the code that ran.

    Code is given as sites. Site s is the offset `site_offsets[s]` into the function
    `site_functions[s]`: 0 for its entry, or else a place that a call returns to. Window i holds
    the sites `members[starts[i]:starts[i + 1]]`, each once, in the order first seen.
    """

    site_functions: "array[int]" = field(default_factory=integers)
    site_offsets: "array[int]" = field(default_factory=integers)
    members: "array[int]" = field(default_factory=integers)
    starts: "array[int]" = field(default_factory=lambda: array("I", [0]))
    weights: "array[float]" = field(default_factory=lambda: array("f"))
    """How many windows of the run each one represents: more than 1 where the recorder paused."""
    continues: "array[int]" = field(default_factory=lambda: array("B"))
    """1 for a window that directly follows the one before it, 0 for one after a pause."""

    def __len__(self) -> int:
        return len(self.starts) - 1


@dataclass
class Profile:
    """The other fields refer to functions by their index in `functions`. Any may be empty."""

    functions: list[FunctionId] = field(default_factory=list)
    samples: list[int] = field(default_factory=list)
    """Each function's own samples or execution count."""
    calls: list[Call] = field(default_factory=list)
    """Each pair of caller and callee once, in the order first seen."""
    runs: list[list[int]] = field(default_factory=list)
    """For each run, functions in the order of their first calls. An order list is one run."""
    windows: Windows = field(default_factory=Windows)
    labels: dict[str, str] = field(default_factory=dict)
    """Notes on how the profile was made, such as the build configuration that was trained."""

    @property
    def is_order_list(self) -> bool:
        return not (self.calls or self.samples or self.windows)
