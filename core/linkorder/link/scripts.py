"""Linker scripts: which code a script leaves free to move, and where an order can go into it.

An input section goes to the first statement that matches it. The text section usually ends with a
catch-all such as `*(.text .text.*)`, after statements such as `*(.text.hot)` that are only hints.
Together these are called the pool. Lines that we put in front of the pool take only what the pool
would have got, so everything that the script places on purpose stays where it is.
"""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.archive import is_archive
from linkorder.errors import InputError
from linkorder.link.command import Argument, LinkCommand
from linkorder.program.model import InputSection
from linkorder.support.files import decode, map_file

MAX_INCLUDES = 1000

_SCRIPT_OPTION = (
    r"(?:-T(?!(?:text|data|bss|[a-z]+-segment)(?:=|$))|--?(?:(?:default-)?script|dT)=)(.+)"
)
_SCRIPT_OPTIONS = ("T", "dT", "script", "default-script")
_SCRIPT_COMMAND = rb"\b(?:INPUT|GROUP|INCLUDE|SECTIONS)\b"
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
# The sections that GNU ld's own script groups. Compilers use their names only as hints.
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

    def matches(self, section: InputSection) -> bool:
        """When in doubt it says yes, because linkers differ in how they match a file's name."""
        if not any(fnmatchcase(section.name, pattern) for pattern in self.patterns):
            return False
        names = section.source.removesuffix(")").rsplit("(", 1)
        names += [section.source, *map(os.path.basename, names)]
        parts = filter(None, self.file.strip('"').split(":"))
        return all(any(fnmatchcase(name, part) for name in names) for part in parts)


class Script(NamedTuple):
    """A script that fills the text section."""

    argument: Argument | None
    """The argument that names it; None for the linker's built-in script."""
    name: str
    files: list[str]
    """Where it was read from, with what it includes."""
    text: str
    earlier: list[_Statement]
    """The text section's statements that come before the pool."""
    pool: list[_Statement]

    def lets_move(self, section: InputSection) -> bool:
        if any(statement.matches(section) for statement in self.earlier):
            return False
        return any(statement.matches(section) for statement in self.pool)

    def with_lines(self, lines: list[str]) -> str:
        """The script's text, with these statements in front of the pool."""
        form = "KEEP({})\n    " if any("KEEP" in each.text for each in self.pool) else "{}\n    "
        at = self.pool[0].start
        return self.text[:at] + "".join(map(form.format, lines)) + self.text[at:]

    def with_one_pool(self) -> str:
        """The text with the pool as one statement, since lld orders only within a statement."""
        return self.with_lines([f"*({' '.join(p for each in self.pool for p in each.patterns)})"])


class UserScripts(NamedTuple):
    for_text: Script | None
    """The script that fills the text section, if one does."""
    searched: list[str]
    """Every path at which a script was looked for, whether or not it was there."""
    input_lists: list[str]
    """The scripts that are given as inputs, and that only add more of them."""
    have_sections: bool
    pin_paths: bool
    """They select inputs by path, so a copy of an input would be laid out differently."""


def read_scripts(command: LinkCommand, output_section: str) -> UserScripts:
    """The scripts that a command names. `output_section` is the one that holds the code."""
    for_text, searched, input_lists = None, [], []
    have_sections = pin_paths = False
    for argument, name in _named_scripts(command):
        reader = _Reader([".", *command.search_folders])
        text = reader.read(name) or ""
        searched += reader.searched
        if re.search(r"\bSECTIONS\b", text):
            for_text = for_text or parse_script(text, output_section, argument, name, reader.files)
            have_sections = True
            pin_paths |= any(map(_pins_path, _statements(text, 0, len(text))))
        elif argument.is_input:
            input_lists.append(name)
    return UserScripts(for_text, searched, input_lists, have_sections, pin_paths)


def parse_script(
    text: str, output_section: str, argument: Argument | None, name: str, files: list[str]
) -> Script | None:
    """Returns None if the script doesn't describe `output_section`."""
    text = re.sub(_COMMENT, " ", text)
    heading = rf'(?<![^\s;{{}}])"?{re.escape(output_section)}"?(?![\w.$*])[^:;{{}}]*:[^;{{}}]*'
    body = re.search(heading + r"\{([^{}]*)", text)
    if body is None:
        return None
    statements = list(_statements(text, *body.span(1)))
    # The pool ends with the catch-all or, failing that, with `*(.text)`.
    ends = [n for n, each in enumerate(statements) if each.catches_all]
    ends += [n for n, each in enumerate(statements) if each.is_usual and ".text" in each.patterns]
    if not ends:
        return Script(argument, name, files, text, statements, [])
    first = last = ends[0]
    while first and _are_one_pool(text, statements[first - 1], statements[first]):
        first -= 1
    return Script(argument, name, files, text, statements[:first], statements[first : last + 1])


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


def _named_scripts(command: LinkCommand) -> Iterator[tuple[Argument, str]]:
    """Each argument that names a script, and the name that it ends with."""
    for argument in command.arguments:
        if argument.value_of in _SCRIPT_OPTIONS or (
            argument.is_input and _is_script(argument.text)
        ):
            yield argument, argument.text
        elif argument.option and (option := re.fullmatch(_SCRIPT_OPTION, argument.text)):
            yield argument, option[1]


def _is_script(path: str) -> bool:
    """Linkers take any input that is text for a script, whatever its name."""
    if path.endswith(".o") or not os.path.isfile(path):
        return False
    data = map_file(Path(path))
    is_text = b"\0" not in data[:4096] and not is_archive(data)
    return is_text and bool(re.search(_SCRIPT_COMMAND, data))


class _Reader:
    def __init__(self, folders: list[str]) -> None:
        self.files: list[str] = []
        self.searched: list[str] = []
        self._folders = folders

    def read(self, name: str) -> str | None:
        """The script's text, with what it includes."""
        for folder in self._folders:
            path = name if folder == "." else os.path.join(folder, name)
            self.searched.append(path)
            if os.path.isfile(path):
                break
        else:
            return None
        self.files.append(path)
        if len(self.files) > MAX_INCLUDES:
            raise InputError(path, f"scripts include more than the limit of {MAX_INCLUDES} files")
        text = re.sub(_COMMENT, " ", decode(Path(path).read_bytes()))
        return re.sub(_INCLUDE, lambda match: self.read(match[1] or match[2]) or match[0], text)
