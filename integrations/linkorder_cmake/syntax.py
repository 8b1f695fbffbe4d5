"""Quotes text for CMake scripts, so that CMake expands nothing in it."""

import re
from pathlib import Path

_IN_EXPRESSION = str.maketrans({">": "$<ANGLE-R>", ",": "$<COMMA>", ";": "$<SEMICOLON>"})


def quote(text: str | Path) -> str:
    """One argument, in which nothing is expanded."""
    escaped = re.sub(r'[\\"$@]', r"\\\g<0>", str(text))
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def call(command: str, *arguments: str | Path) -> str:
    return f"{command}({' '.join(map(quote, arguments))})\n"


def options_for(condition: str, options: list[str]) -> str:
    """A list of compile or link options that apply where the generator expression is true."""
    return ";".join(f"$<{condition}:{option.translate(_IN_EXPRESSION)}>" for option in options)


def glob_for(path: Path) -> str:
    """A glob that matches `path`, with `?` for each special character.

    Escaping them wouldn't work, because CMake copies the glob unquoted into a script of its own.
    """
    return re.sub(r'[][*;\\"$@\r\n]', "?", str(path))
