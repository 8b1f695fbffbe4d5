"""What an algorithm takes and returns. It knows nothing of ELF or files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from linkorder.errors import LinkOrderError
from linkorder.profile.model import Call, Windows

Clusters = list[list[int]]
"""Nodes in their final order, in the groups that the algorithm formed. No node comes twice."""

Evidence = Literal["calls", "samples", "runs", "windows"]

_HOW_TO_GET: dict[Evidence, str] = {
    "calls": "call edges; record the program, or use Clang PGO, callgrind or `perf record -g`",
    "samples": "execution counts or samples; record the program, or use `perf record`",
    "runs": "an order of first calls; record the program, or give an order list",
    "windows": "windows; record the program with `linkorder train` or `linkorder record`",
}


@dataclass
class Problem:
    """A profile laid over one link. A node is profiled code that the linker can move on its own.

    Fields mean what they do in `Profile`, with nodes in place of functions. Nodes with calls are
    numbered as `calls` first shows them, caller before callee, which is how lld numbers them.
    """

    sizes: list[int]
    samples: list[int] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    runs: list[list[int]] = field(default_factory=list)
    windows: Windows = field(default_factory=Windows)

    def require(self, *any_of: Evidence) -> None:
        """Raises an error that says how to get the evidence, unless there is one of these."""
        if not any(getattr(self, evidence) for evidence in any_of):
            raise LinkOrderError(f"the profile holds no {_HOW_TO_GET[any_of[0]]}")


@dataclass(frozen=True)
class NoOptions:
    """For an algorithm without parameters."""


class Algorithm(NamedTuple):
    summary: str
    order: Callable[[Problem, Any], Clusters]
    """Deterministic. Its second argument is an instance of `options`."""
    options: type = NoOptions
    """A dataclass of `linkorder.fields.setting`s: the keys under `options:`."""
