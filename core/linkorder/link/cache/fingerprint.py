"""What has to stay the same in a binary's symbols, for a clean build to choose the same order."""

import hashlib
from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from linkorder.elf.file import STT_FILE, ElfFile
from linkorder.elf.functions import Function, describe_symbols, read_defined_symbols
from linkorder.support.files import encode
from linkorder.support.sizes import size_class


class Watchlist:
    """The base names that the profile could match, now or after an edit."""

    def __init__(self, base_names: str | None) -> None:
        """The names are joined by NULs. None stands for every name."""
        self._names = None if base_names is None else set(encode(base_names).split(b"\0"))

    def symbols_in(self, elf: ElfFile) -> list[Function]:
        """The watched symbols, data included, sorted by address."""
        if self._names is None:
            return sorted(read_defined_symbols(elf), key=attrgetter("address"))
        # This has to be quick. Turning the dots into NULs cuts each name off after its base name.
        names, watched = elf.symbol_names.replace(b".", b"\0"), self._names
        symbols = [
            symbol
            for symbol in elf.symbols
            if symbol.info == STT_FILE
            or ((start := symbol.name_offset) and names[start : names.find(0, start)] in watched)
        ]
        return sorted(describe_symbols(elf, symbols), key=attrgetter("address"))


class Fingerprint(NamedTuple):
    """The watched symbols' names, sequence and sizes. Numbers count these symbols by address."""

    exact: list[int]
    """The symbols that have to keep their size. The others only have to keep their size class."""
    ordered: list[int]
    """The first and the last symbol of the ordered code. No other may come between or go."""
    digest: str

    @classmethod
    def of(
        cls, elf: ElfFile, symbols: list[Function], exact: list[int], ordered: list[int]
    ) -> "Fingerprint":
        addresses = [symbols[number].address for number in ordered if number < len(symbols)]
        low, high = min(addresses, default=0), max(addresses, default=0)
        rows = [str(sum(1 for symbol in elf.symbols if low <= symbol.value < high and symbol.size))]
        is_exact = set(exact).__contains__
        for number, (symbol, following) in enumerate(pairwise([*symbols, *symbols[-1:]])):
            size = symbol.size if is_exact(number) else size_class(symbol.size)
            # This shows aliases, and functions that the linker has folded into one.
            is_alias = following.address == symbol.address
            kind = f"{symbol.section} {symbol.binding} {symbol.is_label} {symbol.size > 0}"
            rows.append(f"{symbol.name}\0{symbol.file}\0{kind} {size} {is_alias}")
        return cls(exact, ordered, digest([encode("\0".join(rows))]))

    def matches(self, elf: ElfFile, symbols: list[Function]) -> bool:
        return Fingerprint.of(elf, symbols, self.exact, self.ordered).digest == self.digest


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
