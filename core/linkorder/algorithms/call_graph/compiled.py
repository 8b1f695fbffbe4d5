"""Runs a Python loop through Numba, where `linkorder[fast]` has installed it.

The same source runs either way and gives the same result. It has to keep to the Python that Numba
can compile: numbers, lists of one type of number, named tuples of those, and calls to functions
marked `@compilable`.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_unregistered: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
"""Functions that Numba has yet to be told of, each with what gives its code for some types."""


def compilable(function: Function) -> Function:
    """Marks a function that compiled loops may call. It must not make or grow a list.

    Numba isn't imported until a loop is run, since that takes longer than most problems do.
    """
    _unregistered.append((function, lambda *types: function))
    return function


def method_caller(name: str) -> Callable[..., Any]:
    """Returns `call(owner, ...)` for `owner.name(...)`. Numba can't call a named tuple's method."""

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    _unregistered.append((call, lambda owner, *types: getattr(owner.instance_class, name)))
    return call


def run_compiled(loop: Callable[..., None], *arguments: Any) -> tuple[Any, ...]:
    """Calls `loop`, compiled if possible, and returns the arguments as it left them.

    Compiled, their lists have become arrays.
    """
    try:
        from numba.extending import overload
    except ImportError:
        loop(*arguments)
        return arguments
    # Without this option, each call would count references to every array that it is passed.
    options: Any = {"_nrt": False}
    while _unregistered:
        function, implementation = _unregistered.pop()
        overload(function, strict=False, jit_options=options)(implementation)
    arrays = tuple(map(_with_arrays, arguments))
    _compile(loop)(*arrays)
    return arrays


@cache
def _compile(loop: Callable[..., None]) -> Any:
    from numba import njit

    # Numba's cache goes by the function's name, and notices changes to its own file only. A
    # checksum in the name keeps it from using old code after a change to the functions it calls.
    sources = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
    loop.__qualname__ += f"_{zlib.crc32(sources):x}"
    try:
        return njit(cache=True)(loop)
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return njit(loop)


def _with_arrays(value: Any) -> Any:
    import numpy as np

    if isinstance(value, tuple):
        return type(value)(*map(_with_arrays, value))
    return np.array(value) if isinstance(value, list) else value
