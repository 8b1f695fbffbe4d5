"""Finds the `exe_wrapper` in Meson's cross files. Meson's introspection doesn't show it."""

import ast
import configparser
import os
from collections.abc import Sequence
from pathlib import Path

from linkorder.support import messages
from linkorder.support.files import decode

_Value = str | list[str]


def exe_wrapper(cross_files: Sequence[str], source: Path) -> tuple[str, ...]:
    """The command's words, or none. A later file overrides an earlier one."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    for path in cross_files:
        text = decode(Path(path).read_bytes()).replace("@GLOBAL_SOURCE_ROOT@", str(source))
        parser.read_string(text.replace("@DIRNAME@", os.path.dirname(path)))
    # A value may use constants, and the other values of its own section.
    names: dict[str, str] = {}
    for section in filter(parser.has_section, ("constants", "binaries")):
        names.update(parser[section])
    if not parser.has_option("binaries", "exe_wrapper"):
        return ()
    try:
        wrapper = _evaluate(ast.Name("exe_wrapper"), names)
    except (SyntaxError, ValueError, KeyError, TypeError, RecursionError) as error:
        messages.warn(f"can't read the cross file's exe_wrapper, so nothing is trained: {error}")
        return ()
    return (wrapper,) if isinstance(wrapper, str) else tuple(wrapper)


def _evaluate(node: ast.expr, names: dict[str, str]) -> _Value:
    """A cross file's strings, lists, `+` and `/` are written as they are in Python."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            expression = names[name].replace("\\", "\\\\")  # Meson keeps backslashes.
            return _evaluate(ast.parse(f"({expression}\n)", mode="eval").body, names)
        case ast.List(items):
            return [str(_evaluate(item, names)) for item in items]
        case ast.BinOp(left, ast.Add(), right):
            return _evaluate(left, names) + _evaluate(right, names)  # type: ignore[operator]
        case ast.BinOp(left, ast.Div(), right):
            return os.path.join(str(_evaluate(left, names)), str(_evaluate(right, names)))
    raise ValueError(f"unexpected {ast.unparse(node)}")
