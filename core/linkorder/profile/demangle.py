"""Demangles symbols with binutils' `c++filt`, and finds the symbols behind demangled names."""

import re
from collections.abc import Iterable
from functools import cached_property

from linkorder.profile.tools import output_of
from linkorder.support.files import decode, encode

_MANGLED = re.compile(r"_[ZR][\w.$]+", re.ASCII)


def demangle(symbols: Iterable[str], *options: str) -> dict[str, str]:
    """The readable name of each symbol that is mangled. `options` are those of `c++filt`."""
    mangled = list(filter(_MANGLED.fullmatch, dict.fromkeys(symbols)))
    if not mangled:
        return {}
    given = encode("\n".join([*mangled, ""]))
    with output_of(["c++filt", "--no-verbose", *options], "demangling names", given) as output:
        return {symbol: decode(line[:-1]) for line, symbol in zip(output, mangled, strict=False)}


class DemangledIndex:
    """A program's symbols by their demangled names."""

    def __init__(self, symbols: Iterable[str]) -> None:
        self._symbols = list(symbols)

    def with_parameters(self, name: str) -> list[str]:
        """The symbols for a name as callgrind and `nm -C` print it: `f(int) [clone .isra.0]`."""
        base, *clones = name.split(" [clone ")
        suffix = "".join(clone.removesuffix("]") for clone in clones)
        found = self._full.get(_key(base), []) if "(" in base else []
        return [symbol + suffix for symbol in found]

    def without_parameters(self, name: str) -> list[str]:
        """The symbols for a name as perf prints it: `f`, which stands for every overload."""
        return self._short.get(_key(name), [])

    @cached_property
    def _full(self) -> dict[str, list[str]]:
        return self._index()

    @cached_property
    def _short(self) -> dict[str, list[str]]:
        return self._index("--no-params")

    def _index(self, *options: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for symbol, name in demangle(self._symbols, *options).items():
            index.setdefault(_key(name), []).append(symbol)
        return index


def _key(name: str) -> str:
    """The name without spaces, which demanglers place differently."""
    return name.replace(" ", "")
