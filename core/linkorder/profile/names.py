"""Takes function names apart: what compilers append to them, and how profiling tools spell them."""

import re
from typing import NamedTuple

from linkorder.profile.model import FunctionId
from linkorder.support.messages import count, printable

UNKNOWN_MODULE = "?"
"""The module of a function in a profile that covers a whole process but names no files."""

BLOCK_SUFFIX = "__part"
"""Clang names the basic-block sections of `f` `f.__part.1`, `f.__part.2` and so on."""
_COLD_SUFFIXES = {"cold", "eh"}
# What LTO and cloning append, often with a number after it. Any other dot belongs to the name.
_CLONE_SUFFIXES = {
    *("llvm", "__uniq", "specialized", "argprom", "argelim", "retelim", "content"),  # Clang
    *("lto_priv", "isra", "constprop", "part", "clone", "localalias"),  # GCC
}
_SUFFIXES = {BLOCK_SUFFIX, *_COLD_SUFFIXES, *_CLONE_SUFFIXES}

SECTION_PREFIX = re.compile(r"^\.text\.(?:(?:hot|startup|unlikely|exit)\.)?")
"""What compilers put before a function's name to name its section."""

_RUST_SYMBOL = re.compile(r"_R[CIMNXY]|_ZN.*17h[0-9a-f]{16}E(?:\.|$)")
_PGO_STATIC = re.compile(r"(?:(?P<file>[^;(]{1,4096}\.[\w+-]+)|<unknown>)[:;](?P<name>[^\s:;]+)")
_BOLT_STATIC = re.compile(
    r"(?P<name>[^/]+)/(?:(?P<file>.*)/)?(?P<number>[1-9][0-9]{0,8})(?:\(\*\d+\))?"
)


class StableName(NamedTuple):
    """What stays of a symbol's name from one build to the next."""

    function: str
    """The name without its symbol version and the suffixes of LTO and cloning."""
    part: str = ""
    """For code that was split off the function: `cold`, or a block such as `__part.1`."""


def base_name(name: str) -> str:
    """The name up to its first dot, which no LTO or cloning changes."""
    return name.partition(".")[0]


def stable_name(name: str) -> StableName:
    name = name.partition("@")[0]
    if "." not in name:
        return StableName(name)
    function, suffixes = _split_suffixes(name)
    if not _COLD_SUFFIXES.isdisjoint(suffixes):
        return StableName(function, "cold")
    if BLOCK_SUFFIX in suffixes:
        return StableName(function, ".".join(suffixes[suffixes.index(BLOCK_SUFFIX) :]))
    return StableName(function)


def clone_kinds(name: str) -> list[str]:
    """The suffixes without their numbers: `constprop` and `isra` for `f.constprop.0.isra.0`."""
    _, suffixes = _split_suffixes(name)
    return [suffix for suffix in suffixes if not suffix.isdigit()]


def _split_suffixes(name: str) -> tuple[str, list[str]]:
    words = name.split(".")
    end = len(words)
    while end > 1 and (words[end - 1] in _SUFFIXES or words[end - 1].isdigit()):
        end -= 1
    return ".".join(words[:end]), words[end:]


def is_demangled(name: str) -> bool:
    return "(" in name or "::" in name or name.find("<") > 0 or "[abi:" in name


def is_rust_symbol(name: str) -> bool:
    return name.startswith(("_R", "_ZN")) and bool(_RUST_SYMBOL.match(name))


def is_wildcard(name: str) -> bool:
    """Whether a line of an order list is a pattern for section names, as gold allows."""
    has_wildcard = "*" in name or "?" in name or "[" in name
    return has_wildcard and not is_demangled(name) and not name.startswith("operator")


def may_match_other_base_names(name: str) -> bool:
    """False if every symbol that a profile's `name` can match has the same `base_name`."""
    return is_demangled(name) or is_wildcard(name) or is_rust_symbol(name)


def is_library(module: str) -> bool:
    return module.endswith(".so") or ".so." in module


def parse_listed_name(name: str) -> FunctionId:
    """Reads a plain name, or a static function as BOLT or PGO spells it.

    BOLT writes `name/1` or `name/file.c/1`, and PGO `file.c:name` or `file.c;name`.
    """
    if static := (":" in name or ";" in name) and _PGO_STATIC.fullmatch(name):
        return FunctionId(static["name"], (static["file"] or "").rpartition("/")[2])
    if static := "/" in name and _BOLT_STATIC.fullmatch(name):
        file = (static["file"] or "").rpartition("/")[2]
        return FunctionId(static["name"], file, int(static["number"]))
    return FunctionId(name)


def function_in(module: str, name: str, file: str = "") -> FunctionId | None:
    """A function as perf or callgrind prints it. None for PLT stubs and code without a name."""
    if not name or name.startswith(("0x", "[", "???", "(below main)")) or module.startswith("["):
        return None
    name, _, version = name.partition("@")
    if version.lower() == "plt":
        return None
    module = module.removesuffix(" (deleted)").rpartition("/")[2]
    return FunctionId(name, file.rpartition("/")[2], module=module or UNKNOWN_MODULE)


def count_with_examples(names: list[str], noun: str) -> str:
    """For a message, such as `5 unknown names: a, b, c, ...`."""
    examples = ", ".join(map(printable, names[:3]))
    return f"{count(len(names), noun)}: {examples}{', ...' if names[3:] else ''}"
