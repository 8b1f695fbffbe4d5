"""Runs a loop that can't be vectorised: as plain Python on a small input, compiled on a large one.

A kernel is a function over numbers, lists and named tuples of them. It allocates nothing, and
leaves its result in the lists that it was given.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_unregistered: list[Callable[..., Any]] = []


def step(function: Function) -> Function:
    """Marks a function that kernels call."""
    _unregistered.append(function)
    return function


def run(kernel: Callable[..., None], *arguments: Any, compiled: bool) -> tuple[Any, ...]:
    """Call `kernel`, and return its arguments as it left them, in lists or in arrays."""
    if compiled:
        kernel, arguments = _compile(kernel), tuple(map(_with_arrays, arguments))
    kernel(*arguments)
    return arguments


@cache
def _compile(kernel: Callable[..., None]) -> Any:
    from numba import njit
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(_nrt=False)(_unregistered.pop())
    return njit(cache=True, _nrt=False)(kernel)


def _with_arrays(value: Any) -> Any:
    import numpy as np

    if isinstance(value, list):
        return np.array(value)
    return value._make(map(_with_arrays, value)) if hasattr(value, "_make") else value
