"""What has to stay the same in a binary, for a fresh plan to equal the saved one."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from linkorder.elf.functions import Function
from linkorder.support.files import encode
from linkorder.support.sizes import size_class


class Fingerprint(NamedTuple):
    """The profiled symbols' names, sequence and sizes. Numbers count the symbols by address."""

    exact_sizes: list[int]
    """The other symbols only have to keep their rough sizes."""
    exact_steps: list[int]
    """These have to keep their distance to the next symbol."""
    digest: str

    @classmethod
    def of(
        cls, symbols: Sequence[Function], block: range, is_exact: Callable[[Function], bool]
    ) -> "Fingerprint":
        """`block` has the addresses of the ordered code. Any edit may move the rest."""
        symbols = _by_address(symbols)
        sizes = [number for number, symbol in enumerate(symbols) if is_exact(symbol)]
        exact = set(sizes)
        steps = [
            number
            for number, pair in enumerate(pairwise(symbols))
            if all(symbol.address in block for symbol in pair)
            and not exact.isdisjoint((number, number + 1))
        ]
        return cls(sizes, steps, _digest_of(symbols, exact, set(steps)))

    def matches(self, symbols: Sequence[Function]) -> bool:
        sizes, steps = set(self.exact_sizes), set(self.exact_steps)
        return _digest_of(_by_address(symbols), sizes, steps) == self.digest


def _by_address(symbols: Sequence[Function]) -> list[Function]:
    return sorted(symbols, key=attrgetter("address"))


def _digest_of(symbols: list[Function], exact_sizes: set[int], exact_steps: set[int]) -> str:
    rows = []
    for number, (symbol, following) in enumerate(pairwise([*symbols, *symbols[-1:]])):
        name, file, address, size, section, _, _ = symbol
        size = size if number in exact_sizes else size_class(size)
        step = following.address - address
        # A step of 0 shows aliases, and functions that the linker has folded.
        step = step if number in exact_steps else min(step, 1)
        rows.append(f"{name}\0{file}\0{section} {size} {step}")
    return digest([encode("\0".join(rows))])


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
