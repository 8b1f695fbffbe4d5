"""Linker scripts: which code one leaves free to move, and where an order can go into it.

A section goes to the first statement that matches it. The catch-all of the text section, such as
`*(.text .text.*)`, and the usual statements next to it, are the pool. Lines put in front of the
pool take only what it would have got, so all that the script places on purpose stays.
"""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from linkorder.errors import InputError
from linkorder.link.command import LinkCommand
from linkorder.program.model import InputSection
from linkorder.support.files import decode

MAX_INCLUDES = 1000

_SCRIPT_OPTION = r"(?:-T(?!(?:text|data|bss|[a-z]+-segment)(?:=|$))|--?(?:default-)?script=)(.+)"
_SCRIPT_SUFFIXES = (".ld", ".lds", ".ldscript", ".x")
_COMMENT = r"(?s)(?<![\w.])/\*.*?\*/"
_INCLUDE = r'(?<![\w.])INCLUDE\s+(?:"([^"]*)"|([^\s;]+))'
_GROUP = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_STATEMENT = (
    r"(?<![^\s;{)])(?P<keep>KEEP\s*\(\s*)?"
    r"(?:(?:EXCLUDE_FILE|INPUT_SECTION_FLAGS)\s*\([^()]*\)\s*)*"
    rf"(?:SORT\w*\s*\(\s*(?P<sorted>[^\s()]+)\s*\)|(?P<file>[^\s();=]+))"
    rf"(?:\s*(?P<sections>{_GROUP})|(?<=\.o)(?![^\s;)]))(?(keep)\s*\))"
)
_CATCH_ALLS = {".text.*", ".text*", "*"}
# What GNU ld's own script and compilers group, as hints only.
_USUAL = r"\.text(?:\.(?:unlikely|exit|startup|hot|sorted)(?:\.?\*)?|\.\*_unlikely)?|\.stub"


class _Statement(NamedTuple):
    start: int
    end: int
    text: str
    file: str
    patterns: list[str]

    @property
    def catches_all(self) -> bool:
        return self.file == "*" and not _CATCH_ALLS.isdisjoint(self.patterns)

    @property
    def is_usual(self) -> bool:
        usual = all(re.fullmatch(_USUAL, pattern) for pattern in self.patterns)
        return self.catches_all or (self.file == "*" and usual and "KEEP" not in self.text)

    def matches(self, unit: InputSection) -> bool:
        """Errs towards yes: linkers differ in how they match a file's name."""
        if not any(fnmatchcase(unit.name, pattern) for pattern in self.patterns):
            return False
        names = unit.source.removesuffix(")").rsplit("(", 1)
        names += [unit.source, *map(os.path.basename, names)]
        parts = filter(None, self.file.strip('"').split(":"))
        return all(any(fnmatchcase(name, part) for name in names) for part in parts)


class Script(NamedTuple):
    """A script that fills the text section."""

    word: str
    """The word of the command that ends with `name`; empty for the linker's built-in script."""
    name: str
    files: list[str]
    """Where it was read from, with what it includes."""
    text: str
    earlier: list[_Statement]
    pool: list[_Statement]

    def lets_move(self, unit: InputSection) -> bool:
        if any(statement.matches(unit) for statement in self.earlier):
            return False
        return any(statement.matches(unit) for statement in self.pool)

    def with_lines(self, lines: list[str]) -> str:
        form = "KEEP({})\n    " if any("KEEP" in each.text for each in self.pool) else "{}\n    "
        at = self.pool[0].start
        return self.text[:at] + "".join(map(form.format, lines)) + self.text[at:]

    def with_one_pool(self) -> str:
        """lld orders sections only within a statement."""
        return self.with_lines([f"*({' '.join(p for each in self.pool for p in each.patterns)})"])


class UserScripts(NamedTuple):
    for_text: Script | None = None
    files: tuple[str, ...] = ()
    pin_paths: bool = False
    """They name inputs by path, so that a copy of one would be laid out differently."""


