"""Matches Rust functions whose symbols have changed although their source hasn't.

Every Rust symbol holds a hash of its crate's version, features and compiler. There are two
manglings, and a compiler update may switch from one to the other:

    legacy  _ZN4demo5parse17h0123456789abcdefE   demo::parse
    v0      _RINvCs3kQ_4demo5parsehEB2_          demo::parse::<u8>

So functions are compared by their demangled names. Only v0 spells out the types of a generic
function. A legacy name therefore stands for all the instances of that function.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from linkorder.elf.functions import Function
from linkorder.profile.demangle import demangle
from linkorder.profile.identify import grouped
from linkorder.profile.model import FunctionId
from linkorder.profile.names import StableName, is_rust_symbol, stable_name

MAX_OTHER_INSTANCES = 8
"""A generic function's instance that is gone matches its new ones, up to this many."""

# What some demanglers leave of the hashes.
_HASH = re.compile(r"::h[0-9a-f]{16}$|(?<=\w)\[[0-9a-f]{1,16}\]")
_CLOSURE = re.compile(r"\{\{closure\}\}|\{closure#\d+\}")
_SHIM = re.compile(r"\{\{\w+\.shim\}\}|::\{shim:[^}]*\}")
_IMPL_IN_PATH = re.compile(r"^[\w:]+::<impl (?:(?P<trait>.+?) for )?(?P<type>[^<>]+)>")
_INHERENT_IMPL = re.compile(r"^<([^ <>]+)>")
_ANGLE_BRACKET = re.compile(r"(::<(?!impl )|<|(?<!-)>)")


class RustIndex:
    """A program's Rust functions by their names without hashes."""

    def __init__(self, functions: Iterable[Function], profiled: Iterable[FunctionId]) -> None:
        own = [function for function in functions if is_rust_symbol(function.name)]
        profiled_symbols = {stable_name(function.name).function for function in profiled}
        # A function that the profile names exactly is no candidate for another of its entries.
        self._candidates = [f for f in own if stable_name(f.name).function not in profiled_symbols]
        symbols = [stable_name(function.name).function for function in self._candidates]
        self._demangled = demangle([*symbols, *filter(is_rust_symbol, profiled_symbols)])
        self._profiled = {self._key(symbol, _spelling).function for symbol in profiled_symbols}
        self._by_name = grouped(self._candidates, lambda f: self._key(f.name, _spelling))

    def find(self, wanted: FunctionId) -> list[Function]:
        """`wanted` may have a symbol, or a name that its tool has demangled."""
        found = self._by_name.get(self._key(wanted.name, _spelling))
        if not found:
            found = self._by_generic_name.get(self._key(wanted.name, _without_types), [])
            is_same_mangling = found and found[0].name[:2] == wanted.name[:2]
            if is_same_mangling and len(found) > MAX_OTHER_INSTANCES:
                return []
        # A local function's "file" is its codegen unit, such as `demo.5a4e73318caa30d8-cgu.0`.
        # That tells which crate instantiated it.
        crate = wanted.file.partition(".")[0]
        return [f for f in found if crate and f.file.partition(".")[0] == crate] or found

    def _key(self, name: str, simplify: Callable[[str], str]) -> StableName:
        symbol, part = stable_name(name)
        return StableName(simplify(self._demangled.get(symbol, symbol)), part)

    @cached_property
    def _by_generic_name(self) -> dict[StableName, list[Function]]:
        new = (name for name in self._by_name if name.function not in self._profiled)
        functions = (function for name in new for function in self._by_name[name])
        return grouped(functions, lambda function: self._key(function.name, _without_types))


def _spelling(name: str) -> str:
    """The name without hashes, and without what the two manglings punctuate differently."""
    return _HASH.sub("", name).replace("::<", "<").replace(" ", "")


def _without_types(name: str) -> str:
    """What both manglings say of a function, such as `alloc::vec::Vec::push`.

    Legacy has `alloc::vec::Vec<T,A>::push` for that, and v0 `<alloc::vec::Vec<u8>>::push`.
    """
    path, depth = "", 0
    for token in _ANGLE_BRACKET.split(_HASH.sub("", name)):
        # After a name, a bracket opens type arguments. Elsewhere it belongs to the path.
        if token == "::<" or (token == "<" and (depth or path[-1:].isalnum())):
            depth += 1
        elif depth:
            depth -= token == ">"
        else:
            path += token
    if impl := _IMPL_IN_PATH.match(path):
        trait = f" as {impl['trait']}" if impl["trait"] else ""
        path = f"<{impl['type']}{trait}>{path[impl.end() :]}"
    path = _INHERENT_IMPL.sub(r"\1", path)
    return _SHIM.sub("{shim}", _CLOSURE.sub("{closure}", path))
