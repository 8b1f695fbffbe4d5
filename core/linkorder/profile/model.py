"""What a profile holds, whichever tool made it.

Tables are plain lists and arrays: the launcher can't afford NumPy's import on a small link.
`numpy.asarray` views an array without a copy.
"""

from array import array
from dataclasses import dataclass, field
from typing import NamedTuple


class FunctionId(NamedTuple):
    """Names a function in a way that outlives one build."""

    name: str
    """The symbol, or the demangled name where a tool gave no more."""
    file: str = ""
    """A static function's source file, without folders."""
    duplicate: int = 0
    """Which of several functions of this name, from 1: 0 means all, and -1 the last.

    They count in link order or, where `file` is given, as `match.number_duplicates` sorts them.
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
    """Stretches of a run, in time order, each with the code that ran in it.

    Code is given as sites. A site is an offset into a function: 0 for its entry, or the place
    that a call returns to. Window i holds `members[starts[i]:starts[i + 1]]`, each site once,
    in the order first seen.
    """

    site_functions: "array[int]" = field(default_factory=integers)
    site_offsets: "array[int]" = field(default_factory=integers)
    members: "array[int]" = field(default_factory=integers)
    starts: "array[int]" = field(default_factory=lambda: array("I", [0]))
    weights: "array[float]" = field(default_factory=lambda: array("f"))
    """How many windows each stands for: more than 1 where the recorder paused."""
    continues: "array[int]" = field(default_factory=lambda: array("B"))
    """1 where a window opened as the one before it closed, so that their union is a window too."""

    def __len__(self) -> int:
        return len(self.starts) - 1


@dataclass
class Profile:
    """Everything but `functions` refers to a function by its index, and may be empty."""

    functions: list[FunctionId] = field(default_factory=list)
    samples: list[int] = field(default_factory=list)
    """Each function's own samples or execution count."""
    calls: list[Call] = field(default_factory=list)
    """Each pair once, in the order first seen."""
    runs: list[list[int]] = field(default_factory=list)
    """For each run, functions in the order of their first calls. An order list is one run."""
    windows: Windows = field(default_factory=Windows)
