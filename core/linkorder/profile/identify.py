"""Gives a binary's functions the names that a profile knows them by. `match` is the inverse."""

from collections.abc import Iterable, Sequence

from linkorder.elf.functions import Function
from linkorder.profile.model import FunctionId


def identify(chosen: Sequence[Function], functions: Iterable[Function]) -> list[FunctionId]:
    """An ID for each chosen function, which tells it from all the others in `functions`."""
    groups: dict[tuple[str, str], list[Function]] = {(f.name, f.file): [] for f in chosen}
    for function in functions:
        if (function.name, function.file) in groups:
            groups[function.name, function.file].append(function)
    numbers: dict[Function, int] = {}
    for (_, file), duplicates in groups.items():
        if len(duplicates) > 1:
            for number, function in enumerate(in_numbering_order(duplicates, file), start=1):
                numbers[function] = number
    return [FunctionId(f.name, f.file, numbers.get(f, 0)) for f in chosen]


def in_numbering_order(duplicates: Iterable[Function], file: str) -> list[Function]:
    """Duplicate local symbols, in the order in which `FunctionId.duplicate` numbers them.

    Those of one source `file` go by size, because an ordered link changes their addresses and,
    on GNU ld, their order in the symbol table. Without a file they go by address, as in BOLT.
    """
    return sorted(duplicates, key=lambda function: function.size if file else function.address)
