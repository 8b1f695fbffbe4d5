"""Runs a loop that can't be vectorised: as plain Python on a small input, compiled on a large one.

A kernel is a function over numbers, lists and named tuples of them. It allocates nothing, and
leaves its result in the lists that it was given. No list is empty or mixes integers and floats.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Tables = TypeVar("Tables", bound=tuple[Any, ...])

_unregistered: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
"""Functions that kernels call, each with what picks its code from its arguments' types."""
_UNMANAGED: Any = {"_nrt": False}  # Counting references to every table dwarfs the work.


def step(function: Function) -> Function:
    """Marks a function that kernels call."""
    _unregistered.append((function, lambda *types: function))
    return function


def method(name: str) -> Callable[..., Any]:
    """A step that calls a method of its first argument, a named tuple."""

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    _unregistered.append((call, lambda owner, *types: getattr(owner.instance_class, name)))
    return call


def run(kernel: Callable[..., None], *arguments: Any, compiled: bool) -> tuple[Any, ...]:
    """Call `kernel`, and return its arguments as it left them, in lists or in arrays."""
    if compiled:
        kernel = _compile(kernel, *map(type, arguments))
        arguments = tuple(map(_with_arrays, arguments))
    kernel(*arguments)
    return arguments


def with_lists(tables: Tables) -> Tables:
    """A named tuple that `run` returned, with lists in place of any arrays."""
    return type(tables)(*(item.tolist() if hasattr(item, "tolist") else item for item in tables))


@cache
def _compile(kernel: Callable[..., None], *argument_types: type) -> Any:
    from numba import njit
    from numba.extending import overload

    while _unregistered:
        function, pick_code = _unregistered.pop()
        overload(function, strict=False, jit_options=_UNMANAGED)(pick_code)
    # Numba's cache goes by the function's name, and misses changes to steps in other files.
    entry = FunctionType(kernel.__code__, kernel.__globals__)
    entry.__qualname__ = f"{kernel.__name__}_{_fingerprint(step, kernel, *argument_types):08x}"
    try:
        return njit(cache=True, **_UNMANAGED)(entry)
    except RuntimeError:  # Neither the installed package nor the user's cache folder is writable.
        return njit(**_UNMANAGED)(entry)


def _fingerprint(*definitions: Any) -> int:
    files = (getattr(sys.modules[item.__module__], "__file__", None) for item in definitions)
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files if file))


def _with_arrays(value: Any) -> Any:
    import numpy as np

    if isinstance(value, list):
        return np.fromiter(value, type(value[0]), len(value))
    return value._make(map(_with_arrays, value)) if hasattr(value, "_make") else value
