"""Runs a loop that can't be vectorised: as plain Python on a small input, compiled on a large one.

A kernel is a function over numbers, tables and named tuples of them. A table is a flat array, or
a list of only integers or only floats. Compiled, it is a bare pointer, with no length, slices or
negative indexes. A kernel neither allocates nor raises, and leaves its result in the tables.
"""

import struct
from array import array
from collections.abc import Callable, Iterable, MutableSequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from linkorder.algorithms.machine_code import Overload, Shape

Function = TypeVar("Function", bound=Callable[..., Any])

Indexes = MutableSequence[int]

_overloads: "list[Overload]" = []


def indexes(values: Iterable[int]) -> Indexes:
    """A table of 32-bit numbers. A large merge mostly waits for memory, so size counts."""
    return array("i", values)


def filled(value: int, count: int) -> Indexes:
    return array("i", [value]) * count


def step(function: Function) -> Function:
    """Marks a function that kernels call."""
    _overloads.append((function, lambda *types: function))
    return function


def method(name: str) -> Callable[..., Any]:
    """A step that calls a method of its first argument, a named tuple."""

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    _overloads.append((call, lambda owner, *types: getattr(owner.instance_class, name)))
    return call


def run(kernel: Callable[..., None], *arguments: Any, compiled: bool) -> tuple[Any, ...]:
    """Call `kernel`, and return its arguments as it left them. Lists may have become arrays."""
    if not compiled:
        kernel(*arguments)
        return arguments
    from linkorder.algorithms.machine_code import load

    words: list[bytes] = []
    packed, shape = _pack(arguments, words)
    load(kernel, shape, tuple(_overloads)).call(b"".join(words))
    return tuple(packed)


def _pack(value: Any, words: list[bytes]) -> "tuple[Any, Shape]":
    """Append `value` to `words`. Returns it with arrays in place of lists, and its shape."""
    import ctypes

    if isinstance(value, tuple):
        items, shapes = zip(*(_pack(item, words) for item in value), strict=True)
        return getattr(value, "_make", tuple)(items), (type(value), shapes)
    if isinstance(value, int | float):
        words.append(struct.pack(_format(value), value))
        return value, _format(value)
    if isinstance(value, list):
        value = array(_format(value[0] if value else 0), value)
    words.append(struct.pack("P", ctypes.addressof((ctypes.c_char * 0).from_buffer(value))))
    return value, f"*{memoryview(value).format}"


def _format(number: float) -> str:
    return "d" if isinstance(number, float) else "q"