def read_scripts(command: LinkCommand, section: str) -> UserScripts:
    """`section` is the output section that holds the code."""
    for_text, files, pin_paths = None, [], False
    for word, name in _script_words(command):
        reader = _Reader([".", *command.search_folders])
        text = reader.read(name) or ""
        files += reader.files
        for_text = for_text or parse_script(text, section, word, name, reader.files)
        pin_paths |= any(map(_pins_path, _statements(text, 0, len(text))))
    return UserScripts(for_text, tuple(files), pin_paths)


def parse_script(text: str, section: str, word: str, name: str, files: list[str]) -> Script | None:
    text = re.sub(_COMMENT, " ", text)
    heading = (
        rf'(?<![^\s;{{}}])"?{re.escape(section)}"?(?![\w.$*])[^:;{{}}]*:[^;{{}}]*\{{([^{{}}]*)'
    )
    body = re.search(heading, text)
    if body is None:
        return None
    statements = list(_statements(text, *body.span(1)))
    centres = [n for n, each in enumerate(statements) if each.catches_all]
    centres += [
        n for n, each in enumerate(statements) if each.is_usual and ".text" in each.patterns
    ]
    if not centres:
        return Script(word, name, files, text, statements, [])
    first = centres[0]
    while first and _are_one_pool(text, statements[first - 1], statements[first]):
        first -= 1
    return Script(word, name, files, text, statements[:first], statements[first : centres[0] + 1])


def _are_one_pool(text: str, first: _Statement, second: _Statement) -> bool:
    """Anything between two statements, such as a marker symbol, keeps their code apart."""
    is_filtered = re.search("EXCLUDE_FILE|INPUT_SECTION_FLAGS", first.text + second.text)
    between = text[first.end : second.start]
    return first.is_usual and not is_filtered and not between.replace(";", "").strip()


def _statements(text: str, start: int, end: int) -> Iterator[_Statement]:
    for match in re.compile(_STATEMENT).finditer(text, start, end):
        sections = re.sub(r"EXCLUDE_FILE\s*\([^()]*\)|\w+\s*\(", " ", match["sections"] or "*")
        patterns = re.findall(r'[^\s(),"]+', sections)
        yield _Statement(*match.span(), match[0], match["file"] or match["sorted"], patterns)


def _pins_path(statement: _Statement) -> bool:
    excluded = " ".join(re.findall(r"EXCLUDE_FILE\s*\(([^()]*)\)", statement.text)).split()
    names = [name for name in (statement.file, *excluded) if re.search(r"/|\.[oa]\b|:\S", name)]
    return any("/" in name or not name.startswith("*") for name in names)


def _script_words(command: LinkCommand) -> Iterator[tuple[str, str]]:
    words = list(command.options())
    for previous, word in zip(["", *words], words, strict=False):
        if previous in ("-T", "-dT", "--script", "-script", "--default-script"):
            yield word, word
        elif word.startswith("-"):
            if ("T" in word[:2] or "script=" in word) and (m := re.fullmatch(_SCRIPT_OPTION, word)):
                yield word, m[1]
        elif word.endswith(_SCRIPT_SUFFIXES):
            yield word, word


class _Reader:
    def __init__(self, folders: list[str]) -> None:
        self.files: list[str] = []
        self._folders = folders

    def read(self, name: str) -> str | None:
        """The script's text, with what it includes."""
        paths = (name if folder == "." else os.path.join(folder, name) for folder in self._folders)
        path = next(filter(os.path.isfile, paths), None)
        if path is None:
            return None
        self.files.append(path)
        if len(self.files) > MAX_INCLUDES:
            raise InputError(path, f"scripts include more than the limit of {MAX_INCLUDES} files")
        text = re.sub(_COMMENT, " ", decode(Path(path).read_bytes()))
        return re.sub(_INCLUDE, lambda match: self.read(match[1] or match[2]) or match[0], text)
