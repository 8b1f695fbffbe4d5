"""Callgrind's output: exact call counts, and each function's own cost as its samples.

Valgrind's manual specifies the format. Lines such as `fn=` and `cfn=` set the current function
and callee, `calls=` counts calls between the two, and a line of numbers is a cost.
"""

import re

from linkorder.profile.builder import UNNAMED, ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.profile.names import function_in

_POSITION_STARTS = frozenset("0123456789+-*")
_NAME = re.compile(r"\((\d+)\)(?: +(.*))?")
_HEADER = re.compile(r"([a-z]+):(.*)")
# The keys that share one table of name IDs: for objects, source files and functions.
_TABLES = {
    **dict.fromkeys(("ob", "cob"), "ob"),
    **dict.fromkeys(("fl", "fi", "fe", "cfi", "cfl", "jfi"), "fl"),
    **dict.fromkeys(("fn", "cfn", "jfn", "frfn"), "fn"),
}
_IGNORED = {"jump", "jcnd", "rec"}


def read_callgrind(file: ProfileFile) -> Profile:
    reader = _Reader()
    last = 0
    for last, line in file.lines():
        try:
            reader.read(line)
        except ValueError:
            raise file.unexpected("a line of callgrind's format", line, last) from None
        except LookupError as error:
            raise file.error(error.args[0], last) from None
    if reader.in_call or reader.awaits_totals:
        raise file.error("the file is cut off before its `totals:` line", last)
    return reader.builder.build()


class _Reader:
    def __init__(self) -> None:
        self.builder = ProfileBuilder()
        self.in_call = False
        self.awaits_totals = False
        self._from_valgrind = False
        self._positions = 1
        self._names: dict[tuple[str, str], str] = {}
        self._numbers: dict[tuple[str, str, str], int] = {}
        self._current = {"ob": "", "fl": "", "fi": ""}
        self._called: dict[str, str] = {}
        self._function = UNNAMED

    def read(self, line: str) -> None:
        if line[:1] in _POSITION_STARTS:
            fields = line.split()
            cost = _count(fields[self._positions]) if len(fields) > self._positions else 0
            # The line after `calls=` is the callee's cost, which the callee's own lines repeat.
            if not self.in_call and self._function != UNNAMED:
                self.builder.samples[self._function] += cost
            self.in_call = False
            return
        key, _, value = line.partition("=")
        if key in _TABLES:
            self._read_name(key, self._expand(_TABLES[key], value))
        elif key == "calls":
            self._read_call(_count(value.strip().partition(" ")[0]))
        elif header := _HEADER.match(line):
            self._read_header(header[1], header[2].split())
        elif key not in _IGNORED and line.strip() and not line.startswith("#"):
            raise ValueError(line)

    def _read_header(self, key: str, words: list[str]) -> None:
        if key == "positions":
            self._positions = len(words)
        elif key == "creator":
            self._from_valgrind = self.awaits_totals = "".join(words).startswith("callgrind")
        elif key in ("events", "totals"):
            self.awaits_totals = self._from_valgrind and key == "events"

    def _expand(self, table: str, value: str) -> str:
        """The name that `value` stands for: `(id) name` defines an ID, and `(id)` uses it."""
        match = _NAME.fullmatch(value.strip())
        if not match:
            return value.strip()
        if match[2]:
            self._names[table, match[1]] = match[2]
        elif (table, match[1]) not in self._names:
            raise LookupError(f"the name ({match[1]}) was never defined")
        return self._names[table, match[1]]

    def _read_name(self, key: str, name: str) -> None:
        current = self._current
        if key == "fn":
            self._function = self._number(current["ob"], current["fl"], name)
            current["fi"] = current["fl"]
        elif key == "ob":
            current["ob"] = name
        elif key in ("fl", "fi", "fe"):
            current["fi"] = current["fl" if key == "fl" else "fi"] = name
        elif key.startswith("c"):
            self._called[_TABLES[key]] = name

    def _read_call(self, count: int) -> None:
        called = self._called
        if "fn" not in called:
            raise LookupError("`calls=` has no `cfn=` before it")
        module, file = called.pop("ob", self._current["ob"]), called.pop("fl", self._current["fi"])
        callee = self._number(module, file, called["fn"])
        if UNNAMED not in (self._function, callee):
            self.builder.calls[self._function, callee] += count
        self.in_call = True

    def _number(self, module: str, file: str, name: str) -> int:
        key = module, file, name
        if key not in self._numbers:
            # Callgrind appends the depth of recursion and the callers, each after an apostrophe.
            function = function_in(module, name.partition("'")[0], file.replace("???", ""))
            self._numbers[key] = self.builder.number(function) if function else UNNAMED
        return self._numbers[key]


def _count(text: str) -> int:
    count = int(text, 16 if text.startswith("0x") else 10)
    if not 0 <= count < 2**64:
        raise ValueError(text)
    return count
