"""Gives a binary's functions the names that a profile knows them by. `match` is the inverse."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from linkorder.elf.functions import Function
from linkorder.profile.model import FunctionId

Key = TypeVar("Key", bound=Hashable)


def identify(chosen: Sequence[Function], functions: Iterable[Function]) -> list[FunctionId]:
    """An ID for each chosen function, which tells it from all the others in `functions`."""
    names = {function.name for function in chosen}
    same_name = (function for function in functions if function.name in names)
    numbers: dict[Function, int] = {}
    for (_, file), duplicates in grouped(same_name, lambda f: (f.name, f.file)).items():
        if len(duplicates) > 1:
            numbers |= {f: n for n, f in enumerate(in_numbering_order(duplicates, file), start=1)}
    return [FunctionId(f.name, f.file, numbers.get(f, 0)) for f in chosen]


def grouped(
    functions: Iterable[Function], key: Callable[[Function], Key]
) -> dict[Key, list[Function]]:
    groups: dict[Key, list[Function]] = {}
    for function in functions:
        groups.setdefault(key(function), []).append(function)
    return groups


def in_numbering_order(duplicates: Iterable[Function], file: str) -> list[Function]:
    """Duplicate local symbols, in the order in which `FunctionId.duplicate` numbers them.

    Those of one source `file` go by size, because an ordered link changes their addresses and,
    on GNU ld, their order in the symbol table. Without a file they go by address, as in BOLT.
    """
    return sorted(duplicates, key=lambda function: function.size if file else function.address)
